"""Quotes made by the thousand from one plan. While they only sell or do not, they stay arrays."""

from collections.abc import Iterator
from copy import copy

import numpy as np

from pricer.demand.evidence import Array
from pricer.engine.quote import StoredQuote
from pricer.engine.receipts import ONE_AT_THE_QUOTE
from pricer.engine.state import Terms

OPEN, DECLINED, BOUGHT, MOVED = range(4)  # a quote that has moved is in the quote store


class Run:
    """Its keys count up from the model's."""

    __slots__ = (
        "_terms",
        "choices",
        "has_moved",
        "keep_sales",
        "learned",
        "marks",
        "model",
        "picks",
        "ts",
        "window",
    )

    def __init__(
        self, model: StoredQuote, choices: list[tuple[int, float]], picks: Array, terms: Terms
    ) -> None:
        self._terms = terms
        self.model, self.ts, self.window = model, model.ts, model.window
        self.choices, self.picks = choices, picks  # prices and probabilities, and which each got
        self.marks = np.zeros(len(picks), np.uint8)
        self.learned = 0  # so many of the first are in the evidence
        self.keep_sales, self.has_moved = model.keep, False

    def like(self, pick: int, mark: int, row: int) -> StoredQuote:
        """What such a quote would be as an object."""
        quote = copy(self.model)
        quote.key += row
        quote.price, quote.probability = self.choices[pick]
        quote.cost = self._terms.cost_at(quote.price)
        quote.pending, quote.opens_period = row >= self.learned, quote.opens_period and not row
        if mark:
            quote.answered, quote.unanswered = True, 0
        if mark == BOUGHT:
            quote.purchases, quote.revenue, quote.units = 1, quote.price, 1
            quote.receipts, quote.keep = (ONE_AT_THE_QUOTE,), self.keep_sales
        return quote

    def groups(self, rows: slice | Array, row: int) -> Iterator[tuple[StoredQuote, int]]:
        """One quote like the given row for each price and mark among these, and how many it is."""
        cells = self.picks[rows] * np.intp(4) + self.marks[rows]
        for cell, count in enumerate(np.bincount(cells).tolist()):
            if count:
                yield self.like(cell // 4, cell % 4, row), count

    def is_over(self, forgotten: int) -> bool:
        """It can be past remembering while an older, longer window keeps it out of the evidence."""
        return self.ts + self.keep_sales <= forgotten and self.learned == len(self.marks)

    def first_open(self) -> int:
        rest = self.marks[self.learned :]
        return len(self.marks) if rest[at := int(rest.argmin())] else self.learned + at

    def move_out(self, start: int, end: int) -> list[StoredQuote]:
        rows = zip(self.picks[start:end].tolist(), self.marks[start:end].tolist(), strict=True)
        self.marks[start:end], self.has_moved = MOVED, True
        return [
            self.like(p, mark, row) for row, (p, mark) in enumerate(rows, start) if mark != MOVED
        ]
