"""From a shop's sales to a belief about each product's demand."""

import numpy as np

from pricer.demand.shop.comparisons import compare
from pricer.demand.shop.curve import RIVALRY, SLOPE, TERMS
from pricer.demand.shop.days import Days
from pricer.demand.shop.tree import Belief

_WILDEST = 6  # of any term, as a place to take the likelihood's slope and curvature


def fit(days: Days) -> Belief:
    """Two Newton steps. Nothing is kept from the last fit, so the same sales give the same one."""
    category = days.members.category
    guess = np.zeros((len(category), len(TERMS)))
    guess[:, RIVALRY] = 0.3 * (category > 0)
    guess[:, SLOPE] = 1 + guess[:, RIVALRY]
    rough = Belief(compare(days, guess), category, None)
    found = compare(days, rough.terms.clip(-_WILDEST, _WILDEST))
    return Belief(found, category, Belief(found, category, rough))
