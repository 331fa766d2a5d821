"""The value of a fixed price, from offers whose probabilities are known."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from pricer.demand.evidence import Array
from pricer.engine.summary import Interval

LEAST_EFFECTIVE_OFFERS = 30
_Z = 1.96


class FixedValue(Struct):
    """Reward for each offer, had this price been the only one. None if the log cannot say."""

    price: float
    effective_offers: float
    self_normalised: Interval | None = None
    doubly_robust: Interval | None = None


class Sample(NamedTuple):
    """The offers at one price."""

    sold: Array
    rewards: Array
    weights: Array  # one over each offer's probability

    @property
    def effective_size(self) -> float:
        return (
            float(self.weights.sum() ** 2 / (self.weights @ self.weights)) if len(self.sold) else 0
        )

    @property
    def weighted_rate(self) -> float:
        return float(self.weights @ self.sold / self.weights.sum())

    @property
    def confounded(self) -> bool:
        """Whether weighting moves the sale rate by more than luck would."""
        rate, count = self.sold.mean(), len(self.sold)
        luck = rate * (1 - rate) * (1 / self.effective_size - 1 / count)
        return self.effective_size >= LEAST_EFFECTIVE_OFFERS and bool(
            (self.weighted_rate - rate) ** 2 > 3.5**2 * luck + 1e-9
        )


def fixed_value(price: float, margin: float, sample: Sample, all_offers: int) -> FixedValue:
    size = sample.effective_size
    if size < LEAST_EFFECTIVE_OFFERS:
        return FixedValue(price, round(size, 1))
    weights = sample.weights
    # The plain mean at this price is the model; the weighted residuals correct it.
    robust = (1 - weights.sum() / all_offers) / len(weights) + weights / all_offers
    return FixedValue(
        price,
        round(size, 1),
        _weighted_mean(sample, weights / weights.sum(), margin),
        _weighted_mean(sample, robust, margin),
    )


def _weighted_mean(sample: Sample, shares: Array, margin: float) -> Interval:
    """With Wilson's interval, which still holds when there are few sales or none."""
    mean = float(shares @ sample.rewards)
    sale = float(sample.rewards[sample.sold].mean()) if sample.rewards.any() else margin
    size = 1 / float(shares @ shares)
    rate = min(max(mean / sale, 0), 1) if sale else 0
    observed = float(shares**2 @ (sample.rewards - mean) ** 2)
    if observed and 0 < rate < 1:
        size = min(size, rate * (1 - rate) * sale**2 / observed)
    shift = _Z**2 / size * (0.5 - rate) / (1 + _Z**2 / size)
    reach = _Z * np.sqrt(rate * (1 - rate) / size + (_Z / size / 2) ** 2) / (1 + _Z**2 / size)
    low, high = sorted(float(mean + sale * (shift + side * reach)) for side in (-1, 1))
    return Interval(mean, low, high)
