"""From a document of settings to validated products."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pricer.catalog.model import MAX_SEGMENTS, Catalog, Product
from pricer.catalog.prices import read_prices
from pricer.catalog.section import Section, flag, name, number, optional, share, table, whole
from pricer.errors import InputError
from pricer.money import Currency
from pricer.policies import make_policy
from pricer.policies.base import Policy
from pricer.policies.besbes_zeevi import BesbesZeevi
from pricer.policies.shelf import ChangeLimits, Shelved
from pricer.times import DAY, duration, instant

CHANGE_LIMITS = ("max_changes", "min_interval", "max_step", "change_cost")
SETTINGS = (
    *("prices", "list_price", "cost", "min_margin", "never_above_list"),
    *("policy", "options", "horizon", "holdout"),
    *("window", "remember", "refund_window", "sticky", "stale_after"),
    *("stock", "season", "season_end", "segments", "category"),
    *CHANGE_LIMITS,
)
_TOP_LEVEL = ("currency", "decimals", "seed", "day", "defaults", "products", "products_file")


def parse_catalog(document: Mapping[str, Any], places: Mapping[str, str] | None = None) -> Catalog:
    """`places` says where the products that came from another file were written."""
    top = Section(document, "").allow(_TOP_LEVEL)
    currency, day = parse_currency(top), top.get("day", _positive_duration, "1d")
    defaults = Section(top.get("defaults", table, {}), "defaults.").allow(SETTINGS)
    listed = Section(top.get("products", table, {}), "products.")
    if not listed.values:
        raise InputError("products: there are none. Add [products.NAME] with prices = [9, 12, 15].")
    products: dict[str, Product] = {}
    alike: dict[str, Product] = {}  # a large catalog repeats its settings
    for key in listed.values:
        values = listed.get(key, lambda value, key=key: table(name(key) and value))  # type: ignore[misc]
        if twin := alike.get(written := repr(values)):
            products[key] = replace(twin, name=key)
        else:
            settings = Section(values, (places or {}).get(key, f"products.{key}."), defaults)
            products[key] = alike[written] = parse_product(key, settings, currency, day)
    return Catalog(currency, top.get("seed", whole(0, 2**63), 0), products, document)


def parse_currency(settings: Section) -> Currency:
    code = settings.get("currency", _currency_code, "USD")
    return Currency.of(code, settings.get("decimals", optional(whole(0, 6))))


def parse_product(key: str, settings: Section, currency: Currency, day: int = DAY) -> Product:
    def amount(value: Any) -> int:
        return currency.exact(number(value))

    settings.allow(SETTINGS)
    cost, list_price = settings.get("cost", amount, 0), settings.get("list_price", optional(amount))
    limits = parse_change_limits(settings)
    policy = _policy(settings, limits, list_price and list_price / currency.scale)
    listed = settings.get("prices", lambda prices: read_prices(prices, currency, policy))
    prices = _within_guardrails(
        settings, listed, cost + max(settings.get("min_margin", amount, 0), 1), list_price
    )
    product = Product(
        name=key,
        currency=currency,
        prices=prices,
        list_price=list_price,
        cost=cost,
        policy=Shelved(policy, limits) if limits else policy,
        window=settings.get("window", _positive_duration, "30m"),
        remember=settings.get("remember", duration, "7d"),
        refund_window=settings.get("refund_window", duration, "45d"),
        sticky=settings.get("sticky", duration, "24h"),
        stale_after=settings.get("stale_after", _positive_duration, "30s"),
        holdout=settings.get("holdout", share, 0),
        stock=settings.get("stock", optional(whole(0, 10**12))),
        season=settings.get("season", optional(_positive_duration)),
        season_end=settings.get("season_end", optional(instant)),
        segments=settings.get("segments", _segments, ()),
        category=settings.get("category", optional(name)),
        day=day,
    )
    settings.get("policy", lambda _: product.policy.check([p / currency.scale for p in prices]))
    _check_combination(product, policy, settings)
    return product


def parse_change_limits(settings: Section) -> ChangeLimits | None:
    if all(settings.get(key, lambda value: value is None) for key in CHANGE_LIMITS):
        return None
    step = settings.get("max_step", lambda value: value)
    as_share = isinstance(step, str) and step.endswith("%")
    return ChangeLimits(
        max_changes=settings.get("max_changes", optional(whole(0, 10**9))),
        min_interval=settings.get("min_interval", optional(duration)) or 0,
        max_step=float("inf")
        if as_share or step is None
        else settings.get("max_step", _not_negative),
        max_step_share=settings.get("max_step", share) if as_share else float("inf"),
        change_cost=settings.get("change_cost", optional(_not_negative)) or 0,
    )


def _policy(settings: Section, limits: ChangeLimits | None, list_price: float | None) -> Policy:
    passed_on = {
        "horizon": settings.get("horizon", optional(whole(2, 10**12))),
        "list_price": list_price,
        "max_changes": limits.max_changes if limits else None,
    }
    options = settings.get("options", table, {})
    return settings.get("policy", lambda policy: make_policy(policy, options, **passed_on), "auto")


def _within_guardrails(
    settings: Section, listed: list[int], floor: int, list_price: int | None
) -> tuple[int, ...]:
    if listed[-1] < floor:
        raise settings.refuse(
            "prices", "none is above the cost and `min_margin`. Add a higher one."
        )
    prices = [price for price in listed if price >= floor]
    if list_price is not None and list_price not in prices:
        why = "Add it to `prices`." if list_price >= floor else "It is below cost and `min_margin`."
        raise settings.refuse("list_price", f"it is not a price that may be offered. {why}")
    if not settings.get("never_above_list", flag, False):
        return tuple(prices)
    if list_price is None:
        raise settings.refuse("never_above_list", "it needs a `list_price`. Add one.")
    return tuple(price for price in prices if price <= list_price)


def _check_combination(product: Product, policy: Policy, settings: Section) -> None:
    seasonal = product.season or product.season_end
    for key, wrong, why in [
        (
            "holdout",
            product.holdout and not product.list_price,
            "it needs a `list_price`. Add one.",
        ),
        ("season", product.season and product.season_end, "give it or `season_end`, not both."),
        ("stock", seasonal and product.stock is None, "a season needs it. Add it."),
        (
            "segments",
            seasonal and product.segments,
            "they cannot share one season's stock. List each as a product with its own stock.",
        ),
        (
            "policy",
            isinstance(policy, BesbesZeevi) and not seasonal,
            "besbes-zeevi needs `stock`, and `season` or `season_end`.",
        ),
    ]:
        if wrong:
            raise settings.refuse(key, why)


def _currency_code(value: Any) -> str:
    if not (isinstance(value, str) and re.fullmatch("[A-Za-z]{3}", value)):
        raise InputError(f'{value!r} is not a currency code. Use three letters, like "USD".')
    return value.upper()


def _positive_duration(value: Any) -> int:
    if length := duration(value):
        return length
    raise InputError('it cannot be zero. Use a duration such as "30s".')


def _not_negative(value: Any) -> float:
    if not 0 <= (found := number(value)) < 1e15:
        raise InputError(f"{value!r} is not an amount, 0 or more.")
    return found


def _segments(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or len(value) > MAX_SEGMENTS:
        raise InputError(f'give a list of up to {MAX_SEGMENTS} names, like ["web", "app"].')
    return tuple(dict.fromkeys(map(name, value)))


USUAL_PRODUCT = parse_product("", Section({"prices": [1]}, ""), Currency.of("USD"))  # default rules
