"""Turns the shop's model into advice for each product, and says when that is due again."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from pricer.catalog import Product
from pricer.demand.evidence import Array
from pricer.engine.forecast import forecast
from pricer.engine.priors import Relatives
from pricer.engine.shop_sales import ShopSales
from pricer.engine.snapshot import Refit
from pricer.engine.state import NEVER, Advice, ProductState
from pricer.policies.switching import Options, choose

_MOST_PRICES = 25  # of a long list, only so many are weighed


def refit(relatives: Relatives, due: Refit, now: int) -> None:
    """Again on the next day, or once the sales have grown by a fifth."""
    if not any(product.can_follow_shop for product, _ in relatives):
        due.at = due.sales_left = NEVER
        return
    shop = ShopSales(relatives)
    for state, advice in zip(shop.states, advise(shop, now), strict=False):
        take(state, advice)
    due.at, due.sales_left = now - now % shop.day + shop.day, 1 + int(shop.rows["sales"].sum()) // 5


def take(state: ProductState, advice: Advice) -> bool:
    """True if it calls for a new plan."""
    old, state.advice = state.advice, advice
    if state.plan and not (old and old.leads_to(advice)):
        state.plan.until_offered = 0
        return True
    return False


def advise(shop: ShopSales, now: int) -> Iterator[Advice]:
    """For each product in turn. None until something has sold."""
    if (sales := forecast(shop, now)) is None:
        return
    ladders, margin = _ladders(shop.products), 1 - shop.cost / shop.list_price
    prices = ladders / shop.list_price[:, None]
    reach = _reach(shop.products, ladders) / shop.list_price[:, None]
    options = Options(prices, reach, margin, sales.to_come, sales.in_turn)
    chosen = choose(shop.belief, shop.members, options)

    rows, category = np.arange(len(ladders)), shop.members.category
    # Neighbours in this order test on opposite days, so the shop as a whole keeps its level.
    place = np.where(category > 0, category - 1, category.max() + rows)
    columns = (
        *(ladders[rows, index].astype(int) for index in chosen[:3]),
        (chosen.net_slope / shop.members.margin).round(3),
        (chosen.doubt / shop.members.margin).round(3),
        (chosen.won_back * shop.list_price).round().astype(int),
        sales.is_busy,
        place,
    )
    origin = sales.began // shop.day * shop.day
    for product, *figures in zip(shop.products, *(each.tolist() for each in columns), strict=True):
        yield Advice(product.list_price or 0, origin, *figures)


def _ladders(products: tuple[Product, ...]) -> Array:
    lists = [
        each.prices if len(each.prices) <= _MOST_PRICES else _thinned(each) for each in products
    ]
    longest = max(map(len, lists))
    return np.array([each + each[-1:] * (longest - len(each)) for each in lists], float)


def _thinned(product: Product) -> tuple[int, ...]:
    """Closest near the list price, as the model says least about what is far from it."""
    prices, at = product.prices, product.prices.index(product.list_price)
    steps = np.linspace(0, 1, _MOST_PRICES // 2 + 1) ** 1.5
    kept = np.r_[at - steps * at, at + steps * (len(prices) - 1 - at)].round().astype(int)
    return tuple(prices[index] for index in np.unique(kept))


def _reach(products: tuple[Product, ...], ladders: Array) -> Array:
    steps = np.full((2, len(products), 1), np.inf)
    for row, product in zip(count(), products):
        if limits := product.limits:
            steps[:, row, 0] = limits.max_step * product.currency.scale, limits.max_step_share
    reach: Array = np.minimum(steps[0], steps[1] * ladders) + 1e-6
    return reach
