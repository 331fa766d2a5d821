"""The products that have a list price, as arrays. It lasts until the catalog is edited."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from operator import is_

import numpy as np

from pricer.catalog import Product
from pricer.demand.evidence import Array

_MOST_PRICES = 25  # of a long list, only so many are weighed


class Listing:
    """By category, largest first, after those with none. Money is in minor units."""

    def __init__(self, given: Sequence[Product]) -> None:
        sizes = Counter(product.category for product in given if product.category)
        self.categories = [None, *sorted(sizes, key=lambda name: (-sizes[name], name))]
        numbers = {name: number for number, name in enumerate(self.categories)}
        category = np.array([numbers[product.category] for product in given])
        self._given, self.order = given, category.argsort(kind="stable").tolist()
        self.category, self.products = category[self.order], [given[at] for at in self.order]
        self.list_price = np.array([each.list_price for each in self.products], np.float32)
        self.cost = np.array([each.cost for each in self.products], np.float32)
        self.kept = 1 - np.array([each.cut for each in self.products], np.float32)
        self.on_shelf = np.array([each.limits is not None for each in self.products])
        self.is_timed = np.array([not each.views for each in self.products])
        self.turns = np.array([each.turn for each in self.products])

    def is_of(self, products: Sequence[Product]) -> bool:
        return len(products) == len(self._given) and all(map(is_, products, self._given))

    @cached_property
    def ladders(self) -> Array:
        """A short one repeats its top price."""
        lists = [p.prices if len(p.prices) <= _MOST_PRICES else _thinned(p) for p in self.products]
        longest = max(map(len, lists))
        padded = (each + each[-1:] * (longest - len(each)) for each in lists)
        return np.fromiter(padded, (float, (longest,)), len(lists))

    @cached_property
    def reach(self) -> Array:
        """The largest step from each price."""
        steps = np.full((2, len(self.products), 1), np.inf)
        for row, product in enumerate(self.products):
            if limits := product.limits:
                steps[:, row, 0] = limits.max_step * product.currency.scale, limits.max_step_share
        reach: Array = np.minimum(steps[0], steps[1] * self.ladders) + 1e-6
        return reach


def _thinned(product: Product) -> tuple[int, ...]:
    """Closest near the list price, as the model says least about what is far from it."""
    prices, at = product.prices, product.prices.index(product.fallback)
    steps = np.linspace(0, 1, _MOST_PRICES // 2 + 1) ** 1.5
    kept = np.r_[at - steps * at, at + steps * (len(prices) - 1 - at)].round().astype(int)
    return tuple(prices[index] for index in np.unique(kept))
