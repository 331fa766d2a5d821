"""Related products, and a product's segments, learn from each other through a shared prior.

Shapes are drawn relative to each price list, so the lists need not be the same.
"""

from collections.abc import Iterable

import numpy as np

from pricer.demand.evidence import CategoryPrior, Evidence
from pricer.demand.posterior import shape_fits

MOST_MEMBERS = 256

_STEPS = 8
_OPEN_MIND = 0.03  # this much of the plain prior stays, for a member that is unlike the rest


def learn_prior(members: Iterable[Evidence]) -> CategoryPrior | None:
    """Which shapes this family's demand takes, by a few steps of expectation-maximisation."""
    fits = [shape_fits(each).log_likelihoods[each.offers.any(axis=1)] for each in members]
    if sum(map(len, fits)) < 2:
        return None
    likelihoods = np.exp(np.maximum(np.concatenate(fits)[:MOST_MEMBERS], -40))
    count, shapes = likelihoods.shape
    plain = np.float32(_OPEN_MIND + 1 / (count + 1)) / shapes
    weights = np.full(shapes, 1 / shapes, np.float32)
    for _ in range(_STEPS):
        weights = weights * ((1 / (likelihoods @ weights)) @ likelihoods) / count
        weights = weights * (1 - plain * shapes) + plain
    return CategoryPrior(weights, float(plain), count)
