"""The kinds of shop that the model allows for, before it has seen a sale."""

from itertools import product
from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array
from pricer.demand.shop.curve import CURVATURE, NET, SLOPE, TERMS, WAITING

# How far the net slope may be from 1, as standard deviations, and the chance of each.
# A well-priced shop has the first of all three.
_OWN = {0.08: 0.1, 0.2: 0.25, 0.32: 0.35, 0.5: 0.3}
_CATEGORY = {0.05: 0.25, 0.17: 0.28, 0.33: 0.42, 0.7: 0.05}
_SHOP = {0.03: 0.35, 0.3: 0.59, 0.8: 0.06}
OWN_SPREADS = np.array([*_OWN])

_WELL_PRICED, _HAS_RIVALS, _BUYERS_WAIT = 0.55, 0.6, 0.25  # chances
_RIVALRY, _SHOP_RIVALRY_SPREAD, _CATEGORY_RIVALRY_SPREAD = 0.5, 0.35, 0.25
_WAITING, _WAITING_SPREAD = 0.15, 0.12
_CURVATURE_SPREAD = 0.5


class Kinds(NamedTuple):
    """A row for each kind of shop."""

    chance: Array
    is_well_priced: Array
    own: Array  # an index into OWN_SPREADS
    mean: Array  # of the shop's terms
    shop: Array  # their covariance
    category: Array  # that of a category's terms around them


def kinds() -> Kinds:
    rows, slope, both = [], np.eye(len(TERMS))[SLOPE], abs(NET)
    for number, (own, category, shop) in enumerate(product(_OWN, _CATEGORY, _SHOP)):
        for rivals, waits in product((False, True), repeat=2):
            chance = _OWN[own] * _CATEGORY[category] * _SHOP[shop]
            chance = (1 - _WELL_PRICED) * chance + _WELL_PRICED * (number == 0)
            chance *= _HAS_RIVALS if rivals else 1 - _HAS_RIVALS
            chance *= _BUYERS_WAIT if waits else 1 - _BUYERS_WAIT
            mean, spreads = slope + _RIVALRY * rivals * both, shop * slope
            mean[WAITING], spreads[WAITING] = _WAITING * waits, _WAITING_SPREAD * waits
            spreads[CURVATURE], rivalry = _CURVATURE_SPREAD, rivals * np.outer(both, both)
            of_shop = np.diag(spreads**2) + _SHOP_RIVALRY_SPREAD**2 * rivalry
            of_category = np.diag(slope * category**2) + _CATEGORY_RIVALRY_SPREAD**2 * rivalry
            rows.append((chance, number == 0, [*_OWN].index(own), mean, of_shop, of_category))
    return Kinds(*map(np.array, zip(*rows, strict=True)))
