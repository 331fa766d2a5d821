"""A product's price list: as a list, or as a range."""

from collections.abc import Iterable, Mapping
from typing import Any

from pricer.catalog.model import MAX_PRICES
from pricer.catalog.section import Section, number, optional
from pricer.errors import InputError
from pricer.money import Currency
from pricer.policies.base import Policy


def read_prices(value: Any, currency: Currency, policy: Policy) -> list[int]:
    if isinstance(value, Mapping):
        prices = _price_range(Section(value, "").allow(("min", "max", "step")), currency, policy)
    elif isinstance(value, Iterable) and not isinstance(value, str):
        prices = sorted(currency.exact(number(price)) for price in value)
    else:
        raise InputError("give a list like [9, 12, 15], or { min = 9, max = 15, step = 1 }.")
    if not 1 <= len(prices) <= MAX_PRICES:
        raise InputError(f"there are {len(prices)}. List from 1 to {MAX_PRICES}.")
    if prices[0] == 0:
        raise InputError("a price of 0 earns nothing. Remove it.")
    if len(set(prices)) < len(prices):
        twice = next(price for price in prices if prices.count(price) > 1)
        raise InputError(f"{currency.major(twice):g} is listed twice. List each price once.")
    return prices


def _price_range(bounds: Section, currency: Currency, policy: Policy) -> list[int]:
    def amount(value: Any) -> int:
        if value is None:
            raise InputError("missing. Write { min = 9, max = 15, step = 1 }.")
        return currency.exact(number(value))

    low, high = bounds.get("min", amount), bounds.get("max", amount)
    step = bounds.get("step", optional(amount))
    if low > high:
        raise InputError("min is above max. Swap them.")
    if step is None:
        return sorted({round(low + share * (high - low)) for share in policy.grid()} - {0})
    if step == 0 or (high - low) // step >= MAX_PRICES:
        raise InputError(f"that step gives more than {MAX_PRICES} prices. Use a larger one.")
    return list(range(low, high + 1, step))
