"""What the shop and each category have earned over their list prices."""

from collections.abc import Sequence

import numpy as np

from pricer.catalog import Product
from pricer.demand.evidence import Array
from pricer.demand.lift import LEAST_SALES, always_valid
from pricer.demand.posterior import posterior
from pricer.demand.shifts import present
from pricer.demand.shocks import ordinary
from pricer.demand.shop.curve import FURTHEST, bent
from pricer.demand.shop.gain import at_list
from pricer.demand.shop.holdout import switchback
from pricer.engine import daily
from pricer.engine import evidence as counts
from pricer.engine.forecast import forecast
from pricer.engine.shop_sales import ShopSales
from pricer.engine.state import ProductState
from pricer.engine.summary import Gain, Gains, Interval

_LIKELY_LIFT = 0.08  # a measured interval is tightest for lifts of about this size
_ENDS = np.array([0, -1.96, 1.96])


def gains(shop: ShopSales) -> Gains:
    rows, category = shop.rows, shop.members.category
    earned = shop.by_product(rows["units"] * (rows["price"] - rows["cost"]).astype(float))
    would, variances, variance = _at_list_prices(shop)
    measured = _Holdouts(shop)

    def gain(products: Array, variance: float) -> Gain:
        ours, theirs = earned[products].sum(), would[products].sum()
        spread = np.sqrt(variance) / theirs if theirs > 0 else 0
        ratios = (ours / theirs if theirs > 0 else 1) * np.exp(_ENDS * min(spread, 2))
        found = Gain(*_intervals(ours, ratios, shop.products[0]))
        ours, theirs, variance = measured.of(products)
        if ours > 0 and theirs > 0:
            lifts = always_valid(np.log(ours / theirs), variance / ours / theirs, _LIKELY_LIFT)
            found.measured_lift, found.measured_extra_margin = _intervals(
                ours, 1 + lifts, shop.products[0]
            )
        return found

    edges = category.searchsorted(np.arange(len(shop.listing.categories) + 1))
    by_name = {
        name: gain(np.arange(edges[number], edges[number + 1]), variances[number])
        for number, name in enumerate(shop.listing.categories)
        if name
    }
    return Gains(gain(np.arange(len(category)), variance), by_name)


def _intervals(earned: float, ratios: Array, product: Product) -> tuple[Interval, Interval]:
    extra = earned * (1 - 1 / np.maximum(ratios, 1e-9)) / product.currency.scale
    return (
        Interval(*((ratios - 1).round(5) + 0).tolist()),
        Interval(*(extra.round(product.currency.decimals) + 0).tolist()),
    )


def _at_list_prices(shop: ShopSales) -> tuple[Array, Array, float]:
    """Each product's margin, then the variance for each category and for the shop."""
    rows, seen = shop.rows, shop.rows["views"] > 0
    rises = [shop.rises(column) for column in ("price", "list_price")]
    ours, theirs = (each.clip(-FURTHEST, FURTHEST) for each in rises)
    margin, own = shop.members.margin[shop.product], _share_of_own_curve(shop, rises[0])
    margins = rows["units"] * (rows["list_price"] - rows["cost"]).astype(float)
    would, (variances, variance) = at_list(
        shop.belief,
        shop.days(ours - theirs, seen),
        (bent(ours, margin) - bent(theirs, margin))[seen],
        (margins * (1 - own[shop.product]))[seen],
    )
    edges = shop.product.searchsorted(np.arange(len(own) + 1))
    for at in np.flatnonzero(own).tolist():
        days = rows[edges[at] : edges[at + 1]]
        draws = own[at] * _by_its_own_curve(shop.products[at], shop.states[at], days)
        doubt = draws.var() + (own[at] < 1) * (np.median(draws) - would[at]) ** 2
        would[at], variance = would[at] + np.median(draws), variance + doubt
        variances[shop.members.category[at]] += doubt
    return would, variances, variance


def _share_of_own_curve(shop: ShopSales, rises: Array) -> Array:
    """The shop's curve knows no cliffs. A product's own takes a shelf's daily swings for price."""
    sales = forecast(shop, shop.end)
    busy = np.where(shop.listing.on_shelf, 0.5, 1) * (sales.is_busy if sales else 0)
    is_far = shop.by_product((shop.rows["views"] > 0) & (abs(rises) > FURTHEST)) > 0
    share: Array = np.where(is_far, 1, busy) * (shop.by_product(shop.rows["units"]) > 0)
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

    listed = weighted("list_price", rows["views"] * (rows["list_price"] - rows["cost"]))
    draws: Array = rows["units"].sum() * listed / (weighted("price", rows["views"]) + 1e-9)
    return draws


class _Holdouts:
    """Held-out buyers and held-out turns, pooled over products."""

    def __init__(self, shop: ShopSales) -> None:
        self._buyers = np.fromiter(map(_held_out_buyers, shop.states), (float, 5))
        chance = abs(shop.rows["holdout"])
        drawn = (chance > 0) & (chance < 1) & (shop.rows["start"] != daily.LONG_AGO)
        rows, product = shop.rows[drawn], shop.product[drawn]
        category, turn = shop.members.category[product], shop.listing.turns[product]
        began = rows["start"] // turn * turn
        _, turns = np.unique(began, return_inverse=True)
        keys = np.c_[np.where(category > 0, -category, product), turn, chance[drawn]]
        _, firsts, groups = np.unique(keys, True, True, axis=0)
        groups = groups.ravel()  # NumPy 2.0.0 gives a column
        self._first_product = product[firsts]
        self._cells = np.zeros((3, turns.max(initial=-1) + 1, len(firsts)))
        np.add.at(self._cells[0], (turns, groups), rows["units"] * (rows["price"] - rows["cost"]))
        self._cells[1:, turns, groups] = chance[drawn], rows["holdout"] < 0

    def of(self, products: Array) -> Array:
        """As `switchback` gives them. The products are a range."""
        chosen = (self._first_product >= products[0]) & (self._first_product <= products[-1])
        earned, chance, held_out = self._cells[:, :-1, chosen]  # the last turn is not over
        buyers = self._buyers[products].sum(axis=0)
        by_buyer: Array = buyers[:3] * (buyers[3:].min() >= LEAST_SALES)
        return by_buyer + switchback(earned, chance, held_out > 0)


def _held_out_buyers(state: ProductState) -> Sequence[float]:
    """As `switchback` gives them, then each group's sales."""
    if not (experiment := state.experiment):
        return (0,) * 5
    priced, held_out, times = experiment.priced, experiment.held_out, 1 / experiment.share - 1
    variance = priced.squares + times**2 * held_out.squares
    return priced.reward, times * held_out.reward, variance, priced.sales, held_out.sales
