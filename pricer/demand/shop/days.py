"""A shop's sales as arrays of days by products."""

from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array

TINY = np.float32(1e-12)

_VIEWS_TO_TELL = 100  # fewer in a day say more of crawlers than of buyers
_FREAK_TIMES, _FREAK_SALES = 5, 8  # a day counts for at most so many usual ones, plus so many sales


class Sales(NamedTuple):
    """A row for each product, day and price. Days count from 0."""

    product: Array
    day: Array
    rise: Array
    views: Array  # above 0
    sales: Array


class Members(NamedTuple):
    category: Array  # ascending; 0 holds those with none, which are not rivals
    margin: Array  # the list margin's share of the list price
    worth: Array  # the list margin

    def total(self, values: Array) -> Array:
        """Over each product's category."""
        return np.bincount(self.category, values)[self.category] + 1e-12


class Days:
    def __init__(self, rows: Sales, members: Members) -> None:
        self.rows, self.members = rows, members
        self.shape = int(rows.day.max(initial=0)) + 1, len(members.category)
        sizes = np.bincount(members.category)
        self.sizes = sizes[sizes > 0]  # of categories
        self.starts = self.sizes.cumsum() - self.sizes
        self.cells = rows.day * self.shape[1] + rows.product
        views = self.by_cell(rows.views)
        self.on_sale, self.traffic = views > 0, 1 + views / _VIEWS_TO_TELL
        self.share = rows.views / views.take(self.cells)  # of its day's views
        self.sales = self._without_freaks(self.by_cell(rows.sales))
        rises = self.by_cell(self.share * rows.rise)
        self.rivals, self.fall = self._rivals_rise(rises), self._fall(rises)

    def by_cell(self, values: Array) -> Array:
        size = self.shape[0] * self.shape[1]
        return np.bincount(self.cells, values, size).astype(np.float32).reshape(self.shape)

    def _without_freaks(self, sales: Array) -> Array:
        """One bulk order must not speak for the price that it happened to get."""
        others = self.on_sale.sum(axis=0) - 1
        usual = (sales.sum(axis=0) - sales.max(axis=0)) / np.maximum(others, 1)
        most = np.where(others > 0, _FREAK_TIMES * usual + _FREAK_SALES, np.inf)
        capped: Array = np.minimum(sales, most.astype(np.float32))
        return capped

    def _rivals_rise(self, rises: Array) -> Array:
        """Weighted by earlier sales alone: today's would lean to whatever is cheap today."""
        category, _, worth = self.members
        rivals, earned = np.zeros_like(rises), 0.3 * worth
        for day, on_sale in enumerate(self.on_sale):
            weight = earned * on_sale
            mean = np.bincount(category, weight * rises[day]) / (
                np.bincount(category, weight) + TINY
            )
            mean[0] = 0
            rivals[day], earned = mean[category], earned + self.sales[day] * worth
        return rivals

    def _fall(self, rises: Array) -> Array:
        """How many buyers the last two days put off, who would pay today's price."""
        fall, seen = np.zeros_like(rises), np.where(self.on_sale, rises, -np.inf)
        fall[1:] = (seen[:-1] - rises[1:]).clip(0)
        fall[2:] += (np.minimum(seen[1:-1], seen[:-2]) - rises[2:]).clip(0)
        return fall
