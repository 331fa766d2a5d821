"""Simulated buyers. Each has a hidden valuation, and buys at any price up to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import stats

from pricer.demand.evidence import Array
from pricer.errors import InputError, suggest


class Market(Protocol):
    def demand(self, prices: Array) -> Array:
        """The share of buyers who would buy at each price."""

    def valuations(self, count: int, rng: np.random.Generator) -> Array: ...


@dataclass(frozen=True)
class Mixture:
    """Equally common kinds of buyer, each with a SciPy distribution of valuations."""

    kinds: Sequence[Any]

    def demand(self, prices: Array) -> Array:
        return np.asarray(np.mean([kind.sf(prices) for kind in self.kinds], axis=0))

    def valuations(self, count: int, rng: np.random.Generator) -> Array:
        drawn = np.array([kind.rvs(count, random_state=rng) for kind in self.kinds])
        return np.asarray(drawn[rng.integers(len(self.kinds), size=count), np.arange(count)])


@dataclass(frozen=True)
class Panel:
    """Recorded buyers. They come in their own order, and are then drawn again at random."""

    recorded: Array

    def demand(self, prices: Array) -> Array:
        return 1 - np.sort(self.recorded).searchsorted(prices, side="left") / len(self.recorded)

    def valuations(self, count: int, rng: np.random.Generator) -> Array:
        again = rng.choice(self.recorded, max(count - len(self.recorded), 0))
        return np.concatenate([self.recorded[:count], again])


# Each takes the typical valuation, and the spread as a share of it.
DISTRIBUTIONS: dict[str, Callable[[float, float], list[Any]]] = {
    "lognormal": lambda mid, spread: [stats.lognorm(spread, scale=mid)],
    "normal": lambda mid, spread: [stats.norm(mid, spread * mid)],
    "uniform": lambda mid, _: [stats.uniform(0, 2 * mid)],
    "exponential": lambda mid, _: [stats.expon(scale=mid)],
    "two-segments": lambda mid, spread: [
        stats.lognorm(spread / 3, scale=mid * share) for share in (0.7, 0.7, 1.6)
    ],
}


def named_market(description: str, prices: Sequence[float]) -> Market:
    """Read NAME[:TYPICAL[:SPREAD]]. The typical valuation defaults to the middle price."""
    name, *numbers = description.lower().split(":")
    if name not in DISTRIBUTIONS:
        raise InputError(f"There is no distribution {name!r}. {suggest(name, DISTRIBUTIONS)}")
    defaults = [float(np.median(prices)), 0.35]
    try:
        typical, spread = [*map(float, numbers), *defaults[len(numbers) :]]
    except ValueError:
        typical = spread = 0
    if not (0 < typical < np.inf and 0 < spread <= 3):
        raise InputError(
            f"{description!r}: write NAME:TYPICAL:SPREAD, like lognormal:80:0.35. "
            "The spread is a share of the typical valuation, up to 3."
        )
    return Mixture(DISTRIBUTIONS[name](typical, spread))


def price_grid(market: Market) -> list[float]:
    """About twenty round prices, up to what only the keenest buyers would pay."""
    top = float(np.quantile(market.valuations(100_000, np.random.default_rng(0)), 0.99))
    magnitude = 10 ** np.floor(np.log10(max(top, 0.2) / 20))
    step = next(size * magnitude for size in (1, 2, 2.5, 5, 10) if size * magnitude * 28 >= top)
    return [round(float(step * count), 4) for count in range(1, int(max(top // step, 2)) + 1)]
