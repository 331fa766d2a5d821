"""A shop of one product."""

import secrets
from collections.abc import Hashable, Iterable, Mapping
from typing import Any
from weakref import WeakValueDictionary

from pricer.api.arguments import as_name
from pricer.api.driver import Driver
from pricer.api.product import PricedProduct
from pricer.catalog import Catalog, Section, optional, parse_currency, parse_product, whole
from pricer.engine.appraisal import Appraisal
from pricer.engine.priors import CategoryPriors, Relatives
from pricer.engine.rules import PriceRules
from pricer.engine.snapshot import Refit, Snapshot
from pricer.times import Time


class _Category(CategoryPriors):
    """Pricers in one process that name the same category. It lasts as long as any of them."""

    def __init__(self) -> None:
        super().__init__(self._living)
        self.members: WeakValueDictionary[int, PriceRules] = WeakValueDictionary()
        self.refit = Refit()

    def listed(self) -> Relatives:
        return [each for each in self._living("") if each[0].list_price]

    def _living(self, category: str) -> Relatives:
        return [(rules.product, rules.join.state) for rules in self.members.values()]


_CATEGORIES: WeakValueDictionary[str, _Category] = WeakValueDictionary()


class Pricer(PricedProduct):
    """Quotes prices for one product and learns from who buys. Not thread-safe.

    Any product setting of the catalog is a keyword. It runs on the wall clock until a call passes
    `ts`. From then on, only `ts` moves time.
    """

    def __init__(
        self,
        prices: Iterable[float] | Mapping[str, float],
        *,
        seed: int | None = None,
        name: Hashable = "product",
        currency: str = "USD",
        decimals: int | None = None,
        **settings: Any,
    ) -> None:
        top = Section({"seed": seed, "currency": currency, "decimals": decimals}, "")
        seed, name = top.get("seed", optional(whole(0, 2**63))), as_name(name) or "product"
        product = parse_product(
            name, Section({"prices": prices, **settings}, ""), parse_currency(top)
        )
        catalog = Catalog(
            product.currency, secrets.randbits(63) if seed is None else seed, {name: product}
        )
        category = _CATEGORIES.setdefault(product.category or "", _Category())
        driver = Driver(catalog, Snapshot(), category)
        if product.category and product.list_price:
            driver.engine.shop, driver.engine.progress.refit = category.listed, category.refit
            category.refit.at = 0
        [rules] = filter(None, [driver.engine.rules(name)])
        category.members[id(self)] = rules
        super().__init__(driver, rules)

    def summary(self, *, ts: Time | None = None) -> dict[str, Any]:
        """Offers, sales and revenue so far, beside what the best fixed price would have earned."""
        self._driver.look(ts)
        relatives = self._driver.engine.shop
        appraisal = Appraisal(relatives() if relatives else [])
        return appraisal.summarise(self._rules.product, self._state).as_dict()
