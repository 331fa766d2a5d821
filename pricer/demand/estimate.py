"""What the best fixed price would earn from each offer, whichever policy set the prices.

The best observed average would overstate it, since a rarely tried price wins by luck.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array, Evidence
from pricer.demand.orders import order_sizes
from pricer.demand.posterior import posterior

_CURVES = 1024

Range = tuple[float, ...]  # the median, then the ends of the 95% interval


class Estimate(NamedTuple):
    best: int | None  # None until there are sales, and two prices to compare
    reward: Range
    revenue: Range
    demand: list[Range]
    chance_best: list[float]
    risk: float  # the share of the best reward that `best` is expected to miss


def estimate(net: Evidence, gross: Evidence, listed: Sequence[bool]) -> Estimate:
    """`net` and `gross` are one product's evidence with its cost and without."""
    rng = np.random.default_rng(0)  # the same counts always give the same figures
    demand = posterior(net, rng, _CURVES).draw(rng)[0]
    rewards = np.where(listed, _earnings(demand, net), -np.inf)
    winners = rewards.argmax(axis=1)
    comparable = np.count_nonzero(net.offers) >= min(2, sum(listed)) and net.sales.any()
    leader = int(rewards.mean(axis=0).argmax())
    return Estimate(
        best=leader if comparable else None,
        reward=_ranges(rewards.max(axis=1)[:, None])[0],
        revenue=_ranges(np.take_along_axis(_earnings(demand, gross), winners[:, None], 1))[0],
        demand=_ranges(demand),
        chance_best=(np.bincount(winners, minlength=len(listed)) / _CURVES).round(3).tolist(),
        risk=float(1 - rewards[:, leader].sum() / max(rewards.max(axis=1).sum(), 1e-300)),
    )


def _earnings(demand: Array, evidence: Evidence) -> Array:
    earnings: Array = demand * evidence.margins
    if orders := order_sizes(evidence):
        earnings *= orders.size.draw(_CURVES, np.random.default_rng(1))[0].clip(0)
    return earnings


def _ranges(draws: Array) -> list[Range]:
    ranks = (np.array([0.5, 0.025, 0.975]) * _CURVES).astype(int)
    return [tuple(column) for column in np.sort(draws, axis=0)[ranks].T.round(9).tolist()]
