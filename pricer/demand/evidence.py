"""What is known about each price."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Periods(NamedTuple):
    """The counts over time, oldest first. The last period is still open. Pins are in none."""

    offers: Array  # (batch, periods, prices)
    sales: Array
    edges: Array  # in event time: each period's start, then the last one's end


class Season(NamedTuple):
    stock: Array  # units left: (batch,)
    opening_stock: int  # with restocks
    gone: float  # the share of the season


class Shelf(NamedTuple):
    """Present when everyone must see one price."""

    current: Array  # the index of the price on the shelf, or -1 before there is one: (batch,)
    offers: Array  # made at it since it went up
    changes_left: Array
    least_offers: float  # that any new price must be expected to stay for
    change_cost: float


class CategoryPrior(NamedTuple):
    """What related products have shown: a weight for each shape of the prior."""

    weights: Array
    floor: float  # the least weight of any shape
    members: int


@dataclass(slots=True)
class Evidence:
    """Counts by price. Each has a leading batch axis: one row for each product or simulated run.

    Money is in major units, and a reward is revenue less cost.
    """

    prices: Array  # ascending; no batch axis
    margins: Array  # price less cost; no batch axis
    offers: Array
    sales: Array
    reward: Array
    squares: Array  # the sum over sales of (revenue / price)², for the spread of order sizes
    weighted: Array  # the sum of each reward over its offer's probability
    pending: Array  # offers made that are not yet in the counts above
    now: float = 0  # event time, in milliseconds
    periods: Periods | None = None
    season: Season | None = None
    shelf: Shelf | None = None
    category_prior: CategoryPrior | None = None
    pinned: "Evidence | None" = None  # the part of the counts that was offered under a pin

    @classmethod
    def of_counts(cls, prices: Array, offers: Array, sales: Array, cost: float = 0) -> "Evidence":
        """Evidence in which every sale was one unit at the full price."""
        offers, sales = np.atleast_2d(offers).astype(float), np.atleast_2d(sales).astype(float)
        margins, nothing = prices - cost, np.zeros_like(offers)
        return cls(
            prices, margins, offers, sales, sales * margins, sales.copy(), nothing, nothing.copy()
        )

    def add(self, offers: Array, sales: Array, size: Array | int = 1) -> None:
        """Count offers whose sales were each `size` units at the full price."""
        self.offers += offers
        self.sales += sales
        self.squares += sales * size**2
        self.reward += sales * size * self.margins

    def unpinned(self) -> "Evidence":
        """A pin has no other price beside it, and often a campaign behind it."""
        if self.pinned is None:
            return self
        counts = "offers", "sales", "reward", "squares", "weighted"
        rest = {name: getattr(self, name) - getattr(self.pinned, name) for name in counts}
        rest["sales"] = rest["sales"].clip(0, rest["offers"])  # orders need not have views
        return replace(self, pinned=None, **rest)

    def reweighted(self, offers: Array, sales: Array) -> "Evidence":
        """With other counts, and orders of the same sizes."""
        kept = sales / np.maximum(self.sales, 1e-9)
        return replace(
            self,
            offers=np.maximum(offers, sales),
            sales=sales,
            reward=self.reward * kept,
            squares=self.squares * kept,
        )

    @property
    def reward_of_a_sale(self) -> Array:
        """The mean so far, leaning on one unit at the full price until there are sales."""
        mean: Array = (self.reward + self.margins) / (self.sales + 1)
        return mean

    @property
    def tried(self) -> Array:
        """Offers made at each price, pending ones too."""
        return self.offers + self.pending

    @property
    def mean_reward(self) -> Array:
        """Reward per offer, scaled so that a sale at the top price is 1. Untried prices have 0."""
        mean: Array = self.reward / (np.maximum(self.offers, 1e-9) * self.margins[-1])
        return mean
