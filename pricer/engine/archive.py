"""Settled tickets, packed: a day of them as objects would not fit in memory."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct, msgpack

from pricer.demand.evidence import Array
from pricer.engine.ticket import Ticket

_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(Ticket).decode


class Segment(Struct):
    """Tickets packed together, and forgotten together. Arrays are little-endian."""

    keep_until: int
    rows: bytes  # one MessagePack array for each ticket
    bounds: bytes  # uint32: where each row starts, then where the last one ends
    keys: bytes  # uint64: each row's key, then each row's buyer (0 for none) if any row has one

    @classmethod
    def of(cls, tickets: Sequence[Ticket]) -> "Segment":
        rows = list(map(_encode, tickets))
        keys = [ticket.key for ticket in tickets]
        buyers = [ticket.buyer or 0 for ticket in tickets]
        return cls(
            keep_until=max([ticket.keep_until for ticket in tickets]),
            rows=b"".join(rows),
            bounds=np.array([0, *map(len, rows)]).cumsum().astype("<u4").tobytes(),
            keys=np.array(keys + buyers if any(buyers) else keys, "<u8").tobytes(),
        )

    def __len__(self) -> int:
        return len(self.bounds) // 4 - 1

    def ticket(self, row: int) -> Ticket:
        start, end = np.frombuffer(self.bounds, "<u4", count=2, offset=4 * row).tolist()
        return _decode(self.rows[start:end])


class Archive:
    """Segments, oldest first, under one sorted index. The newest copy of a key wins."""

    def __init__(self) -> None:
        self._segments: deque[Segment] = deque()
        self._oldest = 0  # the number of the first segment
        self._keys: Array = np.empty(0, np.uint64)
        self._places: Array = np.empty(0, np.int64)  # segment number << 32 | row

    def __len__(self) -> int:
        return len(self._keys)

    def extend(self, segments: Sequence[Segment]) -> None:
        keys, places = [self._keys], [self._places]
        for segment in segments:
            found = np.frombuffer(segment.keys, "<u8")
            rows = np.flatnonzero(found)
            keys.append(found[rows])
            places.append((self._oldest + len(self._segments)) << 32 | rows % len(segment))
            self._segments.append(Segment(segment.keep_until, segment.rows, segment.bounds, b""))
        merged = np.concatenate(keys)
        order = np.argsort(merged, kind="stable")  # cheap on the part that is already sorted
        self._keys, self._places = merged[order], np.concatenate(places)[order]

    def find(self, keys: Sequence[int]) -> Iterator[Ticket]:
        if not len(self._keys):
            return
        wanted = np.sort(np.array(keys, np.uint64))
        newest = self._keys.searchsorted(wanted, side="right") - 1
        for place in self._places[newest[self._keys[newest] == wanted]].tolist():
            yield self._segments[(place >> 32) - self._oldest].ticket(place & 0xFFFFFFFF)

    def forget(self, horizon: int) -> int:
        """Drop the oldest segments that hold nothing past the horizon, and say how many."""
        dropped = 0
        while self._segments and self._segments[0].keep_until <= horizon:
            self._segments.popleft()
            dropped += 1
        if dropped:
            self._oldest += dropped
            kept = self._places >= self._oldest << 32
            self._keys, self._places = self._keys[kept], self._places[kept]
        return dropped
