"""A simulated market over time: demand can shift, swing, and differ between products."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pricer.demand.evidence import Array
from pricer.evaluate.simulator import luck_of
from pricer.times import DAY

_STAGES = 50


@dataclass(frozen=True)
class Weather:
    days: float = 10  # over which the buyers come
    shift: float = 1  # valuations end up multiplied by this
    gradual: bool = False  # over the middle three fifths of the run, instead of at half time
    swing: float = 0  # overall conversion moves this far above and below its mean each day
    spread: float = 0  # each run's valuations are scaled by a lognormal factor with this sigma


class World:
    """The same seed gives the same buyers to every policy, however it batches them."""

    def __init__(
        self,
        demand: Callable[[Array], Array],
        prices: Array,
        weather: Weather,
        buyers: int,
        runs: int,
        seed: int,
    ) -> None:
        rng = np.random.default_rng([seed, 4])
        self._luck = luck_of(seed)
        self.times = np.sort(rng.random(buyers)) * weather.days * DAY
        self._levels = np.ones(buyers)
        if weather.swing:
            self._levels += weather.swing * np.sin(2 * np.pi * (self.times / DAY + rng.random()))
        self._stages = np.arange(buyers) * _STAGES // buyers
        gone = (np.arange(_STAGES) + 0.5) / _STAGES
        moved = ((gone - 0.2) / 0.6).clip(0, 1) if weather.gradual else gone > 0.5
        scales = np.outer(weather.shift**moved, rng.lognormal(0, weather.spread, runs))
        # By stage, run and price. Scaled so that no swing takes a probability past 1.
        self.demand = demand(prices / scales[:, :, None])
        self.demand /= max(self.demand.max() * (1 + weather.swing), 1)
        self.expected_sales = np.zeros((runs, len(prices)))

    def decide(self, run: int, first: int, picks: Array) -> Array:
        these = slice(first, first + len(picks))
        chances = self.demand[self._stages[these], run, picks] * self._levels[these]
        self.expected_sales[run] += np.bincount(picks, chances, self.demand.shape[2])
        sold: Array = self._luck(run, len(picks)) < chances
        return sold

    def visits(self, buyers: Array) -> Array:
        """Up to each of these numbers of buyers, those in each stage, weighted by the swing."""
        return np.array([np.bincount(self._stages[:n], self._levels[:n], _STAGES) for n in buyers])
