"""The committed totals of the partitions that a worker owns, kept ready for a scrape."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import accumulate, islice

import numpy as np

from pricer.catalog import Catalog, Product
from pricer.demand.evidence import Array
from pricer.engine.join import OutcomeJoin
from pricer.engine.state import Advice, ProductState, Totals
from pricer.engine.summarise import summarise
from pricer.engine.summary import Summary

MOST_NAMED_PRODUCTS = 100
MOST_NAMED_PRICES = 900

# A line holds these, in major units.
COLUMNS = (*Totals._fields, "best", "best_low", "best_high", "best_margin")

_STAYING = 1.1  # so that close rivals for the last place do not keep swapping
_SLICE = 0.001  # seconds
_NOTHING = np.zeros(len(COLUMNS))


@dataclass(slots=True)
class _Row:
    totals: Totals = field(default_factory=Totals)
    per_offer: tuple[float, ...] | None = None  # the best fixed price's figures, once estimated
    settings: Product | None = None  # that it was estimated under
    line: Array = field(default_factory=lambda: _NOTHING)


@dataclass(slots=True)
class Sheet:
    """One partition."""

    joins: Mapping[str, OutcomeJoin]
    committed: bool = True  # false while the engine is ahead of Redis
    rows: dict[str, _Row] = field(default_factory=dict)
    named: dict[str, Summary] = field(default_factory=dict)
    others: Array = field(default_factory=_NOTHING.copy)


class Scoreboard:
    """Counting is cheap and estimating is not, so each has its own queue.

    Until a product is estimated again, its last estimate for one offer is scaled to its new count.
    """

    def __init__(self, catalog: Catalog) -> None:
        self.sheets: dict[int, Sheet] = {}
        self._uncounted: dict[tuple[int, str], None] = {}
        self._unestimated: dict[tuple[int, str], None] = {}
        self._named_due: dict[tuple[int, str], None] = {}
        self._named: set[str] = set()
        self._margins: Mapping[str, int] = {}  # of those that earn most, over all workers
        self._advice: dict[str, Advice | None] = {}
        self.is_fit_due = False  # the shop's model trails the counts
        self.use(catalog)

    def use(self, catalog: Catalog) -> None:
        self.catalog = catalog
        # The other products are counted again as the engine announces them.
        for sheet in self.sheets.values():
            for name in sheet.rows.keys() - catalog.products.keys():
                sheet.others -= sheet.rows.pop(name).line * (name not in self._named)
                sheet.named.pop(name, None)
        self.name_first(self._margins)

    @property
    def names_them_all(self) -> bool:
        return len(self._named) == len(self.catalog.products)

    def top_earners(self, partition: int) -> dict[str, int]:
        rows = self.sheets[partition].rows.items()
        margins = [(row.totals.margin, name) for name, row in rows if row.line is not _NOTHING]
        return {
            name: margin for margin, name in nlargest(MOST_NAMED_PRODUCTS, margins) if margin > 0
        }

    def name_first(self, margins: Mapping[str, int]) -> None:
        """These earners get series of their own, and then the catalog's first if there is room."""
        products, before, self._margins = self.catalog.products, self._named, margins
        ranked = sorted(
            margins.keys() & products.keys(),
            key=lambda name: (-margins[name] * (_STAYING if name in before else 1), name),
        )
        first = [*dict.fromkeys([*ranked, *islice(products, MOST_NAMED_PRODUCTS)])]
        prices = accumulate(len(products[name].prices) for name in first[:MOST_NAMED_PRODUCTS])
        self._named = {
            name for name, so_far in zip(first, prices, strict=False) if so_far <= MOST_NAMED_PRICES
        }
        for partition, sheet in self.sheets.items():
            for name in (before ^ self._named) & sheet.rows.keys():
                sheet.others += sheet.rows[name].line * (1 if name in before else -1)
                sheet.named.pop(name, None)
                self._uncounted[partition, name] = None

    @property
    def estimates_due(self) -> int:
        return self.is_fit_due + sum(
            map(len, (self._uncounted, self._unestimated, self._named_due))
        )

    def appraise(self, partition: int, name: str, advice: Advice | None) -> None:
        """What the shop's model now says of it."""
        if advice != self._advice.get(name):
            self._advice[name], sheet = advice, self.sheets.get(partition)
            if name in self._named:
                self._named_due[partition, name] = None
            elif sheet and name in sheet.rows and sheet.rows[name].totals.offers:
                self._unestimated[partition, name] = None

    def open(self, partition: int, joins: Mapping[str, OutcomeJoin]) -> None:
        """Counts everything at once, so that a takeover never shows as a dip."""
        self.sheets[partition] = Sheet(joins)
        for name in joins.keys() & self.catalog.products.keys():
            self._count(partition, name, joins[name].state)

    def close(self, partition: int) -> None:
        self.sheets.pop(partition, None)

    def changed(self, partition: int, names: Iterable[str]) -> None:
        """Call once the change is committed."""
        self.sheets[partition].committed = True
        for name in names:
            self._uncounted[partition, name] = None
            if name in self._named:
                self._named_due[partition, name] = None

    async def refresh(self, seconds: float) -> None:
        """Work on each queue for at most a third of this long."""
        await self._work(self._uncounted, self._count, seconds / 3)
        await self._work(self._named_due, self._estimate, seconds / 3)
        await self._work(self._unestimated, self._estimate, seconds / 3)

    async def count_all(self) -> None:
        await self._work(self._uncounted, self._count, float("inf"))

    async def _work(
        self,
        queue: dict[tuple[int, str], None],
        work: Callable[[int, str, ProductState], None],
        seconds: float,
    ) -> None:
        """Gives way to quotes throughout."""
        now = time.perf_counter()
        deadline, pause_at = now + seconds, now + _SLICE
        for partition, name in list(queue):
            if (now := time.perf_counter()) > deadline:
                return
            if now > pause_at:
                await asyncio.sleep(_SLICE)
                pause_at = time.perf_counter() + _SLICE
            sheet = self.sheets.get(partition)
            if (sheet and not sheet.committed) or queue.pop((partition, name), True):
                continue
            if sheet and name in sheet.joins and name in self.catalog.products:
                work(partition, name, sheet.joins[name].state)

    def named_lines(self, sheet: Sheet) -> dict[str, Array]:
        return {name: sheet.rows[name].line for name in self._named if name in sheet.rows}

    def _count(self, partition: int, name: str, state: ProductState) -> None:
        rows, totals = self.sheets[partition].rows, state.totals()
        row = rows.get(name) or rows.setdefault(name, _Row())
        if name in self._named:
            self._named_due[partition, name] = None
        elif totals[:3] != row.totals[:3] or row.settings not in (
            None,
            self.catalog.products[name],
        ):
            self._unestimated[partition, name] = None
        if totals != row.totals:
            self._write_line(partition, name, row, totals)

    def _estimate(self, partition: int, name: str, state: ProductState) -> None:
        product, sheet = self.catalog.products[name], self.sheets[partition]
        summary = summarise(product, state, self._advice.get(name))
        row = sheet.rows.setdefault(name, _Row())
        row.settings = product
        if name in self._named:
            sheet.named[name] = summary
        if summary.offers and (best := summary.best_fixed_revenue):
            figures = (
                best.estimate,
                best.low,
                best.high,
                (summary.best_fixed_margin or best).estimate,
            )
            row.per_offer = tuple(figure / summary.offers for figure in figures)
        self._write_line(partition, name, row, state.totals())

    def _write_line(self, partition: int, name: str, row: _Row, totals: Totals) -> None:
        offers, sales, revenue, margin, pending, waiting, excluded = row.totals = totals
        scale = self.catalog.currency.scale
        earned, kept = revenue / scale, margin / scale
        best = [f * offers for f in row.per_offer] if row.per_offer else [earned] * 3 + [kept]
        line = np.array(
            [offers, sales, earned, kept, pending, waiting / scale, excluded / scale, *best]
        )
        if name not in self._named:
            self.sheets[partition].others += line - row.line
        row.line = line
