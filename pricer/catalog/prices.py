"""A product's price list: as a list, as a range, or as a ladder around its list price."""

import re
from collections.abc import Iterable, Mapping
from math import log10
from typing import Any

from pricer.catalog.model import MAX_PRICES
from pricer.catalog.section import Section, number, optional
from pricer.errors import InputError
from pricer.money import Currency
from pricer.policies.base import Policy


def read_prices(
    value: Any, currency: Currency, policy: Policy, list_price: int | None
) -> list[int]:
    if isinstance(value, Mapping) and str(value.get("min")).endswith("%"):
        bounds = Section(value, "").allow(("min", "max", "step", "ending"))
        prices = _ladder(bounds, currency, list_price)
    elif isinstance(value, Mapping):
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


def _ladder(bounds: Section, currency: Currency, list_price: int | None) -> list[int]:
    if not list_price:
        raise InputError("percentages need a `list_price`. Add one.")
    low, high = bounds.get("min", _percent), bounds.get("max", _percent)
    step = bounds.get("step", _percent, "5%")
    if not (-1 < low <= 0 <= high <= 10 and step > 0 and (high - low) / step < MAX_PRICES):
        raise InputError('write { min = "-15%", max = "+15%", step = "5%" }, with under 200 steps.')
    # With no ending it keeps as many of the list price's last digits as the step allows.
    unit = 10 ** int(log10(max(1.05 * step * list_price, 1)))
    ending = bounds.get("ending", optional(lambda value: currency.exact(number(value))))
    if ending is None:
        ending = list_price % unit
    else:
        unit = max(currency.scale, 10 ** len(str(ending)) if ending else 1)
    least, most = list_price * (1 + low) - 1e-6, list_price * (1 + high) + 1e-6
    prices = {list_price}
    for steps in range(-int(1e-9 - low / step), int(high / step + 1e-9) + 1):
        price = round((list_price * (1 + steps * step) - ending) / unit) * unit + ending
        price += unit * ((price < least) - (price > most))
        if steps and least <= price <= most:
            prices.add(price)
    return sorted(prices)


def _percent(value: Any) -> float:
    if not (isinstance(value, str) and re.fullmatch(r"[+-]?\d{1,4}(\.\d+)? *%", value)):
        raise InputError(f'{value!r} is not a percentage. Write it like "-15%".')
    return float(value[:-1]) / 100
