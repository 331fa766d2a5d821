"""What the shop earned each day, beside what other prices would have."""

from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array
from pricer.demand.shop.draws import relative_demand
from pricer.engine import evidence as counts
from pricer.evaluate.overview.results import Results


class Timeline(NamedTuple):
    """By day. The others are (2, days): revenue, then margin, in minor units."""

    starts: Array
    earned: Array
    at_best: Array  # with each product at its best fixed price


def timeline(results: Results) -> Timeline:
    """A sale that says nothing of other prices, such as a promotion's, counts alike in both."""
    sales, chosen = results.sales, results.in_period & (results.sales["start"] > 0)
    first = int(sales["start"][chosen].min()) if chosen.any() else 0
    count = (int(sales["start"][chosen].max()) - first) // results.day + 1 if first else 0

    def by_day(starts: Array, revenue: Array, margin: Array) -> Array:
        days = (starts - first) // results.day
        inside = (days >= 0) & (days < count)
        return np.array(
            [np.bincount(days[inside], each[inside], count) for each in (revenue, margin)]
        )

    revenue, margin = sales["revenue"] * chosen, (sales["revenue"] - sales["cost"]) * chosen
    earned, edges = (
        by_day(sales["start"], revenue, margin),
        first + results.day * np.arange(count + 1),
    )
    at_best = earned.copy()
    for at in results.estimated_alone:
        at_best += _given_up_alone(results, at, edges)

    if (shop := results.appraisal.sales) is not None:
        places = {product.name: at for at, (product, _) in enumerate(results.members)}
        advised = [results.advice(places[product.name]) for product in shop.products]
        terms = np.array(
            [(a.best, a.list_price, a.elasticity) if a else (0, 1, 1) for a in advised]
        )
        rows = shop.rows[sold := (shop.rows["units"] > 0) & (terms[shop.product, 0] > 0)]
        best, listed, elasticity = terms[shop.product[sold]].T
        # The best price is for today's list price, and moves with it.
        prices = np.array([rows["price"], best * rows["list_price"] / listed])
        demand = relative_demand(prices / rows["list_price"], elasticity)
        units, paid = (
            rows["units"] * demand / demand[0],
            1 - rows["discount"] / rows["units"] / prices[0],
        )
        takings = units * prices * paid
        margins = (takings - units * rows["cost"]) * shop.listing.kept[shop.product[sold]]
        at_best += by_day(rows["start"], takings[1] - takings[0], margins[1] - margins[0])
    return Timeline(edges[:-1], earned, at_best)


def _given_up_alone(results: Results, place: int, edges: Array) -> Array:
    """Its shortfall from its best fixed price, put on the days when it offered worse ones."""
    (product, state), own = results.members[place], results.summary(place)
    if not (best := own.best_fixed_revenue):
        return np.zeros(1)
    kept, scale = (
        own.margin if isinstance(own.margin, float) else own.revenue,
        product.currency.scale,
    )
    gaps = np.array([best.estimate - own.revenue, (own.best_fixed_margin or best).estimate - kept])
    prices = [product.currency.minor(row.price) for row in own.prices]
    rewards = (np.array(prices) - product.cost) * [
        r.demand.estimate if r.demand else 0 for r in own.prices
    ]
    so_far, last = np.zeros(len(edges) + 1), int(results.sales["start"].max()) + results.day
    for each in state.family():
        if each.arms and (periods := counts.of_state(each, prices, 0, scale, last - 1).periods):
            missed = np.r_[0, (periods.offers[0] @ (1.0001 * rewards.max() - rewards)).cumsum()]
            so_far += np.r_[np.interp(edges, periods.edges + 0.5, missed), missed[-1]]
    given_up: Array = np.outer(gaps * scale, np.diff(so_far[:-1]) / max(so_far[-1], 1e-9))
    return given_up
