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
_PROOF = 40  # a variance of v in the lift is as bad as losing this times v of the margin
_SALES_TO_PROVE = 20_000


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


class _Totals(NamedTuple):
    category: Array

    def __call__(self, values: Array) -> Array:
        """Over each product's category."""
        return np.bincount(self.category, values)[self.category] + 1e-12


def choose(belief: Belief, members: Members, options: Options) -> Choices:
    rows, total = np.arange(len(members.category)), _Totals(members.category)
    stake = options.sales_to_come * members.worth
    scale = np.maximum(options.margin, members.margin.min())[:, None]
    rises, slope = rise(options.prices, scale), np.maximum(belief.terms[:, SLOPE], _LEAST_SLOPE)
    falls = slope[:, None] * rises + belief.terms[:, CURVATURE, None] * bent(rises, scale)
    demand = np.exp(-falls.clip(-5, 20))
    margins = (options.prices - 1 + options.margin[:, None]) / scale  # in list margins

    # A lost sale that a rival wins is worth the rival's margin, which depends on its price in turn.
    diverted = belief.terms[:, RIVALRY] * total(stake) / total(stake * slope)
    diverted, rivals_margin = diverted.clip(0, _MOST_WON_BACK), np.ones(len(rows))
    ruled_out = np.where(abs(rises) > FURTHEST, np.inf, 0)
    for _ in range(4):
        profits = demand * (margins - (diverted * rivals_margin)[:, None]) - ruled_out
        best = profits.argmax(axis=1)
        sold = stake * demand[rows, best]
        rivals_margin = total(sold * margins[rows, best]) / total(sold)

    (low, high), at = _pairs(rises, best, options), rows[:, None]
    told = (rises[at, high] - rises[at, low]) ** 2 / (2 / demand[at, low] + 2 / demand[at, high])
    ends = rises[:, [0, -1]].T * _PEAKEDNESS - (1 - slope + belief.terms[:, RIVALRY])
    gain, variance = _worth(told, belief, members, options, rises[rows, best], ends)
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


def _worth(
    told: Array, belief: Belief, members: Members, options: Options, best: Array, ends: Array
) -> tuple[Array, Array]:
    """What each test's information is worth for each sale, and the net slopes' variances.

    `best` is the best price's rise, and `ends` how far the net slope is from making either end of
    the list best.
    """
    category, follows, total = members.category, belief.follows, _Totals(members.category)
    stake = options.sales_to_come * members.worth
    shares = np.bincount(category, stake) / (stake.sum() + 1e-12)
    of_category = belief.of_categories(np.tile(NET, (len(shares), 1))).by_category[category]
    of_shop = belief.of_categories(np.outer(shares, NET)).of_sum
    variance = belief.own_variance + follows**2 * of_category

    # It narrows the estimate of the lift, in a shop with enough sales to prove one.
    exposed = stake * best
    in_doubt = exposed * belief.own_variance + follows * of_category * total(exposed * follows)
    provable = 1 / (1 + (_SALES_TO_PROVE / options.sales_to_come.sum()) ** 2)
    proof = _PROOF * provable * in_doubt**2 / stake.sum()

    # It betters its own price and the others', unless that is surely at one end of the list.
    stake = stake * np.diff(_normal_share(ends / np.sqrt(variance)), axis=0)[0]
    relatives = (total(stake * follows**2) - stake * follows**2) * (category > 0)
    strangers = stake.sum() - total(stake) * (category > 0)
    lesson = (
        stake * (variance + belief.own_hope - belief.own_variance) ** 2
        + relatives * (follows * of_category) ** 2
        + strangers * (follows * of_shop) ** 2
    ) / (2 * _PEAKEDNESS)

    in_turn = options.sales_in_turn
    heard = told * (belief.trust / (1 + total(in_turn * belief.trust) / _CATEGORY_SALES))[:, None]
    # What all learn in one turn, they need not learn twice.
    crowding = total(in_turn * follows) * of_category + in_turn * belief.own_variance
    return (proof + lesson)[:, None] * heard / (1 + crowding[:, None] * heard), variance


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
