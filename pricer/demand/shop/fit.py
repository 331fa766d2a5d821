"""From a shop's sales to a belief about each product's demand."""

import numpy as np

from pricer.demand.shop.comparisons import compare
from pricer.demand.shop.curve import NET, RIVALRY, SLOPE, TERMS
from pricer.demand.shop.days import Days
from pricer.demand.shop.tree import Belief

_MOST_STEPS, _SETTLED = 8, 0.03  # it takes longer where a few categories are most of the shop
_WILDEST = 6  # of any term, as a place to take the likelihood's slope and curvature


def fit(days: Days) -> Belief:
    """Newton's method. Nothing is kept from the last fit, so the same sales give the same one."""
    category = days.members.category
    guess = np.zeros((len(category), len(TERMS)))
    guess[:, RIVALRY] = 0.3 * (category > 0)
    guess[:, SLOPE] = 1 + guess[:, RIVALRY]
    belief, sold = Belief(compare(days, guess), category, None), days.sales.sum(axis=0)
    for _ in range(_MOST_STEPS):
        found, last = compare(days, belief.terms.clip(-_WILDEST, _WILDEST)), belief.terms
        belief = Belief(found, category, Belief(found, category, belief))
        if sold @ abs((belief.terms - last) @ NET) <= _SETTLED * sold.sum():
            break
    return belief
