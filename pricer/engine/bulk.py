"""Quotes made and answered by the thousand, kept as arrays.

It covers the plain case only: a whole batch, answered in order. For anything else the quotes
become tickets, and the book's rules take over.
"""

from bisect import bisect_right
from collections import deque
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from pricer.demand.evidence import Array
from pricer.engine.receipts import ONE_AT_THE_QUOTE
from pricer.engine.seller import Seller
from pricer.engine.ticket import Ticket
from pricer.engine.timeline import close_period


@dataclass(slots=True)
class _Run:
    """Consecutive quotes from one plan."""

    key: int  # of the first
    serial: int
    ts: int
    opens_period: bool
    choices: list[tuple[int, float]]
    picks: Array
    sold: Array | None = None


class Bulk:
    """Its pending quotes come after every pending ticket, so release them before making one."""

    def __init__(self, seller: Seller) -> None:
        self._seller, self._queue = seller, seller.book.queues[None]
        self.pending: deque[_Run] = deque()
        self._settled: list[_Run] = []

    def quote(self, key: int, count: int, now: int) -> tuple[Array, Array]:
        """Prices and probabilities."""
        account, parts = self._queue.account, [np.empty((0, 2))]
        account.began = now if account.began is None else account.began
        while count:
            choices, picks = self._seller.planner.draw_many(now, count)
            opens_period = 0 < account.cut_at == account.offered
            self.pending.append(
                run := _Run(key, account.offered, now, opens_period, choices, picks)
            )
            self._count_pending(run)
            parts.append(np.array(choices).take(picks, axis=0))
            account.offered += len(picks)
            key, count = key + len(picks), count - len(picks)
        prices, probabilities = np.concatenate(parts).T
        return prices, probabilities

    def settle(self, keys: Array, sold: Array) -> bool:
        """Does nothing unless these are the oldest pending runs, whole and in order."""
        if self._queue.offers or not self.pending or not len(keys):
            return False
        first = self.pending[0].key
        ends = (run.key + len(run.picks) for run in self.pending)
        if first + len(keys) not in ends or (keys != np.arange(first, first + len(keys))).any():
            return False
        while self.pending and (run := self.pending[0]).key < first + len(keys):
            self._learn(
                self.pending.popleft(), sold[run.key - first :][: len(run.picks)].astype(bool)
            )
        return True

    def release(self) -> None:
        """Hand the pending quotes to the book as tickets."""
        while self.pending:
            run = self.pending.popleft()
            for index, pick in enumerate(run.picks.tolist()):
                ticket = self._ticket(run, index, pick, None)
                self._queue.offers.append(ticket)
                self._seller.book.ledger.add(ticket)

    def recall(self, key: int) -> None:
        """Give the ledger a settled quote, so that it can be corrected."""
        at = bisect_right(self._settled, key, key=attrgetter("key")) - 1
        if at >= 0 and (index := key - (run := self._settled[at]).key) < len(run.picks):
            assert run.sold is not None
            self._seller.book.ledger.add(
                self._ticket(run, index, run.picks[index], bool(run.sold[index]))
            )

    def forget(self, horizon: int) -> None:
        lifetime = self._seller.product.window + self._seller.product.remember
        del self._settled[: bisect_right(self._settled, horizon - lifetime, key=attrgetter("ts"))]

    def _learn(self, run: _Run, sold: Array) -> None:
        account = self._queue.account
        if run.opens_period and run.serial > account.forgot_at:
            close_period(account, self._ticket(run, 0, 0, None))
        counts = np.bincount(2 * run.picks.astype(int) + sold, minlength=2 * len(run.choices))
        for cell, count in enumerate(counts.tolist()):
            if count:
                like = self._ticket(run, 0, cell // 2, bool(cell % 2))
                arm = self._queue.arm(like)
                arm.count(like, count)
                arm.pending -= count
                account.units_sold += count * like.units
        account.learned += len(sold)
        run.sold = sold
        self._settled.append(run)

    def _count_pending(self, run: _Run) -> None:
        for pick, count in enumerate(np.bincount(run.picks).tolist()):
            if count:
                self._queue.arm(self._ticket(run, 0, pick, None)).pending += count

    def _ticket(self, run: _Run, index: int, pick: int, sold: bool | None) -> Ticket:
        (price, probability), product = run.choices[pick], self._seller.product
        expires = run.ts + product.window
        ticket = Ticket(
            run.key + index,
            price,
            probability,
            "policy",
            run.ts,
            expires,
            expires + product.remember,
        )
        ticket.serial, ticket.shown = run.serial + index, 1
        ticket.opens_period = run.opens_period and not index
        ticket.pending, ticket.answered, ticket.unanswered = (
            sold is None,
            sold is not None,
            int(sold is None),
        )
        if sold:
            ticket.purchases, ticket.revenue, ticket.units = 1, price, 1
            ticket.receipts = (ONE_AT_THE_QUOTE,)
        return ticket
