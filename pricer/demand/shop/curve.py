"""How the model measures a price: by its rise over the list price, in list margins.

ln demand = level - slope·rise + rivalry·(its category's rise) + waiting·fall - curvature·bent
"""

import numpy as np

from pricer.demand.evidence import Array

TERMS = SLOPE, RIVALRY, WAITING, CURVATURE = range(4)
# The slope when a whole category moves together. The list prices are best where it is 1.
NET = np.eye(len(TERMS))[SLOPE] - np.eye(len(TERMS))[RIVALRY]

FURTHEST = 1.3  # a rise beyond which the curve is not trusted
LEAST_SLOPE = 0.2
LEAST_MARGIN = 0.08  # a thinner list margin is not taken to mean still touchier buyers

_BEND = 1.15  # 0 would be constant elasticity, and 1 an exponential curve


def rise(ratio: Array, margin: Array) -> Array:
    """`ratio` is the price over the list price, and `margin` the list margin's share of that."""
    risen: Array = (ratio**_BEND - 1) / (_BEND * margin)
    return risen


def bent(risen: Array, margin: Array) -> Array:
    """About what a bend greater by one would add to the rise."""
    extra: Array = 0.5 * margin * risen * risen
    return extra
