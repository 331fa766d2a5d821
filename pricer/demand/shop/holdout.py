"""Lift, measured with no model: from whole categories held at their list prices on random turns."""

import numpy as np

from pricer.demand.evidence import Array
from pricer.demand.lift import LEAST_SALES


def switchback(earned: Array, chance: Array, held_out: Array) -> Array:
    """What the priced turns earned, what they would have at list prices, and the variance of that.

    All three arguments are (turns, groups); `chance` is 0 where a group had no such turn. Each turn
    is set against a forecast that cannot know whether it was held out, so any forecast is fair.
    """
    took_part = chance > 0
    so_far, turns = earned.cumsum(axis=0) - earned, took_part.cumsum(axis=0) - took_part
    counts = took_part & (turns > 0)
    usual, earned = counts * so_far / np.maximum(turns, 1), counts * earned
    others_earned, others_usual = (
        each.sum(axis=1, keepdims=True) - each + usual / 2 + 1e-9 for each in (earned, usual)
    )
    surprise = earned - usual * others_earned / others_usual
    if min((counts & held_out).sum(), (counts & ~held_out).sum()) < LEAST_SALES:
        return np.zeros(3)
    extra = counts * surprise * np.where(held_out, 1 - 1 / np.maximum(chance, 1e-9), 1)
    priced = earned[~held_out].sum()
    return np.array([priced, priced - extra.sum(), (extra**2).sum()])
