"""What each product earned, beside what its list price would have.

Demand changes, so old days cannot be judged by today's curve. Their figures are banked.
"""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import astuple

from pricer.catalog import Product
from pricer.demand.evidence import Array
from pricer.demand.posterior import posterior
from pricer.demand.shifts import present
from pricer.demand.shocks import ordinary
from pricer.demand.shop.comparisons import FRESH_DAYS
from pricer.demand.shop.curve import FURTHEST, bent
from pricer.demand.shop.gain import at_list
from pricer.engine import evidence as counts
from pricer.engine.forecast import forecast
from pricer.engine.shop_sales import ShopSales
from pricer.engine.state import NEVER, Banked, ProductState

_BANKED_TOGETHER = 30  # days


def between(shop: ShopSales, since: int = 0, until: int = NEVER) -> Array:
    """The last four fields of `Banked`, each by product. Banked days cannot be taken apart."""
    if not since and until >= max(state.banked.until for state in shop.states):
        return _up_to(shop, until, shop.end)
    return _of_days(shop, (shop.rows["start"] >= since) & (shop.rows["start"] < until), shop.end)


def bank(shop: ShopSales) -> Iterator[Banked]:
    """For each product in turn, or none if no days are due."""
    step, start = _BANKED_TOGETHER * shop.day, shop.rows["start"]
    until = (shop.end - FRESH_DAYS * shop.day) // step * step
    if until <= start.min(initial=until) or not (_unbanked(shop) & (start < until)).any():
        return iter(())
    untils = [max(state.banked.until, until) for state in shop.states]
    return map(Banked, untils, *_up_to(shop, until, until + step).tolist())


def margins_at(column: str, rows: Array) -> Array:
    """Of the units sold, had that been their price. Coupons are taken to be a share of it."""
    paid_for = rows["units"] - rows["discount"].astype(float) / rows["price"]
    margins: Array = paid_for * rows[column] - rows["units"] * rows["cost"].astype(float)
    return margins


def _unbanked(shop: ShopSales) -> Array:
    untils = np.array([state.banked.until for state in shop.states])
    unbanked: Array = shop.rows["start"] >= untils[shop.product]
    return unbanked


def _up_to(shop: ShopSales, moment: int, known_at: int) -> Array:
    banked = np.fromiter((astuple(state.banked) for state in shop.states), (float, 5))
    recent = _of_days(shop, _unbanked(shop) & (shop.rows["start"] < moment), known_at)
    whole: Array = banked.T[1:] + recent
    return whole


def _of_days(shop: ShopSales, chosen: Array, known_at: int) -> Array:
    members, (would, variances, variance) = shop.members, _at_list_prices(shop, chosen, known_at)
    weight = abs(would) + 1e-9
    return np.array(
        [
            shop.by_product(margins_at("price", shop.rows) * chosen) * shop.listing.kept,
            would,
            np.sqrt(variances.clip(0))[members.category] * weight / members.total(weight),
            np.sqrt(max(variance, 0)) * weight / weight.sum(),
        ]
    )


def _at_list_prices(shop: ShopSales, chosen: Array, known_at: int) -> tuple[Array, Array, float]:
    """Each product's margin, then the variance for each category and for the shop."""
    rows, seen = shop.rows, chosen & (shop.rows["views"] > 0)
    rises = [shop.rises(column) for column in ("price", "list_price")]
    ours, theirs = (each.clip(-FURTHEST, FURTHEST) for each in rises)
    margin, own = shop.members.margin[shop.product], _share_of_own_curve(shop, rises[0], seen)
    kept = shop.listing.kept
    would, (variances, variance) = at_list(
        shop.belief_at(known_at),
        shop.days(ours - theirs, seen),
        (bent(ours, margin) - bent(theirs, margin))[seen],
        (margins_at("list_price", rows) * (kept * (1 - own))[shop.product])[seen],
    )
    edges = shop.product.searchsorted(np.arange(len(own) + 1))
    for at in np.flatnonzero(own).tolist():
        days = rows[its := slice(edges[at], edges[at + 1])][seen[its]]
        draws = kept[at] * own[at] * _by_its_own_curve(shop.products[at], shop.states[at], days)
        doubt = draws.var() + (own[at] < 1) * (np.median(draws) - would[at]) ** 2
        would[at], variance = would[at] + np.median(draws), variance + doubt
        variances[shop.members.category[at]] += doubt
    return would, variances, variance


def _share_of_own_curve(shop: ShopSales, rises: Array, seen: Array) -> Array:
    """The shop's curve knows no cliffs. A product's own takes a shelf's daily swings for price."""
    sales, views = forecast(shop, shop.end), shop.rows["views"] * seen
    busy = np.where(shop.listing.on_shelf, 0.5, 1) * (sales.is_busy if sales else 0)
    is_far = shop.by_product(views * (abs(rises) > FURTHEST)) > 0.05 * shop.by_product(views)
    share: Array = np.where(is_far, 1, busy) * (shop.by_product(shop.rows["units"] * seen) > 0)
    return share


def _by_its_own_curve(product: Product, state: ProductState, rows: Array) -> Array:
    """Draws of its margin at the list price."""
    prices = sorted({*state.arms, *product.prices})
    cost, now = min(int(rows["cost"][-1]), prices[-1] - 1), int(rows["start"][-1]) + product.day
    counted = counts.of_state(state, prices, cost, product.currency.scale, now)
    evidence = present(ordinary(counted).evidence).evidence
    rng = np.random.default_rng(0)  # the same counts always give the same figures
    demand = posterior(evidence, rng).draw(rng)[0] + 1e-9

    def weighted(column: str, weights: Array) -> Array:
        places = np.searchsorted(prices, rows[column] * (1 - 1e-6)).clip(max=len(prices) - 1)
        total: Array = demand @ np.bincount(places, weights, len(prices))
        return total

    paid = 1 - rows["discount"].sum() / (rows["units"] @ rows["price"])
    listed = weighted("list_price", rows["views"] * (paid * rows["list_price"] - rows["cost"]))
    draws: Array = rows["units"].sum() * listed / (weighted("price", rows["views"]) + 1e-9)
    return draws
