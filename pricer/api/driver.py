"""An engine in this process, with the clock and quote ids that Kafka would give a worker."""

from time import time_ns

import numpy as np
from numpy.typing import ArrayLike

from pricer.catalog import Catalog
from pricer.engine.answers import Answers
from pricer.engine.appraisal import Appraisal
from pricer.engine.join import OutcomeJoin
from pricer.engine.keys import product_salt, quote_key
from pricer.engine.pages import PAGE_ROWS
from pricer.engine.priors import CategoryPriors
from pricer.engine.receipts import Refused
from pricer.engine.snapshot import Snapshot
from pricer.engine.step import Batch, Engine
from pricer.errors import InputError
from pricer.events import Command, Record, Unquoted
from pricer.times import Time, instant

ID_BITS = 33  # an id is its product's number, then the quote's own; JavaScript can still hold it


class Driver:
    def __init__(self, catalog: Catalog, snapshot: Snapshot, priors: CategoryPriors) -> None:
        self.engine, self.priors = Engine(catalog, snapshot, priors, is_stored=False), priors
        self.on_event_time, self.has_begun = False, snapshot.progress.clock > 0
        self._progress = snapshot.progress
        self.counted = b""  # for `pricer reprice`
        self.appraisal: Appraisal | None = None  # kept while nothing changes
        quoted = (join for join in self.engine.products.joins.values() if join.state.last_id)
        self._by_number = {(join.state.last_id - 1) >> ID_BITS: join for join in quoted}

    def advance(self, ts: Time | None) -> int:
        self.appraisal = None
        if ts is None:
            now = 0 if self.on_event_time else time_ns() // 1_000_000
        else:
            now, self.on_event_time, self.has_begun = instant(ts), True, True
        if now <= self._progress.clock:  # time never runs backwards
            return self._progress.clock
        self._progress.clock, self.has_begun = now, True
        self.engine.advance(now, now)
        return now

    def advance_to_quote(self, ts: Time | None) -> int:
        now, due = self.advance(ts), self._progress.refit
        if due.sales_left <= 0 or due.at <= now:
            self.engine.refit_if_due()
        return now

    def look(self, ts: Time | None) -> None:
        """A look does not start the clock."""
        if self.has_begun:
            kept = self.appraisal
            self.advance(ts)
            self.appraisal = kept

    def peek(self) -> int:
        """The time, without starting the clock."""
        return max(self._progress.clock, 0 if self.on_event_time else time_ns() // 1_000_000)

    def first_id(self, join: OutcomeJoin) -> int:
        self._by_number[number := len(self._by_number)] = join
        return (number << ID_BITS) + 1

    def owner(self, id: int) -> OutcomeJoin | None:
        """A lone product may run on past its share of the ids."""
        join = self._by_number.get(0 if len(self._by_number) == 1 else (id - 1) >> ID_BITS)
        return join if join and 0 < id <= join.state.last_id else None

    def command(self, command: Command) -> None:
        self.appraisal = None
        for letter in self.engine.step(Batch(0, commands=[(command, Record())])).dead_letters:
            raise InputError(f"{command.product}: {letter.message}.")

    def record_order(self, outcome: Unquoted, ts: Time | None) -> bool:
        now, inputs = self.advance(ts), self._progress.inputs
        applied, sent = inputs.applied, Record(timestamp=now if ts is None else instant(ts))
        for letter in self.engine.step(Batch(now, outcomes=[(outcome, sent)])).dead_letters:
            raise InputError(f"{outcome.product}: {letter.message}.")
        if len(self.engine.quotes.unstored) > PAGE_ROWS:
            self.engine.products.drop_changes()
        if (
            key := quote_key(outcome.id, product_salt(outcome.product))
        ) in self.engine.products.waiting.queues:
            self.engine.products.waiting.take(key)
            raise InputError(f"{outcome.product}: no purchase is known in that order.")
        return inputs.applied > applied

    def record_many(self, ids: ArrayLike, bought: ArrayLike, ts: Time | None) -> None:
        ids, bought = np.asarray(ids), np.asarray(bought)
        if ids.ndim != 1 or ids.shape != bought.shape:
            raise InputError(f"Give one `bought` for each id, not {bought.shape} for {ids.shape}.")
        if bought.dtype != bool and not np.isin(bought, (0, 1)).all():
            raise InputError("bought: every value must be True or False.")
        if len(ids) and ids.dtype.kind not in "iu":
            raise InputError("ids: give the `ids` of a batch of quotes, as whole numbers.")
        ids, bought = ids.astype(np.int64, copy=False), bought.astype(bool, copy=False)
        if (ids[1:] < ids[:-1]).any():
            ids, bought = ids[order := ids.argsort(kind="stable")], bought[order]
        parts, start = [], 0
        while start < len(ids):
            if (join := self.owner(int(ids[start]))) is None:
                raise InputError(f"No quote has the id {ids[start]}.")
            end = int(ids.searchsorted(join.state.last_id, "right"))
            parts.append((join, ids[start:end], bought[start:end]))
            start = end
        self.advance(ts)
        try:
            for answers in [Answers(*part) for part in parts]:
                answers.record()
        except Refused as refused:
            raise InputError(f"{refused}.") from None
