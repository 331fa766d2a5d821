"""A whole catalog, in this process."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from msgspec import to_builtins
from numpy.typing import ArrayLike

from pricer.api.arguments import as_list, as_name, as_numbers, as_plain, with_buyer
from pricer.api.driver import Driver
from pricer.api.product import PricedProduct, Quote, QuotedProduct, Quotes
from pricer.catalog import Catalog, Section, parse_catalog, whole
from pricer.catalog.file import load_catalog
from pricer.catalog.model import Earlier
from pricer.demand.evidence import Array
from pricer.demand.sharing import MOST_MEMBERS
from pricer.engine import history, promotions
from pricer.engine.appraisal import Appraisal
from pricer.engine.feed import as_it_was
from pricer.engine.join import OutcomeJoin
from pricer.engine.priors import CategoryPriors, Relatives
from pricer.engine.rules import ANYONE, PriceRules
from pricer.engine.snapshot import Snapshot
from pricer.engine.state import ProductState
from pricer.engine.summary import whole_shop
from pricer.errors import InputError, suggest
from pricer.events import Arrival, CancelPromotion, Pause, Resume, checked_event
from pricer.times import Time, instant

AnyCatalog = Catalog | Mapping[str, Any] | Path | str
Ids = Sequence[Hashable] | Array


class Shop:
    """Prices a catalog's products, and learns from who buys. Not thread-safe.

    It runs on the wall clock until a call passes `ts`. From then on, only `ts` moves time.
    Calls that start with a product are otherwise `Pricer`'s.
    """

    def __init__(self, catalog: AnyCatalog, *, seed: int | None = None) -> None:
        found = _catalog(catalog)
        if seed is not None:
            found = _seeded(found, Section({"seed": seed}, "").get("seed", whole(0, 2**63)))
        self._open(found, Snapshot())

    def _open(self, catalog: Catalog, snapshot: Snapshot) -> None:
        self._driver = Driver(catalog, snapshot, CategoryPriors(self._members))
        self._engine = self._driver.engine
        self.apply(catalog)

    @property
    def catalog(self) -> Catalog:
        return self._engine.catalog

    def apply(self, catalog: AnyCatalog) -> None:
        """Take up an edited catalog. The seed stays, and so do the evidence and the books."""
        edited, running = _catalog(catalog, self.earlier), self._engine.catalog
        if edited.currency != running.currency:
            raise InputError(f"currency: this shop's amounts are in {running.currency.code}.")
        self._engine.use(_seeded(edited, running.seed))
        self._driver.appraisal = None
        for name, join in self._engine.products.joins.items():
            if name not in edited.products:
                join.take_off_shelf(self._engine.progress.clock)
        self._products: dict[str, PricedProduct] = {}
        self._categories: defaultdict[str | None, list[PriceRules]] = defaultdict(list)
        for rules in filter(None, map(self._engine.rules, edited.products)):
            self._products[rules.product.name] = PricedProduct(self._driver, rules)
            self._categories[rules.product.category].append(rules)

    def earlier(self) -> Earlier:
        """Tells its own prices from new list prices, in an export that is read again."""
        return as_it_was(self.catalog, self._states())

    def save(self, path: Path | str) -> None:
        """Write everything, open quotes too, as `pricer export` does. It is all or nothing."""
        from pricer.api.files import write_shop

        write_shop(Path(path), self._driver)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """From `save`, or from `pricer export`."""
        from pricer.api.files import read_shop

        catalog, snapshot, learned, controls = read_shop(Path(path))
        (shop := cls.__new__(cls))._open(catalog, snapshot)
        shop._driver.priors.learned, shop._driver.on_event_time = learned, controls.on_event_time
        shop._driver.counted = controls.counted
        return shop

    def prices(self, *, ts: Time | None = None) -> dict[str, float | None]:
        """The price to show now for each product and variant, or None if it is sold out."""
        now, scale = self._driver.advance_to_quote(ts), self._engine.catalog.currency.scale
        shown = {name: product._rules.show(now) for name, product in self._products.items()}
        shown |= {variant: shown[name] for variant, name in self.catalog.items.items()}
        return {name: price and price / scale for name, price in shown.items()}

    def observe(
        self,
        products: Ids,
        prices: ArrayLike,
        *,
        sales: ArrayLike,
        views: ArrayLike | None = None,
        ts: Time | None = None,
    ) -> None:
        """Report what happened at the prices shown since the last report, up to `ts`.

        With no `views`, time on the shelf stands in for them, and a product that is left out
        sold nothing at the price that `prices` last gave, unless it is one that gets quotes.
        """
        named = [self._reported(name) for name in as_list("products", products)]
        count, minor = len(named), self._engine.catalog.currency.minor
        rows = zip(
            [max(minor(price), 1) for price in as_numbers("prices", prices, count, whole=False)],
            as_numbers("sales", sales, count, whole=True),
            [None] * count if views is None else as_numbers("views", views, count, whole=True),
            strict=True,
        )
        reports: defaultdict[PriceRules, list[tuple[int, int, int | None]]] = defaultdict(list)
        retired = []
        for rules, row in zip(named, rows, strict=True):
            if isinstance(rules, PriceRules):
                reports[rules].append(row)
            else:
                retired.append((rules, *row[:2]))
        for product in self._products.values() if views is None else ():
            if (shown := product._state.shelf_price) and not product._state.last_id:
                reports.setdefault(product._rules, [(shown, 0, None)])
        now = self._driver.advance(ts)
        for rules, own in reports.items():
            rules.observe(own, now)
        for join, price, units in retired:
            join.book(price, units, now)

    def quote_many(
        self,
        products: Ids,
        buyers: Ids | None = None,
        *,
        segment: str | None = None,
        ts: Time | None = None,
    ) -> Quotes:
        """Choose a price for each view of a product, as `quote` would in turn."""
        places: defaultdict[PricedProduct, list[int]] = defaultdict(list)
        for place, name in enumerate(names := as_list("products", products)):
            places[self._product(name)].append(place)
        arrival = ANYONE if segment is None else checked_event(Arrival, segment=segment)
        given = () if buyers is None else as_list("buyers", buyers, len(names))
        arrivals = [with_buyer(arrival, buyer) for buyer in given]
        now = self._driver.advance_to_quote(ts)
        quotes = Quotes(np.empty(len(names), np.int64), *np.empty((2, len(names))))
        for product, own in places.items():
            whose = [arrivals[place] for place in own] if arrivals else ()
            for column, part in zip(
                quotes, product._quote_many(len(own), now, arrival, whose), strict=True
            ):
                column[own] = part
        return quotes

    def record_many(self, ids: ArrayLike, bought: ArrayLike, *, ts: Time | None = None) -> None:
        """Report who bought. If any id is unknown, nothing is recorded."""
        self._driver.record_many(ids, bought, ts)

    def summary(self, product: Hashable = None, *, ts: Time | None = None) -> dict[str, Any]:
        """The products, the categories and the shop; or one product's entry."""
        self._driver.look(ts)
        appraisal = self._appraisal()
        if product is not None:
            one = self._product(product)
            return appraisal.summarise(one._rules.product, one._state).as_dict()
        summaries = [appraisal.summarise(*each) for each in self._all()]
        return whole_shop(summaries, self._engine.catalog.products, appraisal.gains())

    def lift(self) -> dict[str, Any]:
        """The shop's gain over its list prices, as in the summary, but much sooner."""
        return dict(to_builtins(self._appraisal().gains().shop))

    def quote(self, product: Hashable, **details: Any) -> Quote:
        return self._product(product).quote(**details)

    def record(
        self, product: Hashable, id: int | str, bought: bool | None = None, **details: Any
    ) -> bool:
        """A product that has left the catalog still counts the sales on its quotes."""
        join = self._engine.products.joins.get(as_name(product) or "")
        return QuotedProduct(self._driver, join or self._product(product)._join).record(
            id, bought, **details
        )

    def record_order(self, product: Hashable, order: Hashable, **details: Any) -> bool:
        return self._product(product)._record_order(as_name(product) or "", order, **details)

    def warm_start(self, product: Hashable, log: str | Path, **options: Any) -> None:
        self._product(product).warm_start(log, **options)

    def pin(self, product: Hashable, price: float | None) -> None:
        self._product(product).pin(price)

    def pause(self, product: Hashable = None) -> None:
        """With no product, it is a switch of its own, over all of them."""
        self._driver.command(Pause(None if product is None else self._product(product)._name))

    def resume(self, product: Hashable = None) -> None:
        self._driver.command(Resume(None if product is None else self._product(product)._name))

    def restock(self, product: Hashable, units: int) -> None:
        self._product(product).restock(units)

    def set_stock(self, product: Hashable, units: int) -> None:
        self._product(product).set_stock(units)

    def promote(
        self,
        products: Ids,
        *,
        name: str,
        end: Time,
        start: Time | None = None,
        off: float | str | None = None,
        price: float | None = None,
        below_cost: bool = False,
    ) -> None:
        """Sell these at a share `off` their list prices, or at a `price`. That teaches nothing."""
        if (off is None) == (price is None):
            raise InputError("Give `off` or `price`.")
        chosen = [
            (self._product(each)._rules.product, price) for each in as_list("products", products)
        ]
        period = self._driver.peek() if start is None else instant(start), instant(end)
        for command in promotions.commands_for(
            chosen, self._states(), name, off, *period, below_cost
        ):
            self._driver.command(command)

    def cancel_promotion(self, name: str) -> None:
        running = [
            product.name
            for product, state in self._all()
            if any(each.name == name for each in state.promotions)
        ]
        if not running:
            raise InputError(f"There is no promotion named {name!r}.")
        for product in running:
            self._driver.command(CancelPromotion(product, name, self._driver.peek()))

    def history(self, product: Hashable) -> dict[str, Any]:
        """The prices that it has had, why, and the lowest of the last 30 days."""
        one = self._product(product)
        return dict(
            to_builtins(history.told(one._rules.product, one._state, 0, self._driver.peek()))
        )

    def reset(self, product: Hashable) -> None:
        self._product(product).reset()

    def _product(self, id: Hashable) -> PricedProduct:
        name = as_name(id) or ""
        if product := self._products.get(name) or self._products.get(
            self.catalog.items.get(name, "")
        ):
            return product
        raise InputError(f"There is no product {id!r}. {suggest(name, self._products)}")

    def _reported(self, id: Hashable) -> PriceRules | OutcomeJoin:
        """A product that has left the catalog has no rules, but it may have sold until then."""
        if product := self._products.get(name := as_name(id) or ""):
            return product._rules
        retired = name not in self.catalog.items and self._engine.products.joins.get(name)
        return retired or self._product(id)._rules

    def _appraisal(self) -> Appraisal:
        self._driver.appraisal = self._driver.appraisal or Appraisal(self._all())
        return self._driver.appraisal

    def _states(self) -> dict[str, ProductState]:
        return {name: join.state for name, join in self._engine.products.joins.items()}

    def _all(self) -> Relatives:
        return [(each._rules.product, each._state) for each in self._products.values()]

    def _members(self, category: str) -> Relatives:
        return [
            (each.product, each.join.state) for each in self._categories[category][:MOST_MEMBERS]
        ]


def _catalog(given: AnyCatalog, earlier: Callable[[], Earlier] | None = None) -> Catalog:
    if isinstance(given, Mapping):
        return parse_catalog(as_plain(given))
    return given if isinstance(given, Catalog) else load_catalog(given, earlier)


def _seeded(catalog: Catalog, seed: int) -> Catalog:
    return replace(catalog, seed=seed, document={**catalog.document, "seed": seed})
