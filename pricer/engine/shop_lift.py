"""What the shop and each category have earned over their list prices."""

from collections.abc import Sequence

import numpy as np

from pricer.catalog import Product
from pricer.demand.evidence import Array
from pricer.demand.lift import LEAST_SALES, always_valid
from pricer.demand.shop.holdout import switchback
from pricer.engine.at_list import margins_at
from pricer.engine.shop_sales import ShopSales
from pricer.engine.state import ProductState
from pricer.engine.summary import Gain, Gains, Interval

_LIKELY_LIFT = 0.08  # a measured interval is tightest for lifts of about this size
_SHAPE_DOUBT = 0.1  # a share of the lift, since no real curve has the model's shape
_ENDS = np.array([0, -1.96, 1.96])


def gains(shop: ShopSales, figures: Array, with_holdout: bool = True) -> Gains:
    """`figures` are as `at_list.between` gives them."""
    category, measured = shop.members.category, _Holdouts(shop)
    earned, would, category_doubt, shop_doubt = figures

    def gain(products: Array, doubts: Array) -> Gain:
        ours, theirs = earned[products].sum(), would[products].sum()
        ratio, doubt = (ours / theirs, doubts[products].sum() / theirs) if theirs > 0 else (1, 0)
        spread = np.hypot(doubt, _SHAPE_DOUBT * (ratio - 1) / max(ratio, 1))
        ratios = ratio * np.exp(_ENDS * min(spread, 2))
        found = Gain(*_intervals(ours, ratios, shop.products[0]))
        ours, theirs, variance = measured.of(products)
        if ours > 0 and theirs > 0 and with_holdout:
            lifts = always_valid(np.log(ours / theirs), variance / ours / theirs, _LIKELY_LIFT)
            found.measured_lift, found.measured_extra_margin = _intervals(
                ours, 1 + lifts, shop.products[0]
            )
        return found

    edges = category.searchsorted(np.arange(len(shop.listing.categories) + 1))
    by_name = {
        name: gain(np.arange(edges[number], edges[number + 1]), category_doubt)
        for number, name in enumerate(shop.listing.categories)
        if name
    }
    return Gains(gain(np.arange(len(category)), shop_doubt), by_name)


def _intervals(earned: float, ratios: Array, product: Product) -> tuple[Interval, Interval]:
    extra = earned * (1 - 1 / np.maximum(ratios, 1e-9)) / product.currency.scale
    return (
        Interval(*((ratios - 1).round(5) + 0).tolist()),
        Interval(*(extra.round(product.currency.decimals) + 0).tolist()),
    )


class _Holdouts:
    """Held-out buyers and held-out turns, pooled over products."""

    def __init__(self, shop: ShopSales) -> None:
        self._buyers = np.fromiter(map(_held_out_buyers, shop.states), (float, 5))
        chance = abs(shop.rows["holdout"])
        drawn = (chance > 0) & (chance < 1)
        rows, product = shop.rows[drawn], shop.product[drawn]
        category, turn = shop.members.category[product], shop.listing.turns[product]
        began = rows["start"] // turn * turn
        _, turns = np.unique(began, return_inverse=True)
        keys = np.c_[np.where(category > 0, -category, product), turn, chance[drawn]]
        _, firsts, groups = np.unique(keys, True, True, axis=0)
        groups = groups.ravel()  # NumPy 2.0.0 gives a column
        self._first_product = product[firsts]
        self._cells = np.zeros((3, turns.max(initial=-1) + 1, len(firsts)))
        earned = margins_at("price", rows) * shop.listing.kept[product]
        np.add.at(self._cells[0], (turns, groups), earned)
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
