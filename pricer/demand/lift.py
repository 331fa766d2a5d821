"""How much more priced buyers earn than held-out ones, however often someone looks."""

import numpy as np

from pricer.demand.evidence import Array

LEAST_SALES = 20  # in each group, before the normal approximation is trusted

_LIKELY_LIFT = 0.2  # the interval is tightest for lifts of about this size
_ALPHA = 0.05


def lift(priced: Array, held_out: Array) -> Array:
    """From each group's offers, sales, reward and squared reward: the lift and its interval.

    Robbins' normal-mixture confidence sequence, on the logarithm of the ratio of mean rewards.
    It is NaN while there is too little to say.
    """
    offers, sales, reward, squares = np.stack([priced, held_out], axis=1).astype(float)
    usable = ((sales >= LEAST_SALES) & (reward > 0)).all(axis=0)
    offers, reward = np.where(usable, [offers, reward], np.nan)
    middle = np.log(reward[0] / offers[0] / (reward[1] / offers[1]))
    variance = np.maximum((squares / reward**2 - 1 / offers).sum(axis=0), 1e-12)
    information = _LIKELY_LIFT**2 / variance
    reach = np.sqrt(variance * (1 + 1 / information) * np.log((1 + information) / _ALPHA**2))
    return np.expm1([middle, middle - reach, middle + reach])
