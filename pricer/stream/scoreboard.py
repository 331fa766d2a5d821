"""The committed totals of the partitions that a worker owns, kept ready for a scrape."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate, takewhile

import numpy as np
from msgspec import json

from pricer.catalog import Catalog
from pricer.demand.evidence import Array
from pricer.engine.account import Account, Totals
from pricer.engine.summary import Summary, summarise

MOST_NAMED_PRODUCTS = 100
MOST_NAMED_PRICES = 1000

# A line holds these, in major units.
COLUMNS = (*Totals._fields, "best", "best_low", "best_high", "best_margin")

_read_account = json.Decoder(Account).decode


@dataclass(slots=True)
class _Row:
    account: bytes = b""
    totals: Totals = field(default_factory=Totals)
    per_offer: tuple[float, ...] | None = None  # the best fixed price's figures, once estimated
    line: Array | None = None


@dataclass(slots=True)
class Sheet:
    """One partition."""

    rows: dict[str, _Row] = field(default_factory=dict)
    named: dict[str, Summary] = field(default_factory=dict)
    others: Array = field(default_factory=lambda: np.zeros(len(COLUMNS)))


class Scoreboard:
    """Counting is cheap and estimating is not, so each has its own queue.

    Until a product is estimated again, its last estimate for one offer is scaled to its new count.
    """

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.sheets: dict[int, Sheet] = {}
        self._uncounted: dict[tuple[int, str], None] = {}
        self._unestimated: dict[tuple[int, str], None] = {}
        self._named_due: dict[tuple[int, str], None] = {}
        first = list(catalog.products.values())[:MOST_NAMED_PRODUCTS]
        prices = accumulate(len(product.prices) for product in first)
        fitting = len(list(takewhile(MOST_NAMED_PRICES.__ge__, prices)))
        self._named = {product.name for product in first[:fitting]}

    @property
    def estimates_due(self) -> int:
        return len(self._unestimated) + len(self._named_due)

    def open(self, partition: int, accounts: Mapping[str, Account]) -> None:
        """Counts everything at once, so that a takeover never shows as a dip."""
        self.sheets[partition] = Sheet()
        self.update(partition, {name: json.encode(account) for name, account in accounts.items()})
        for name in accounts:
            self._count(partition, name)

    def close(self, partition: int) -> None:
        self.sheets.pop(partition, None)

    def update(self, partition: int, accounts: Mapping[str, bytes]) -> None:
        rows = self.sheets[partition].rows
        for name, account in accounts.items():
            if name not in rows:
                rows[name] = _Row()
            rows[name].account = account
            self._uncounted[partition, name] = None

    async def refresh(self, seconds: float) -> None:
        """Work through the queues for at most this long, giving way to quotes throughout."""
        now = time.perf_counter()
        deadline, pause_at = now + seconds, now
        for queue, work in (
            (self._uncounted, self._count),
            (self._named_due, self._estimate),
            (self._unestimated, self._estimate),
        ):
            for due in list(queue):
                if (now := time.perf_counter()) > deadline:
                    return
                if now > pause_at:
                    await asyncio.sleep(0.001)
                    pause_at = time.perf_counter() + 0.002
                if queue.pop(due, True) is None:
                    work(*due)

    def named_lines(self, sheet: Sheet) -> dict[str, Array]:
        rows = ((name, sheet.rows.get(name)) for name in self._named)
        return {name: row.line for name, row in rows if row and row.line is not None}

    def _row(self, partition: int, name: str) -> _Row | None:
        sheet = self.sheets.get(partition)
        return sheet.rows.get(name) if sheet and name in self.catalog.products else None

    def _count(self, partition: int, name: str) -> None:
        if (row := self._row(partition, name)) is None:
            return
        totals = _read_account(row.account).totals(self.catalog.products[name].cost)
        if name in self._named:
            self._named_due[partition, name] = None
        elif totals[:3] != row.totals[:3]:
            self._unestimated[partition, name] = None
        row.totals = totals
        self._write_line(partition, name, row)

    def _estimate(self, partition: int, name: str) -> None:
        if (row := self._row(partition, name)) is None:
            return
        product, account = self.catalog.products[name], _read_account(row.account)
        summary = summarise(product, account)
        if name in self._named:
            self.sheets[partition].named[name] = summary
        best, margin = summary.best_fixed_revenue, summary.best_fixed_margin
        assert best
        figures = best.estimate, best.low, best.high, (margin or best).estimate
        row.totals = account.totals(product.cost)
        if summary.offers:
            row.per_offer = tuple(figure / summary.offers for figure in figures)
        self._write_line(partition, name, row)

    def _write_line(self, partition: int, name: str, row: _Row) -> None:
        offers, sales, revenue, margin, pending, waiting, excluded = row.totals
        scale = self.catalog.currency.scale
        earned, kept = revenue / scale, margin / scale
        best = [f * offers for f in row.per_offer] if row.per_offer else [earned] * 3 + [kept]
        line = np.array(
            [offers, sales, earned, kept, pending, waiting / scale, excluded / scale, *best]
        )
        if name not in self._named:
            self.sheets[partition].others += line if row.line is None else line - row.line
        row.line = line
