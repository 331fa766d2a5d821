"""What the best fixed price would earn from each offer, whichever policy set the prices.

The best observed average would overstate it, since a rarely tried price wins by luck.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array, Evidence
from pricer.demand.orders import order_sizes
from pricer.demand.posterior import posterior

_CURVES = 1024
_DRIFT = 0.021  # more than a plan allows for, so that intervals hold; more still inflates the best
_JITTER = 0.001  # less than a plan allows for, since the best of many rough prices is inflated

Range = tuple[float, ...]  # the median, then the ends of the 95% interval


class Part(NamedTuple):
    """Buyers who share one demand curve: those of a segment, between two shifts."""

    net: Evidence
    gross: Evidence  # the same with no cost taken off
    past: float = 1  # their share of the buyers so far
    present: float = 1  # and of today's


class Estimate(NamedTuple):
    """`reward` and `revenue` look back over all the buyers. The rest is about today's."""

    best: int | None  # None until there are sales, and two prices to compare
    reward: Range
    revenue: Range
    demand: list[Range]
    chance_best: list[float]
    risk: float  # the share of the best reward that `best` is expected to miss


def _from_the_bank(evidence: Evidence, rng: np.random.Generator, count: int) -> Array:
    curves: Array = posterior(evidence, rng, count, _DRIFT, _JITTER).draw(rng)[0]
    return curves


def estimate(
    parts: Sequence[Part],
    listed: Sequence[bool],
    stock: float = np.inf,
    cost_rise: float = 0,
    draw: Callable[[Evidence, np.random.Generator, int], Array] | None = None,
) -> Estimate:
    """`stock` is the most units for each offer. `cost_rise` is today's cost less the past's."""
    rng = np.random.default_rng(0)  # the same counts always give the same figures
    demands = [(draw or _from_the_bank)(part.net, rng, _CURVES) for part in parts]
    past, present = np.array([(part.past, part.present) for part in parts]).T

    def earnings(shares: Array, evidences: Sequence[Evidence], extra: float = 0) -> Array:
        units = np.tensordot(shares, list(map(_units, demands, evidences)), 1)
        return np.where(listed, np.minimum(units, stock) * (evidences[0].margins + extra), -np.inf)

    nets, grosses = [part.net for part in parts], [part.gross for part in parts]
    rewards, today = earnings(past, nets, cost_rise), earnings(present, nets)
    winners, leader = rewards.argmax(axis=1)[:, None], int(today.mean(axis=0).argmax())
    current = [part.net for part in parts if part.present]
    tried = np.count_nonzero(sum(each.offers for each in current))
    comparable = tried >= min(2, sum(listed)) and any(each.sales.any() for each in current)
    return Estimate(
        best=leader if comparable else None,
        reward=_ranges(np.take_along_axis(rewards, winners, 1))[0],
        revenue=_ranges(np.take_along_axis(earnings(past, grosses), winners, 1))[0],
        demand=_ranges(np.tensordot(present, demands, 1)),
        chance_best=(np.bincount(today.argmax(axis=1), minlength=len(listed)) / _CURVES)
        .round(3)
        .tolist(),
        risk=float(1 - today[:, leader].sum() / max(today.max(axis=1).sum(), 1e-300)),
    )


def _units(demand: Array, evidence: Evidence) -> Array:
    if orders := order_sizes(evidence):
        rng = np.random.default_rng(1)
        overall = rng.lognormal(0, np.sqrt(np.log1p(orders.doubt)), (_CURVES, 1))
        units: Array = demand * overall * orders.size.draw(_CURVES, rng)[0].clip(0)
        return units
    return demand


def _ranges(draws: Array) -> list[Range]:
    ranks = (np.array([0.5, 0.025, 0.975]) * _CURVES).astype(int)
    return [tuple(column) for column in np.sort(draws, axis=0)[ranks].T.round(9).tolist()]
