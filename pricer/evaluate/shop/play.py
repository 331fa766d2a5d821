"""Plays a shop day by day, and sets what it earned against its list prices."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from pricer.catalog import Catalog, Product, parse_catalog
from pricer.demand.evidence import Array
from pricer.errors import InputError
from pricer.evaluate.shop.buyers import Buyers, Trade

_VISITS = 4  # a day's buyers are quoted in so many batches
_START = 20_000  # days after 1970


class Seller(Protocol):
    """The part of `Shop` that is played."""

    def prices(self, *, ts: int) -> Mapping[str, float | None]: ...
    def observe(
        self, products: Array, prices: Array, *, sales: Array, views: Array | None, ts: int
    ) -> None: ...
    def quote_many(self, products: Array, *, ts: int) -> tuple[Array, Array, Array]: ...
    def record_many(self, ids: Array, bought: Array, *, ts: int) -> None: ...


class Earned(NamedTuple):
    """Expected margin, so it is free of the buyers' luck."""

    ours: float
    at_list: float
    at_best: float  # the best fixed prices, were demand known


def made_up_catalog(products: int, seed: int = 0, **defaults: Any) -> Catalog:
    """Each has nine prices within a fifth of its list price. One price for all, changed daily."""
    rng = np.random.default_rng([seed, 3])
    sizes = rng.dirichlet(np.full(max(round(products**0.5 / 2), 1), 2))
    listed = np.round(rng.lognormal(3.5, 0.6, products)) + 4
    settings = {
        f"product {number}": {
            "prices": [round(price * (1 + step / 20), 2) for step in range(-4, 5)],
            "list_price": price,
            "cost": round(price * rng.uniform(0.35, 0.75), 2),
            "category": f"category {rng.choice(len(sizes), p=sizes) + 1}",
        }
        for number, price in enumerate(listed.tolist(), 1)
    }
    return parse_catalog({"defaults": {"min_interval": "1d"} | defaults, "products": settings})


class Play:
    """Products with a shelf price are reported once a day. The rest get a quote for each view."""

    def __init__(self, catalog: Catalog, shop: Seller, trade: Trade, seed: int) -> None:
        products = [product for product in catalog.products.values() if product.list_price]
        if not products:
            raise InputError("No product has a `list_price`, so there is nothing to compare with.")
        self.shop, self.names = shop, np.array([product.name for product in products])
        self.counts_views, self.day = True, 0
        self._length, self._luck = products[0].day, np.random.default_rng([seed, 9])
        self.on_shelf = np.array([product.limits is not None for product in products])
        scale, longest = catalog.currency.scale, max(len(each.prices) for each in products)
        self._ladders = np.array([np.resize(each.prices, longest) for each in products]) / scale
        listed, cost = np.array([(each.list_price, each.cost) for each in products]).T / scale
        self._kept = 1 - np.array([each.cut for each in products])  # after tax and fees
        self.buyers = buyers = Buyers(listed, cost, _categories(products), trade, seed)
        best = buyers.best(self._ladders)[:, None]
        self._best_margin = buyers.demand(best, np.ones_like(best))[:, 0] * (best[:, 0] - cost)

    @property
    def now(self) -> int:
        return (_START + self.day) * self._length

    def run(self, days: int, on_day: Callable[[], object] = lambda: None) -> Earned:
        earned = np.zeros(3)
        for _ in range(days):
            earned += self.serve(*self.buyers.next_day())
            on_day()
        return Earned(*earned.tolist())

    def serve(self, views: Array, conversion: Array) -> Earned:
        """One day. `conversion` is at the list price."""
        buyers, rows, on_shelf = self.buyers, np.arange(len(views)), self.on_shelf
        shown = self.shop.prices(ts=self.now) if on_shelf.any() else {}
        shelf = np.array([shown.get(name) for name in self.names.tolist()], float)
        is_shown, plain = on_shelf & ~np.isnan(shelf), views * conversion
        shelf = np.where(is_shown, shelf, buyers.listed)
        picks = abs(self._ladders - shelf[:, None]).argmin(axis=1)
        shares = np.eye(self._ladders.shape[1])[picks]
        margin = self._quote(views * ~on_shelf, conversion, shares)

        expected = plain * buyers.demand(self._ladders, shares)[rows, picks]
        expected = (expected + buyers.returning(shelf, plain)) * is_shown
        sales = self._luck.poisson(expected)
        told = is_shown & (views + sales > 0)
        if told.any():
            seen = views[told] if self.counts_views else None
            end = self.now + self._length - 1
            self.shop.observe(self.names[told], shelf[told], sales=sales[told], views=seen, ts=end)
        self.day += 1
        margin += (expected * self._kept) @ (shelf - buyers.cost)
        plain *= self._kept
        return Earned(margin, plain @ (buyers.listed - buyers.cost), plain @ self._best_margin)

    def _quote(self, views: Array, conversion: Array, shares: Array) -> float:
        """Also fills in the quoted products' shares of each price."""
        margin, everyone = 0.0, self._luck.permutation(np.arange(len(views)).repeat(views))
        for part, rows in enumerate(np.array_split(everyone, _VISITS) if len(everyone) else ()):
            ts = self.now + part * self._length // _VISITS
            ids, prices, _ = self.shop.quote_many(self.names[rows], ts=ts)
            ids, rows, prices = (each[~np.isnan(prices)] for each in (ids, rows, prices))
            picks = abs(self._ladders[rows] - prices[:, None]).argmin(axis=1)
            np.add.at(shares, (rows, picks), 1e6)  # they outweigh the price that it starts with
            demand = self.buyers.demand(self._ladders, shares / shares.sum(axis=1, keepdims=True))
            chances = np.minimum(conversion[rows] * demand[rows, picks], 1)
            self.shop.record_many(ids, self._luck.random(len(ids)) < chances, ts=ts)
            margin += (chances * self._kept[rows]) @ (prices - self.buyers.cost[rows])
        shares /= shares.sum(axis=1, keepdims=True)
        return margin


def _categories(products: Sequence[Product]) -> Array:
    """A product with none is alone in one."""
    names = [f"in {each.category}" if each.category else f"just {each.name}" for each in products]
    return np.unique(names, return_inverse=True)[1]
