"""What is known about each price."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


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

    @classmethod
    def of_counts(cls, prices: Array, offers: Array, sales: Array, cost: float = 0) -> "Evidence":
        """Evidence in which every sale was one unit at the full price."""
        offers, sales = np.atleast_2d(offers).astype(float), np.atleast_2d(sales).astype(float)
        margins, nothing = prices - cost, np.zeros_like(offers)
        return cls(
            prices, margins, offers, sales, sales * margins, sales.copy(), nothing, nothing.copy()
        )

    def add(self, offers: Array, sales: Array) -> None:
        """Count offers whose sales were one unit at the full price."""
        self.offers += offers
        self.sales += sales
        self.squares += sales
        self.reward += sales * self.margins

    def row(self, index: int) -> "Evidence":
        counts = self.offers, self.sales, self.reward, self.squares, self.weighted, self.pending
        return Evidence(self.prices, self.margins, *(each[index, None] for each in counts))

    @property
    def tried(self) -> Array:
        """Offers made at each price, pending ones too."""
        return self.offers + self.pending

    @property
    def mean_reward(self) -> Array:
        """Reward per offer, scaled so that a sale at the top price is 1. Untried prices have 0."""
        mean: Array = self.reward / (np.maximum(self.offers, 1e-9) * self.margins[-1])
        return mean
