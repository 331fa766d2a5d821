"""The price that a worker would most likely give, for when none answers."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import NamedTuple

from pricer.catalog import Catalog, Product
from pricer.engine.keys import holdout_place
from pricer.events import Arrival, NextPrice, Quote, Reason
from pricer.policies.shelf import nearest

_MOST_STANDING = 200_000


class Guess(NamedTuple):
    price: int | None
    reason: Reason = "fallback"
    is_kept: bool = False  # the buyer should go on getting it


class Fallbacks:
    def __init__(self, published: Mapping[str, NextPrice | None]) -> None:
        self._published = published
        # By a hash of the product and the buyer: a price, and until when it stands.
        self._standing: OrderedDict[int, tuple[float, int]] = OrderedDict()

    def remember(self, product: Product, buyer: str, quote: Quote) -> None:
        key = hash((product.name, buyer))
        price, until = self._standing.pop(key, (None, 0))
        if quote.price and product.sticky:
            is_same = price == quote.price and quote.ts < until
            until = max(until, quote.expires) if is_same else quote.ts + product.sticky
            self._standing[key] = quote.price, until
            if len(self._standing) > _MOST_STANDING:
                self._standing.popitem(last=False)

    def guess(self, catalog: Catalog, arrival: Arrival, now: int) -> Guess:
        """By the worker's order of precedence, as far as this process knows."""
        product, news = catalog.products[arrival.product], self._published.get(arrival.product)
        reason, minor = news.reason if news else "policy", product.currency.minor
        if reason == "sold_out" or (news is None and product.stock == 0):
            return Guess(None, "sold_out")
        usual = news and (news.segments.get(arrival.segment or "") or news.usual_price())
        wanted = minor(usual) if usual else product.fallback
        limits = arrival.min_price, arrival.max_price
        if reason == "promotion" and product.within(*limits, (wanted,)):
            return Guess(wanted)
        if not (allowed := product.within(*limits)):
            return Guess(None)
        if reason != "policy" or product.limits or not arrival.buyer:
            return Guess(nearest(wanted, allowed))
        price, until = self._standing.get(hash((product.name, arrival.buyer)), (0, 0))
        if now < until and minor(price) in allowed:
            wanted = minor(price)
        elif holdout_place(arrival.buyer, catalog.seed) < product.holdout:
            return Guess(nearest(product.fallback, allowed))
        return Guess(nearest(wanted, allowed), is_kept=True)
