"""One product's demand curve, as the shop's model sees it."""

from math import log1p

import numpy as np

from pricer.demand.evidence import Array, Evidence
from pricer.demand.shop.curve import bent, rise

_LEVEL_SALES = 0.5  # Jeffreys' prior
_BEND_DOUBT = 0.7
_ENDS = np.array([[0], [-1.96], [1.96]])


def draw_demand(
    evidence: Evidence,
    list_price: float,
    elasticity: float,
    doubt: float,
    rng: np.random.Generator,
    count: int,
) -> Array:
    """(count, prices). The shape is the model's, and the level is from its own counts."""
    whole = np.ones(1)
    rises, spread = rise(evidence.prices / list_price, whole), np.log1p((doubt / elasticity) ** 2)
    slopes = elasticity * rng.lognormal(-spread / 2, spread**0.5, (count, 1))
    bends = bent(rises, whole) * rng.normal(0, _BEND_DOUBT, (count, 1))
    shapes = np.exp(-(slopes * (rises + bends.clip(-abs(rises) / 2, abs(rises) / 2))).clip(-20, 20))
    levels = rng.standard_gamma(evidence.sales.sum() + _LEVEL_SALES, count)
    demand: Array = shapes * (levels / (shapes @ evidence.offers[0] + 1))[:, None]
    return demand.clip(max=1)


def relative_demand(ratios: Array, elasticity: Array) -> Array:
    """At these shares of the list price, against that at the list price."""
    demand: Array = np.exp(-(elasticity * rise(ratios, np.ones(1))).clip(-20, 20))
    return demand


def typical_demand(ratios: Array, elasticity: float, doubt: float) -> Array:
    """The same in three rows: at the likeliest slope, and at the ends of its 95% interval."""
    spread = log1p((doubt / elasticity) ** 2)
    slopes = elasticity * np.exp(_ENDS * spread**0.5)
    return relative_demand(ratios, slopes)
