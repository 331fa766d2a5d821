"""Each product's best price under the shop's model, and the two prices that would test it.

A category's products test in step, all low and then all high. That shows the net slope, which is
what the best prices depend on, and it moves no sales between them.
"""

from math import pi
from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array
from pricer.demand.shop.curve import CURVATURE, FURTHEST, NET, RIVALRY, SLOPE, bent, rise
from pricer.demand.shop.days import Members
from pricer.demand.shop.tree import Belief

_GAPS = np.array([0, 0.2, 0.33, 0.5])  # as rises, to either side of the best; at least one price
_PEAKEDNESS = 1.1  # a net slope that is wrong by e costs e² / (2 · this) of the margin
_LEAST_SLOPE, _MOST_WON_BACK = 0.2, 0.85
_CATEGORY_SALES = 600  # in a day: more than this say little more, as the category has its own days
_PROOF, _SALES_TO_PROVE = 250, 20_000


class Options(NamedTuple):
    """A row for each product."""

    prices: Array  # over the list price, ascending; a short ladder repeats its top price
    reach: Array  # the largest step from each, likewise
    margin: Array  # today's list margin, as a share of the list price
    sales_to_come: Array
    sales_in_turn: Array  # expected before its price can change again


class Choices(NamedTuple):
    """Indices into the prices."""

    best: Array
    low: Array
    high: Array
    net_slope: Array
    doubt: Array  # its standard deviation
    won_back: Array  # from rivals, for each sale lost, as a share of the list price


def choose(belief: Belief, members: Members, options: Options) -> Choices:
    category, rows = members.category, np.arange(len(members.category))

    def total(values: Array) -> Array:
        """Over each product's category."""
        return np.bincount(category, values)[category] + 1e-12

    stake = options.sales_to_come * members.worth
    shares = np.bincount(category, stake) / (stake.sum() + 1e-12)
    category_variance = belief.of_categories(np.tile(NET, (len(shares), 1))).by_category[category]
    shop_variance = belief.of_categories(np.outer(shares, NET)).of_sum
    variance = belief.own_variance + belief.follows**2 * category_variance

    scale = np.maximum(options.margin, members.margin.min())[:, None]
    rises, slope = rise(options.prices, scale), np.maximum(belief.terms[:, SLOPE], _LEAST_SLOPE)
    falls = slope[:, None] * rises + belief.terms[:, CURVATURE, None] * bent(rises, scale)
    demand = np.exp(-falls.clip(-5, 20))
    margins = (options.prices - 1 + options.margin[:, None]) / scale  # in list margins
    diverted = (belief.terms[:, RIVALRY] * total(stake) / total(stake * slope)).clip(
        0, _MOST_WON_BACK
    )
    ruled_out = np.where(abs(rises) > FURTHEST, np.inf, 0)
    rivals_margin = np.ones(len(rows))
    for _ in range(4):
        profits = demand * (margins - (diverted * rivals_margin)[:, None]) - ruled_out
        best = profits.argmax(axis=1)
        sold = stake * demand[rows, best]
        rivals_margin = total(sold * margins[rows, best]) / total(sold)

    # What it would add to the proof of the lift.
    exposed = stake * rises[rows, best]
    in_doubt = exposed * belief.own_variance + belief.follows * category_variance * total(
        exposed * belief.follows
    )
    proof = (
        2
        * _PEAKEDNESS
        * _PROOF
        * in_doubt**2
        / stake.sum()
        / (1 + (_SALES_TO_PROVE / options.sales_to_come.sum()) ** 2)
    )
    # Knowing more is worth nothing where the best price is surely at one end of the list.
    net_slope = slope - belief.terms[:, RIVALRY]
    ends = rises[:, [0, -1]].T * _PEAKEDNESS - (1 - net_slope)
    stake = stake * np.diff(_normal_share(ends / np.sqrt(variance)), axis=0)[0]
    relatives = total(stake * belief.follows**2) - stake * belief.follows**2
    worth = proof + (
        stake * (variance + belief.own_hope - belief.own_variance) ** 2
        + relatives * (belief.follows * category_variance) ** 2 * (category > 0)
        + (stake.sum() - total(stake) * (category > 0)) * (belief.follows * shop_variance) ** 2
    )
    trusted = options.sales_in_turn * belief.trust
    heard = belief.trust / (1 + total(trusted) / _CATEGORY_SALES)

    low, high = _pairs(rises, best, options)
    at = rows[:, None]
    told = (
        (rises[at, high] - rises[at, low]) ** 2 / 2 / (1 / demand[at, low] + 1 / demand[at, high])
    )
    told *= heard[:, None]
    # What all learn in one turn, they need not learn twice.
    crowding = total(options.sales_in_turn * belief.follows) * category_variance
    crowding += options.sales_in_turn * belief.own_variance
    gain = worth[:, None] / (2 * _PEAKEDNESS) * told / (1 + crowding[:, None] * told)
    loss = profits[rows, best][:, None] - (profits[at, low] + profits[at, high]) / 2
    chosen = (gain - loss * ((1 - diverted) * members.worth)[:, None]).argmax(axis=1)
    return Choices(
        best,
        low[rows, chosen],
        high[rows, chosen],
        slope * (1 - diverted),
        np.sqrt(variance),
        diverted * rivals_margin * scale[:, 0],
    )


def _pairs(rises: Array, best: Array, options: Options) -> tuple[Array, Array]:
    """The tests to choose from. The first is none."""
    at, best, top = np.arange(len(best))[:, None], best[:, None], rises.shape[1] - 1
    apart = (rises - rises[at, best])[:, None]
    below, above = np.maximum(best - 1, 0), np.minimum(best + 1, top)
    lower = np.minimum(abs(apart + _GAPS[:, None]).argmin(axis=2), below)
    higher = np.maximum(abs(apart - _GAPS[:, None]).argmin(axis=2), above)
    too_far = options.prices[at, higher] - options.prices[at, lower] > options.reach[at, lower]
    return (
        np.hstack([best, below, best, np.where(too_far, best, lower)]),
        np.hstack([best, best, above, np.where(too_far, best, higher)]),
    )


def _normal_share(z: Array) -> Array:
    """Below z, to within 0.02."""
    share: Array = (1 + np.tanh(z * (2 / pi) ** 0.5)) / 2
    return share
