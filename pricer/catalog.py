"""Products, prices and rules, validated once."""

import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar

from pricer.errors import InputError, suggest
from pricer.money import Currency
from pricer.policies import make_policy
from pricer.policies.base import Policy
from pricer.times import duration

MAX_PRICES = 200

# Every product setting, with its default.
DEFAULTS: dict[str, Any] = {
    "prices": None,
    "list_price": None,
    "cost": 0,
    "policy": "auto",
    "options": {},
    "horizon": None,
    "window": "30m",
    "remember": "24h",
    "sticky": "24h",
    "stale_after": "30s",
}
_TOP_LEVEL = ("currency", "decimals", "seed", "defaults", "products")
# To TOML, [49,90, 59,95] is four prices.
_DECIMAL_COMMAS = re.compile(r"^[ \t]*prices *= *\[(?=[^]#]*\d,\d\d)[^]#]*\d,\s+\d", re.MULTILINE)

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Product:
    """Money in minor units, durations in milliseconds, prices ascending."""

    name: str
    currency: Currency
    prices: tuple[int, ...]
    list_price: int | None
    cost: int
    policy: Policy
    window: int
    remember: int
    sticky: int
    stale_after: int


@dataclass(frozen=True, slots=True)
class Catalog:
    currency: Currency
    seed: int
    products: dict[str, Product]


class Table:
    """Settings that know where each was written, so that an error can point there."""

    def __init__(self, values: Mapping[str, Any], place: str, below: "Table | None" = None) -> None:
        self.values, self.place, self.below = values, place, below

    def allow(self, known: Iterable[str]) -> "Table":
        for key in self.values:
            if key not in known:
                raise InputError(f"{self.place}{key}: no such setting. {suggest(key, known)}")
        return self

    def get(self, key: str, read: Callable[[Any], T], default: Any = None) -> T:
        table = self.below if key not in self.values and self.below else self
        if key not in table.values:
            table = self
        try:
            return read(table.values.get(key, DEFAULTS.get(key, default)))
        except InputError as error:
            raise InputError(f"{table.place}{key}: {error}") from None


def load_catalog(path: Path) -> Catalog:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if doubtful := _DECIMAL_COMMAS.search(text):
            raise InputError(
                f"line {text.count(chr(10), 0, doubtful.start()) + 1}: prices: a comma may be "
                "inside a number. Write 1299.50, and put a space after each comma between prices."
            )
        return parse_catalog(tomllib.loads(text))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_catalog(document: Mapping[str, Any]) -> Catalog:
    top = Table(document, "").allow(_TOP_LEVEL)
    currency = parse_currency(top)
    defaults = Table(top.get("defaults", _table, {}), "defaults.").allow(DEFAULTS)
    listed = Table(top.get("products", _table, {}), "products.")
    if not listed.values:
        raise InputError("products: there are none. Add [products.NAME] with prices = [9, 12, 15].")
    products = {}
    for name in listed.values:
        if not 1 <= len(name) <= 256:
            raise InputError(f"products.{name[:40]}: use a name of 1 to 256 characters.")
        settings = Table(listed.get(name, _table), f"products.{name}.", defaults)
        products[name] = parse_product(name, settings, currency)
    return Catalog(currency, top.get("seed", whole(0, 2**63), 0), products)


def parse_currency(settings: Table) -> Currency:
    code = settings.get("currency", _currency_code, "USD")
    return Currency.of(code, settings.get("decimals", optional(whole(0, 6))))


def parse_product(name: str, settings: Table, currency: Currency) -> Product:
    settings.allow(DEFAULTS)
    horizon = settings.get("horizon", optional(whole(2, 10**12)))
    options = settings.get("options", _table)
    passed_on = {"horizon": horizon, "list_price": settings.get("list_price", optional(_number))}
    policy = settings.get("policy", lambda policy: make_policy(policy, options, **passed_on))
    cost = settings.get("cost", lambda cost: currency.exact(_number(cost)))
    prices = settings.get("prices", lambda prices: _prices(prices, currency, cost, policy))
    settings.get("options", lambda _: policy.check([price / currency.scale for price in prices]))
    return Product(
        name=name,
        currency=currency,
        prices=prices,
        list_price=settings.get("list_price", optional(lambda p: _listed(p, prices, currency))),
        cost=cost,
        policy=policy,
        window=settings.get("window", _positive_duration),
        remember=settings.get("remember", duration),
        sticky=settings.get("sticky", duration),
        stale_after=settings.get("stale_after", _positive_duration),
    )


def optional(read: Callable[[Any], T]) -> Callable[[Any], T | None]:
    return lambda value: None if value is None else read(value)


def whole(least: int, most: int) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        if isinstance(value, Integral) and not isinstance(value, bool):
            number = int(value)
            if least <= number <= most:
                return number
        raise InputError(f"{value!r} is not a whole number from {least} to {most:,}.")

    return read


def _table(value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{value!r} is not a table. Write it as [section] or {{ key = value }}.")
    return value


def _number(value: Any) -> float:
    if isinstance(value, bool) or not (isinstance(value, Real) or hasattr(value, "as_tuple")):
        raise InputError(f"{value!r} is not a number. Write it like 49.99, with no quotes or sign.")
    return float(value)


def _currency_code(value: Any) -> str:
    if not (isinstance(value, str) and re.fullmatch("[A-Za-z]{3}", value)):
        raise InputError(f'{value!r} is not a currency code. Use three letters, like "USD".')
    return value.upper()


def _positive_duration(value: Any) -> int:
    if length := duration(value):
        return length
    raise InputError('it cannot be zero. Use a duration such as "30s".')


def _listed(value: Any, prices: tuple[int, ...], currency: Currency) -> int:
    price = currency.exact(_number(value))
    if price not in prices:
        raise InputError(f"{value} is not one of the prices above cost. Add it to `prices`.")
    return price


def _prices(value: Any, currency: Currency, cost: int, policy: Policy) -> tuple[int, ...]:
    if isinstance(value, Mapping):
        prices = _price_range(Table(value, "").allow(("min", "max", "step")), currency, policy)
    elif isinstance(value, Iterable) and not isinstance(value, str):
        prices = sorted(currency.exact(_number(price)) for price in value)
    else:
        raise InputError("give a list like [9, 12, 15], or { min = 9, max = 15, step = 1 }.")
    if not 1 <= len(prices) <= MAX_PRICES:
        raise InputError(f"there are {len(prices)}. List from 1 to {MAX_PRICES}.")
    if prices[0] == 0:
        raise InputError("a price of 0 earns nothing. Remove it.")
    if len(set(prices)) < len(prices):
        twice = next(price for price in prices if prices.count(price) > 1)
        raise InputError(f"{currency.major(twice):g} is listed twice. List each price once.")
    if prices[-1] <= cost:
        raise InputError(f"none is above the cost of {currency.major(cost):g}. Add a higher one.")
    return tuple(price for price in prices if price > cost)


def _price_range(bounds: Table, currency: Currency, policy: Policy) -> list[int]:
    def amount(value: Any) -> int:
        if value is None:
            raise InputError("missing. Write { min = 9, max = 15, step = 1 }.")
        return currency.exact(_number(value))

    low, high = bounds.get("min", amount), bounds.get("max", amount)
    step = bounds.get("step", optional(amount))
    if low > high:
        raise InputError("min is above max. Swap them.")
    if step is None:
        return sorted({round(low + share * (high - low)) for share in policy.grid()} - {0})
    if step == 0 or (high - low) // step >= MAX_PRICES:
        raise InputError(f"that step gives more than {MAX_PRICES} prices. Use a larger one.")
    return list(range(low, high + 1, step))
