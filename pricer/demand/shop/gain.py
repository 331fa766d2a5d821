"""What the list prices would have earned, by the model: each sale, undone of its price's effect."""

from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array
from pricer.demand.shop.curve import CURVATURE, LEAST_SLOPE, RIVALRY, SLOPE, TERMS, WAITING
from pricer.demand.shop.days import TINY, Days
from pricer.demand.shop.tree import Belief, Variances


class AtList(NamedTuple):
    margin: Array  # by product
    variances: Variances


def at_list(belief: Belief, days: Days, bent: Array, margins: Array) -> AtList:
    """Rises and `bent` are from each day's list price; `margins` is the units' at that price."""
    product, count = days.rows.product, days.shape[1]
    undone = np.empty((len(TERMS), len(product)))
    undone[SLOPE], undone[CURVATURE] = days.rows.rise, bent
    undone[RIVALRY], undone[WAITING] = 0, -days.fall.take(days.cells)
    # Of products that look alike, those that their usual price suits are the ones that sell.
    rise, views = days.rows.rise, days.share
    usual = np.bincount(product, views * rise, count) / (np.bincount(product, views, count) + TINY)
    selection = belief.own_variance[product] * rise * (rise / 2 - usual[product])
    terms = belief.terms[product]
    alone = (np.einsum("tr,rt->r", undone, terms) + selection).clip(-5, 5)
    undone[RIVALRY] = _appeal(belief, days, alone, margins)
    effect = alone + undone[RIVALRY] * terms[:, RIVALRY]
    would = margins * np.exp(effect.clip(-5, 5))
    pulls = np.array([np.bincount(product, would * each, count) for each in undone]).T
    by_category, whole = belief.of_products(pulls)
    # Which price the sales happened to fall on is luck too.
    luck = np.bincount(product, (would - margins) ** 2 / np.maximum(days.rows.sales, 1), count)
    by_category = by_category + np.bincount(days.members.category, luck)
    return AtList(np.bincount(product, would, count), Variances(by_category, whole + luck.sum()))


def _appeal(belief: Belief, days: Days, alone: Array, margins: Array) -> Array:
    """The logarithm of each row's category's demand that day, over the category's slope.

    To first order this is minus the category's rise. But it is the touchiest products whose prices
    get cut, so they take more from their rivals than the mean rise would say.
    """
    product, members = days.rows.product, days.members
    at_list = np.bincount(product, margins * np.exp(alone), days.shape[1]) + 0.3 * members.worth
    slope = members.total(at_list * belief.terms[:, SLOPE]) / members.total(at_list)
    weight = (at_list / np.maximum(days.on_sale.sum(axis=0), 1))[product] * days.share
    group = members.category[product] * days.shape[0] + days.rows.day
    demand = np.bincount(group, weight * np.exp(-alone))[group] / np.bincount(group, weight)[group]
    appeal: Array = np.log(demand) / np.maximum(slope, LEAST_SLOPE)[product]
    return appeal
