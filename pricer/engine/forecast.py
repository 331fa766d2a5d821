"""How many sales each of a shop's products has to come, which is what a lesson is worth."""

from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array
from pricer.engine.shop_sales import ShopSales

_LIFE = 70  # days for which a lesson is expected to pay, or a third of the shop's age if more
# An hour's rush is no promise: sales to come are at most so many times those so far, or so many.
_MOST_GROWTH, _ALWAYS_BELIEVED = 40, 20_000
_BUSY = 6000  # sales to come, times the square of the list's span in list margins
_BUSY_ON_SHELF = 15_000  # more, as it can only compare one day with another


class Forecast(NamedTuple):
    to_come: Array
    in_turn: Array  # before its price can change again
    is_busy: Array  # enough to learn its own curve
    began: int  # when the shop did
    age: float  # in days, since then or since it was reset


def forecast(shop: ShopSales, now: int) -> Forecast | None:
    """None until something has sold."""
    sold = shop.by_product(shop.rows["sales"] * shop.current)
    if not sold.any():
        return None
    began = np.array([now if state.began is None else state.began for state in shop.states])
    since = np.maximum(began, shop.learns_from).clip(shop.rows["start"][shop.current].min())
    ages, age = (now - since).clip(0) / shop.day, max(now - since.min(), 1) / shop.day
    # A product is taken to sell like the rest until it has had time to sell half a unit.
    usual = sold.sum() / max(ages.sum(), age)
    rate = (sold + 0.5) / (ages + 0.5 / usual)
    to_come = rate * max(_LIFE, age / 3)
    to_come *= min(max(_MOST_GROWTH * sold.sum(), _ALWAYS_BELIEVED) / to_come.sum(), 1)

    turns = shop.listing.turns / shop.day
    in_turn = np.minimum(rate * turns, sold + 0.5 + turns * usual * (age >= 0.5))
    span = np.log(shop.listing.ladders[:, -1] / shop.listing.ladders[:, 0]) / shop.members.margin
    is_busy = (
        to_come * np.minimum(span, 3) ** 2 >= np.where(shop.listing.on_shelf, _BUSY_ON_SHELF, _BUSY)
    ) & (sold >= 0.01 * len(sold) ** 0.5)
    return Forecast(to_come, in_turn, is_busy, int(began.min()), age)
