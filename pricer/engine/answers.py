"""Who bought, for many of one product's quotes at once."""

import numpy as np

from pricer.demand.evidence import Array
from pricer.engine.join import OutcomeJoin
from pricer.engine.quote import StoredQuote
from pricer.engine.receipts import Refused
from pricer.engine.runs import MOVED, Run
from pricer.events import Outcome

BOUGHT, DECLINED = Outcome("-", "-", "bought"), Outcome("-", "-", "declined")


class Answers:
    """Making it finds and checks every quote, and counts nothing. The keys must ascend."""

    def __init__(self, join: OutcomeJoin, keys: Array, bought: Array) -> None:
        self._join = join
        self._in_runs: list[tuple[Run, Array, Array]] = []
        if join.runs:
            keys, bought = self._take_runs(keys, bought)
        self._singly = list(zip(find_all(join, keys.tolist()), bought.tolist(), strict=True))
        for quote, sold in self._singly:
            if sold and quote.price is None:
                raise Refused(
                    "no_amount", f"Quote {quote.key} had no price. Use `record` with `paid`"
                )

    def _take_runs(self, keys: Array, bought: Array) -> tuple[Array, Array]:
        """Returns what is left."""
        left, forgotten = np.ones(len(keys), bool), self._join.store.progress.shop_watermark
        for run in self._join.runs_between(int(keys[0]), int(keys[-1])):
            start, end = keys.searchsorted((run.model.key, run.model.key + len(run.marks))).tolist()
            if start < end and run.ts + run.model.keep > forgotten:
                rows, sold = keys[start:end] - run.model.key, bought[start:end]
                left[start:end] = moved = run.has_moved and run.marks[rows] == MOVED
                self._in_runs.append(
                    (run, rows[~moved], sold[~moved]) if run.has_moved else (run, rows, sold)
                )
        return keys[left], bought[left]

    def record(self) -> None:
        for run, rows, sold in self._in_runs:
            self._join.record_run(run, rows, sold)
        for quote, bought in self._singly:
            self._join.record(quote, BOUGHT if bought else DECLINED)


def find_all(join: OutcomeJoin, keys: list[int]) -> list[StoredQuote]:
    """As objects, wherever they are kept."""
    store = join.store
    for key in keys if join.runs else ():
        for run in join.runs_between(key, key) if key not in store.in_use else ():
            if (row := key - run.model.key) < len(run.marks):
                join.take_from_run(run, row, row + 1)
    store.recall(keys)
    quotes = list(filter(None, map(store.find, keys)))
    if len(quotes) < len(keys):
        unknown = next(key for key in keys if not store.find(key))
        raise Refused("unknown_id", f"Quote {unknown} is past `remember`, and has been forgotten")
    return quotes
