"""Every product's price, for a storefront to take up."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from pricer.catalog import Catalog, Product
from pricer.catalog.model import Earlier, Was
from pricer.engine import history
from pricer.engine.state import ProductState
from pricer.events import NextPrice
from pricer.money import Currency
from pricer.policies.shelf import nearest
from pricer.times import DAY, rfc3339

_FORMULA = ("=", "+", "-", "@", "\t", "\r")


class Shelf(NamedTuple):
    price: int | None
    reason: str
    changed_at: int
    lowest: int | None = None  # of 30 days

    @classmethod
    def in_state(cls, product: Product, state: ProductState | None, now: int) -> "Shelf | None":
        if state and state.shelf_reason:
            lowest = history.lowest(product, state, now)
            return cls(state.shelf_price, state.shelf_reason, state.changed_at, lowest)
        return None

    @classmethod
    def announced(cls, news: NextPrice, currency: Currency) -> "Shelf":
        price, lowest = (
            currency.minor(each) if each else None for each in (news.usual_price(), news.lowest_30d)
        )
        return cls(price, news.reason, news.changed or news.ts, lowest)

    def within(self, product: Product, now: int) -> "Shelf":
        """The catalog may have been edited since."""
        if self.price is None and product.stock_count:
            # The shop knows its own stock, and an empty price would be uploaded as nothing.
            return self._replace(price=product.fallback)
        if self.price is None or self.price in product.prices or self.reason == "promotion":
            return self
        return Shelf(nearest(self.price, product.prices), "fallback", now, self.lowest)


class Listed(Struct):
    product: str
    price: float | None
    list_price: float | None
    reason: str
    changed_at: str
    lowest_30d: float | None


class Feed(Struct):
    currency: str
    prices: list[Listed]


def feed(catalog: Catalog, shelf_of: Callable[[str], Shelf | None], now: int, since: int) -> Feed:
    def rows() -> Iterator[Listed]:
        major = catalog.currency.major
        for name, product in catalog.products.items():
            shelf = shelf_of(name) or Shelf(product.fallback, "fallback", now)
            price, reason, changed_at, lowest = shelf.within(product, now)
            if changed_at >= since:
                why = (
                    "held"
                    if product.hold and price and reason in ("policy", "fallback")
                    else reason
                )
                amounts, when = (
                    (price, product.list_price, lowest or product.fallback),
                    rfc3339(changed_at),
                )
                shown, listed, least = (each and major(each) for each in amounts)
                for each in product.variants or [name]:
                    yield Listed(each, shown, listed, why, when, least)

    return Feed(catalog.currency.code, list(rows()))


def as_csv(rows: Iterable[Listed], currency: Currency) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(Listed.__struct_fields__)
    for name, *prices, reason, changed_at, lowest in map(astuple, rows):
        *amounts, least = (
            "" if each is None else f"{each:.{currency.decimals}f}" for each in (*prices, lowest)
        )
        name = "'" * name.startswith(_FORMULA) + name
        writer.writerow([name, *amounts, reason, changed_at, least])
    return text.getvalue()


def as_it_was(catalog: Catalog, states: Mapping[str, ProductState]) -> Earlier:
    """An export shows the prices that the pricer set. Those must not become the list prices."""

    def earlier(name: str, item: str, exported: int) -> Was:
        was = catalog.items.get(name, name)
        product, state = catalog.products.get(was), states.get(was)
        # A row that was missing for a while has only its own state, or its item's.
        keys = (key for key in ([was] if product else [item, name]) if key in states)
        key = next((key for key in keys if exported in states[key].shown), None)
        listed = states[key].shelf_list_price if key else exported

        def lowest(has_moved: bool) -> list[tuple[int, int]]:
            if not (product and state and state.shelf_price):
                return []
            day = state.changed_at // DAY * DAY
            kept = [
                each
                for each in product.lowest_before
                if each[1] > day - 2 * history.LOWEST_DAYS * DAY
            ]
            return kept + history.lows(state, day) if has_moved else kept

        return Was(key or (was if product else None), listed, lowest)

    return earlier
