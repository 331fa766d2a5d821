"""Each product's best price under the shop's model, and the two prices that would test it.

A category's products test in step, all low and then all high. That shows the net slope, which is
what the best prices depend on, and it moves no sales between them.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array
from pricer.demand.shop.curve import CURVATURE, FURTHEST, LEAST_SLOPE, RIVALRY, SLOPE, bent, rise
from pricer.demand.shop.days import Members
from pricer.demand.shop.tree import Belief
from pricer.policies.worth import Worth

_GAPS = np.array([0, 0.2, 0.33, 0.5])  # as rises, to either side of the best; at least one price
_MOST_WON_BACK = 0.85
# The share of a turn's margin that tests may cost: always, at first, and in a mispriced shop.
_BUDGET, _FIRST_BUDGET, _MORE_BUDGET, _FIRST_DAYS = 0.003, 0.03, 0.3, 6
_LOG_WEIGHTS = np.linspace(0, 8, 1024)


class Options(NamedTuple):
    """A row for each product."""

    prices: Array  # over the list price, ascending; a short ladder repeats its top price
    reach: Array  # the largest step from each, likewise
    margin: Array  # today's list margin, as a share of the list price
    sales_to_come: Array
    sales_in_turn: Array  # expected before its price can change again
    on_shelf: Array
    age: float  # the shop's, in days


class Choices(NamedTuple):
    """Indices into the prices."""

    best: Array
    low: Array
    high: Array
    net_slope: Array
    doubt: Array  # its standard deviation
    won_back: Array  # from rivals, for each sale lost, as a share of the list price


def choose(belief: Belief, members: Members, options: Options) -> Choices:
    rows, total = np.arange(len(members.category)), members.total
    stake = options.sales_to_come * members.worth
    scale = np.maximum(options.margin, members.margin.min())[:, None]
    rises, slope = rise(options.prices, scale), np.maximum(belief.terms[:, SLOPE], LEAST_SLOPE)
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
    worth = Worth(belief, members, options.sales_to_come)
    gain = worth.of_tests(told, options.sales_in_turn, options.on_shelf, rises[:, [0, -1]].T)
    loss = profits[rows, best][:, None] - (profits[at, low] + profits[at, high]) / 2
    loss *= ((1 - diverted) * members.worth)[:, None]
    budget = _BUDGET + _FIRST_BUDGET / (1 + (options.age / _FIRST_DAYS) ** 2)
    budget += _MORE_BUDGET * (1 - belief.well_priced) ** 4
    chosen = _within(budget * stake.sum(), gain, loss, options.sales_to_come)
    return Choices(
        best,
        low[rows, chosen],
        high[rows, chosen],
        slope * (1 - diverted),
        np.sqrt(worth.variance),
        diverted * rivals_margin * scale[:, 0],
    )


def _within(budget: float, gain: Array, loss: Array, sales: Array) -> Array:
    """Each product's test. Losses count for more until they fit, so the cheapest lessons stay."""

    def tests(log_weight: float) -> Array:
        chosen: Array = (gain - np.exp(log_weight) * loss).argmax(axis=1)
        return chosen

    def fits(log_weight: float) -> bool:
        return bool(sales @ loss[np.arange(len(loss)), tests(log_weight)] <= budget)

    first = 0 if fits(0) else bisect_left(_LOG_WEIGHTS, True, hi=len(_LOG_WEIGHTS) - 1, key=fits)
    chosen = tests(_LOG_WEIGHTS[first])
    # Where even the smallest test is too dear, it is still better than never learning.
    return chosen if chosen.any() or not first else tests(_LOG_WEIGHTS[first - 1])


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
