"""Every remembered ticket, found by its quote's key or its buyer's."""

from collections.abc import Iterable

from pricer.engine.archive import Archive, Segment
from pricer.engine.ticket import Ticket

_PACK_AFTER_KEYS = 2048
_PACK_AFTER_MS = 600_000


class Ledger:
    """Tickets in use are objects; the rest are packed. Recall keys before finding them."""

    def __init__(self) -> None:
        self.in_use: dict[int, Ticket] = {}
        self.archive = Archive()
        self.horizon = 0  # tickets kept until this time are forgotten
        self._pack_at_size = _PACK_AFTER_KEYS
        self._packed_at = 0

    def add(self, ticket: Ticket) -> None:
        self.in_use[ticket.key] = ticket
        if ticket.buyer is not None:
            self.in_use[ticket.buyer] = ticket

    def find(self, key: int) -> Ticket | None:
        ticket = self.in_use.get(key)
        return ticket if ticket is not None and ticket.keep_until > self.horizon else None

    def recall(self, keys: Iterable[int]) -> None:
        """Unpack these tickets, and the ones that carry their offers."""
        in_use, firsts = self.in_use, []
        if missing := [key for key in keys if key not in in_use]:
            for ticket in self.archive.find(missing):
                if ticket.keep_until > self.horizon and ticket.key not in in_use:
                    self.add(ticket)
                    if ticket.first is not None:
                        firsts.append(ticket.first)
        if firsts:
            self.recall(firsts)

    def needs_packing(self) -> bool:
        return len(self.in_use) > self._pack_at_size or (
            self.horizon > self._packed_at + _PACK_AFTER_MS
        )

    def pack(self) -> Segment | None:
        """Move all but the pending offers to the archive."""
        in_use, horizon = self.in_use, self.horizon
        settled = [
            ticket
            for key, ticket in in_use.items()
            if key == ticket.key and not ticket.pending and ticket.keep_until > horizon
        ]
        self.in_use = {key: ticket for key, ticket in in_use.items() if ticket.pending}
        segment = Segment.of(settled) if settled else None
        if segment:
            self.archive.extend([segment])
        # Packing reads the pending tickets and the whole index, so it gets rarer as they grow.
        room = max(_PACK_AFTER_KEYS, len(self.archive) // 16, len(self.in_use) // 2)
        self._pack_at_size = len(self.in_use) + room
        self._packed_at = horizon
        return segment
