"""Turns the shop's model into advice for each product, and says when that is due again."""

from collections.abc import Iterator

import numpy as np

from pricer.engine.at_list import bank
from pricer.engine.forecast import forecast
from pricer.engine.shop_sales import ShopSales
from pricer.engine.snapshot import Refit
from pricer.engine.state import NEVER, Advice, ProductState
from pricer.policies.switching import Options, choose


def refit(shop: ShopSales, due: Refit, now: int) -> None:
    """Again on the next day, or once the sales have grown by a fifth."""
    for state, banked in zip(shop.states, bank(shop), strict=False):
        state.banked = banked
    due.at, due.sales_left = now - now % shop.day + shop.day, NEVER
    if any(product.can_follow_shop for product in shop.products):
        due.sales_left = 1 + int(shop.rows["sales"].sum()) // 5
        for state, advice in zip(shop.states, advise(shop, now), strict=False):
            take(state, advice)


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
        return iter(())
    ladders, list_price = shop.listing.ladders, shop.listing.list_price
    prices, reach = ladders / list_price[:, None], shop.listing.reach / list_price[:, None]
    margin = 1 - shop.cost / list_price
    # A shop whose prices change weekly has had fewer chances to test.
    age = sales.age * 2 / (1 + np.median(shop.listing.turns) / shop.day)
    options = Options(
        prices, reach, margin, sales.to_come, sales.in_turn, shop.listing.on_shelf, age
    )
    chosen = choose(shop.belief, shop.members, options)

    rows, category = np.arange(len(ladders)), shop.members.category
    # Neighbours in this order test on opposite days, so the shop as a whole keeps its level.
    place = np.where(category > 0, category - 1, category.max() + rows)
    columns = (
        *(ladders[rows, index].astype(int) for index in chosen[:3]),
        (chosen.net_slope / shop.members.margin).round(3),
        (chosen.doubt / shop.members.margin).round(3),
        (chosen.won_back * list_price).round().astype(int),
        sales.is_busy,
        place,
    )
    origin = np.full(len(rows), sales.began // shop.day * shop.day)
    listed = [product.list_price for product in shop.products]
    return map(Advice, listed, *(each.tolist() for each in (origin, *columns)))
