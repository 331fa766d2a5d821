"""From a document of settings to validated products."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from pricer.catalog.guardrails import (
    break_even,
    held_price,
    least_price,
    within_bounds,
    within_guardrails,
)
from pricer.catalog.model import MAX_SEGMENTS, Catalog, Product
from pricer.catalog.prices import read_prices
from pricer.catalog.section import Section, flag, name, number, optional, share, table, whole
from pricer.catalog.sources import parse_sources
from pricer.errors import InputError
from pricer.money import Currency
from pricer.policies import make_policy
from pricer.policies.base import Policy
from pricer.policies.besbes_zeevi import BesbesZeevi
from pricer.policies.shelf import ChangeLimits, Shelved
from pricer.times import DAY, duration, instant

CHANGE_LIMITS = ("max_changes", "min_interval", "max_step", "change_cost")
_RULES = (
    *("window", "remember", "refund_window", "sticky", "stale_after", "holdout"),
    *("season", "season_end", "segments", "views"),
)
SETTINGS = (
    *("prices", "list_price", "cost", "list_margin", "tax", "fee", "fee_share"),
    *("min_margin", "never_above_list", "floor", "ceiling", "hold", "variants"),
    *("policy", "options", "horizon", "category", "stock", "stock_counted", "lowest_before"),
    *_RULES,
    *CHANGE_LIMITS,
)
_FILES = ("products_file", "export")
_TOP_LEVEL = ("currency", "decimals", "seed", "day", "defaults", "products", "sources", *_FILES)
_MOST_ERRORS = 50
_stock = optional(whole(0, 10**12))
# Whatever a held product would otherwise take from the defaults.
_HELD = {"policy": "fixed", "options": {}, "holdout": 0, "segments": ()}
_HELD |= dict.fromkeys(("season", "season_end", *CHANGE_LIMITS))


def parse_catalog(document: Mapping[str, Any], places: Mapping[str, str] | None = None) -> Catalog:
    """`places` says where the products that came from another file were written."""
    top = Section(document, "").allow(_TOP_LEVEL)
    currency, day = parse_currency(top), top.get("day", _positive_duration, "1d")
    sources, given = parse_sources(document.get("sources", [])), top.get("defaults", table, {})
    kinds = {source.kind for source in sources}
    # Without a shelf price there are quotes, which are views.
    if "order" in kinds and "view" not in kinds and given.keys() & CHANGE_LIMITS:
        given = {"views": False, **given}
    defaults = Section(given, "defaults.").allow(SETTINGS)
    listed = Section(top.get("products", table, {}), "products.")
    if not listed.values:
        raise InputError("products: there are none. Add [products.NAME] with prices = [9, 12, 15].")
    products: dict[str, Product] = {}
    alike: dict[str, Product] = {}  # a large catalog repeats its settings
    errors: dict[str, None] = {}
    for key in listed.values:
        values = listed.get(key, lambda value, key=key: table(name(key) and value))  # type: ignore[misc]
        if twin := alike.get(written := repr(values)):
            products[key] = replace(twin, name=key)
            continue
        settings = Section(values, (places or {}).get(key, f"products.{key}."), defaults)
        try:
            products[key] = alike[written] = _row(key, settings, currency, day, document)
        except InputError as error:
            errors[str(error)] = None
            if len(errors) == _MOST_ERRORS:
                break
    if errors:
        raise InputError("\n".join(errors))
    seed = top.get("seed", whole(0, 2**63), 0)
    return Catalog(currency, seed, products, document, _items(products), sources=sources)


def _row(
    key: str, settings: Section, currency: Currency, day: int, document: Mapping[str, Any]
) -> Product:
    """A row of a file that cannot be priced stays at its list price, so that the rest can be."""
    own = settings.allow(SETTINGS).values
    try:
        product = parse_product(key, settings, currency, day)
        if "export" in document and not (product.hold or _has_cost(settings)):
            raise settings.refuse("cost", "there is none. Add it, or set `list_margin`.")
    except InputError as error:
        why = str(error).removeprefix(settings.place)
        is_row = "list_price" in own and document.keys() & _FILES
        if not is_row or why.startswith("defaults."):
            raise
        held = Section({**own, "hold": why[:256]}, settings.place, settings.below)
        return parse_product(key, held, currency, day)
    return product


def _has_cost(settings: Section) -> bool:
    return any(
        settings.get(key, lambda value: value is not None) for key in ("cost", "list_margin")
    )


def _items(products: Mapping[str, Product]) -> dict[str, str]:
    items: dict[str, str] = {}
    for key, product in products.items():
        for variant in product.variants:
            if variant != key and (variant in products or items.setdefault(variant, key) != key):
                raise InputError(f"products.{key}.variants: {variant!r} is another product's name.")
    return items


def parse_currency(settings: Section) -> Currency:
    code = settings.get("currency", _currency_code, "USD")
    return Currency.of(code, settings.get("decimals", optional(whole(0, 6))))


def parse_product(key: str, settings: Section, currency: Currency, day: int = DAY) -> Product:
    def amount(value: Any) -> int:
        return currency.exact(number(value))

    settings.allow(SETTINGS)
    list_price, hold = (
        settings.get("list_price", optional(amount)),
        settings.get("hold", optional(name)),
    )
    cost, cut = break_even(settings, amount, list_price)
    if hold:
        if not list_price:
            raise settings.refuse("hold", "it needs a `list_price`. Add one.")
        settings = Section({**settings.values, **_HELD}, settings.place, settings.below)
    limits = settings.shared(CHANGE_LIMITS, parse_change_limits)
    policy = _policy(settings, limits, list_price and list_price / currency.scale)
    least = least_price(settings, amount, cost, cut)
    if hold and list_price:
        prices: tuple[int, ...] = (held_price(settings, amount, list_price, cost),)
    else:
        listed = settings.get("prices", lambda v: read_prices(v, currency, policy, list_price))
        prices = within_guardrails(settings, listed, least, list_price)
        prices = within_bounds(settings, amount, prices, least)
    product = Product(
        name=key,
        currency=currency,
        prices=prices,
        list_price=list_price,
        cost=cost,
        policy=Shelved(policy, limits) if limits else policy,
        **settings.shared(_RULES, _rules),
        category=settings.get("category", optional(name)),
        day=day,
        cut=cut,
        variants=settings.get("variants", _variants, ()),
        hold=hold,
        floor=max(least, settings.get("floor", optional(amount)) or 0),
        stock=settings.get("stock", _stock),
        lowest_before=settings.get("lowest_before", lambda value: _past_prices(value, amount), ()),
        stock_count=str(settings.get("stock_counted", lambda value: value or "")),
    )
    settings.get("policy", lambda _: product.policy.check([p / currency.scale for p in prices]))
    _check_combination(product, policy, settings)
    return product


def _rules(settings: Section) -> dict[str, Any]:
    return {
        "window": settings.get("window", _positive_duration, "30m"),
        "remember": settings.get("remember", duration, "7d"),
        "refund_window": settings.get("refund_window", duration, "45d"),
        "sticky": settings.get("sticky", duration, "24h"),
        "stale_after": settings.get("stale_after", _positive_duration, "30s"),
        "holdout": settings.get("holdout", share, 0),
        "views": settings.get("views", flag, True),
        "season": settings.get("season", optional(_positive_duration)),
        "season_end": settings.get("season_end", optional(instant)),
        "segments": settings.get("segments", _segments, ()),
    }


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


def _past_prices(value: Any, amount: Callable[[Any], int]) -> tuple[tuple[int, int], ...]:
    if not isinstance(value, list | tuple):
        raise InputError('give a list like [{ price = 9.99, until = "2027-03-01" }].')
    pasts = (Section(table(each), "").allow(("price", "until")) for each in value)
    return tuple((each.get("price", amount), each.get("until", instant)) for each in pasts)


def _variants(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list | tuple):
        raise InputError('give a list of names, like ["TEE-S", "TEE-M"].')
    return tuple(dict.fromkeys(map(name, value)))


USUAL_PRODUCT = parse_product("", Section({"prices": [1]}, ""), Currency.of("USD"))  # default rules
