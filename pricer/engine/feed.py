"""Every product's price, for a storefront to take up."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from pricer.catalog import Catalog, Product
from pricer.catalog.model import Earlier
from pricer.engine.state import ProductState
from pricer.events import NextPrice
from pricer.money import Currency
from pricer.policies.shelf import nearest
from pricer.times import rfc3339

_FORMULA = ("=", "+", "-", "@", "\t", "\r")


class Shelf(NamedTuple):
    price: int | None
    reason: str
    changed_at: int

    @classmethod
    def in_state(cls, state: ProductState | None) -> "Shelf | None":
        if state and state.shelf_reason:
            return cls(state.shelf_price, state.shelf_reason, state.changed_at)
        return None

    @classmethod
    def announced(cls, news: NextPrice, currency: Currency) -> "Shelf":
        """Its `price` is a draw, and may be a rare test."""
        usual = max(news.plan, key=lambda chance: chance.probability, default=None)
        return cls(
            currency.minor(usual.price) if usual else None, news.reason, news.changed or news.ts
        )

    def within(self, product: Product, now: int) -> "Shelf":
        """The catalog may have been edited since."""
        if self.price is None or self.price in product.prices:
            return self
        return Shelf(nearest(self.price, product.prices), "fallback", now)


class Listed(Struct):
    product: str
    price: float | None
    list_price: float | None
    reason: str
    changed_at: str


class Feed(Struct):
    currency: str
    prices: list[Listed]


def feed(catalog: Catalog, shelf_of: Callable[[str], Shelf | None], now: int, since: int) -> Feed:
    def rows() -> Iterator[Listed]:
        major = catalog.currency.major
        for name, product in catalog.products.items():
            shelf = shelf_of(name) or Shelf(product.fallback, "fallback", now)
            price, reason, changed_at = shelf.within(product, now)
            if changed_at >= since:
                why, when = "held" if product.hold and price else reason, rfc3339(changed_at)
                shown, listed = (each and major(each) for each in (price, product.list_price))
                for each in product.variants or [name]:
                    yield Listed(each, shown, listed, why, when)

    return Feed(catalog.currency.code, list(rows()))


def as_csv(rows: Iterable[Listed], currency: Currency) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(Listed.__struct_fields__)
    for name, *prices, reason, changed_at in map(astuple, rows):
        amounts = ("" if each is None else f"{each:.{currency.decimals}f}" for each in prices)
        writer.writerow(["'" * name.startswith(_FORMULA) + name, *amounts, reason, changed_at])
    return text.getvalue()


def as_it_was(catalog: Catalog, states: Mapping[str, ProductState]) -> Earlier:
    """An export shows the prices that the pricer set. Those must not become the list prices."""

    def earlier(name: str, item: str, exported: int) -> tuple[str | None, int]:
        was = catalog.items.get(name, name)
        is_known = was in catalog.products
        # A row that was missing for a while has only its own state, or its item's.
        for key in [was] if is_known else [item, name]:
            if (state := states.get(key)) and exported in state.shown:
                return key, state.shelf_list_price
        return was if is_known else None, exported

    return earlier
