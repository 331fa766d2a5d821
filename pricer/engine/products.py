"""All of a partition's products and quotes: restored from a snapshot, and turned into changes."""

from collections import defaultdict
from heapq import heappop

from pricer.engine.join import OutcomeJoin
from pricer.engine.quote import StoredQuote
from pricer.engine.quote_store import QuoteStore
from pricer.engine.snapshot import Changes, Entry, Snapshot, Waiting
from pricer.engine.state import ProductState
from pricer.engine.waiting import WaitingRoom
from pricer.money import Currency


class Products:
    def __init__(
        self,
        snapshot: Snapshot,
        currency: Currency,
        is_stored: bool = True,
        most_waiting_bytes: float = float("inf"),
    ) -> None:
        self.progress, self._currency = snapshot.progress, currency
        self.quotes = QuoteStore(self.progress, snapshot.pages, is_stored)
        self.joins: dict[str, OutcomeJoin] = {}
        self.touched: dict[str, OutcomeJoin] = {}  # since the last commit
        self._changes = Changes(self.progress)
        for name, state in snapshot.states.items():
            self.joins[name] = OutcomeJoin(name, state, self.quotes, currency)
        queues = self._read_journal(snapshot)
        self.waiting = WaitingRoom(self.progress.inputs, queues, most_waiting_bytes)

    def join(self, name: str) -> OutcomeJoin:
        if name not in self.joins:
            self.joins[name] = OutcomeJoin(name, ProductState(), self.quotes, self._currency)
        return self.joins[name]

    def expire(self) -> None:
        """Take silence up to the watermark as refusal."""
        expiries = self.quotes.expiries
        while expiries and expiries[0][0] <= self.progress.watermark:
            due, _, queue = heappop(expiries)
            if due == queue.due:
                join = self.touched[queue.name] = self.joins[queue.name]
                join.wake(queue)

    def tidy(self, pack: bool = False) -> None:
        changes, forgotten = self._changes, self.progress.shop_watermark
        changes.dropped_pages += self.quotes.archive.forget(forgotten)
        if pack or self.quotes.needs_packing():
            changes.new_pages |= self.quotes.pack()
            changes.restarts_journal = True
            for join in self.touched.values():
                join.changed.clear()

    def take_changes(self) -> Changes:
        self.tidy()
        changes, self._changes = self._changes, Changes(self.progress)
        touched, self.touched = self.touched, {}
        waiting = self.waiting.changes()
        if changes.restarts_journal:
            changes.entry = self._open_entry()
        else:
            quotes = {
                name: [*join.changed.values()] for name, join in touched.items() if join.changed
            }
            changes.entry = Entry(quotes, waiting) if quotes or waiting else None
        for name, join in touched.items():
            changes.states[name] = join.state
            changes.new_periods += [name] * join.new_periods
            join.new_periods = False
            join.changed.clear()
        return changes

    def drop_changes(self) -> None:
        """In place of `take_changes`, for an engine that is not stored."""
        self.tidy()
        self._changes, self.touched = Changes(self.progress), {}
        self.quotes.unstored.clear()

    def snapshot(self) -> Snapshot:
        """Refers to live objects, so store it before the next step."""
        for join in self.joins.values():
            while join.runs:
                join.take_from_run(join.runs[0], 0, len(join.runs.pop(0).marks))
                self.tidy()
        self.tidy(pack=True)
        states = {name: join.state for name, join in self.joins.items()}
        return Snapshot(self.progress, states, self.quotes.archive.pages(), [self._open_entry()])

    def _open_entry(self) -> Entry:
        pending = {queue.name for _, _, queue in self.quotes.expiries if queue.offers}
        return Entry(
            {name: self.joins[name].pending() for name in sorted(pending)}, self.waiting.queues
        )

    def _read_journal(self, snapshot: Snapshot) -> dict[int, list[Waiting]]:
        opened: defaultdict[tuple[str, str | None], dict[int, StoredQuote]] = defaultdict(dict)
        waiting: dict[int, list[Waiting]] = {}
        for entry in snapshot.journal:
            for name, quotes in entry.quotes.items():
                for quote in quotes:
                    self.quotes.add(quote)
                    offers = opened[name, quote.segment]
                    if not quote.pending or offers.get(quote.key, quote).ts != quote.ts:
                        offers.pop(quote.key, None)  # it has settled, or its id is used again
                    if quote.pending:
                        offers[quote.key] = quote
            waiting.update(entry.waiting)
        for (name, segment), by_key in opened.items():
            # Settling is not written down, but it goes in order, and the state has counted it.
            queue, in_order = self.joins[name].queues[segment], list(by_key.values())
            settled = len(in_order) - (queue.state.offered - queue.state.learned)
            for offer in in_order[:settled]:
                offer.pending = False
            queue.offers.extend(in_order[settled:])
            self.joins[name].watch(queue)
        return {key: queue for key, queue in waiting.items() if queue}
