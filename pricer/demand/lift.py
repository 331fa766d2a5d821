"""How much more priced buyers earn than held-out ones, however often someone looks."""

from typing import Any

import numpy as np

from pricer.demand.evidence import Array

LEAST_SALES = 20  # in each group, before the normal approximation is trusted

_LIKELY_LIFT = 0.2  # the interval is tightest for lifts of about this size
_ALPHA = 0.05


def lift(priced: Array, held_out: Array) -> Array:
    """From each group's offers, sales, reward and squared reward: the lift and its interval.

    It is NaN while there is too little to say.
    """
    offers, sales, reward, squares = np.stack([priced, held_out], axis=1).astype(float)
    usable = ((sales >= LEAST_SALES) & (reward > 0)).all(axis=0)
    offers, reward = np.where(usable, [offers, reward], np.nan)
    middle = np.log(reward[0] / offers[0] / (reward[1] / offers[1]))
    variance = (squares / reward**2 - 1 / offers).sum(axis=0)
    return always_valid(middle, variance, _LIKELY_LIFT)


def always_valid(middle: Any, variance: Any, likely_lift: float) -> Array:
    """Robbins' normal-mixture confidence sequence, from a log ratio and its variance."""
    information = likely_lift**2 / (variance := np.maximum(variance, 1e-12))
    reach = np.sqrt(variance * (1 + 1 / information) * np.log((1 + information) / _ALPHA**2))
    return np.expm1([middle, middle - reach, middle + reach])
