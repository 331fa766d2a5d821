"""What a sale leaves, and which of a product's prices may be offered."""

from collections.abc import Callable
from math import ceil
from typing import Any

from pricer.catalog.section import Section, flag, optional, share

Amount = Callable[[Any], int]


def break_even(settings: Section, amount: Amount, list_price: int | None) -> tuple[int, float]:
    """The price at which a sale earns nothing, and the share of a price that tax and fees take."""
    kept = 1 / (1 + settings.get("tax", share, 0)) - settings.get("fee_share", share, 0)
    if kept < 0.05:
        raise settings.refuse("fee_share", "with the tax, it leaves nothing of the price.")
    cost, margin = (
        settings.get("cost", optional(amount)),
        settings.get("list_margin", optional(share)),
    )
    if cost is None and margin is not None:
        if not list_price:
            raise settings.refuse("list_margin", "it needs a `list_price`. Add one, or a `cost`.")
        return round(list_price * (1 - margin)), 1 - kept
    return round(((cost or 0) + settings.get("fee", amount, 0)) / kept), 1 - kept


def least_price(settings: Section, amount: Amount, cost: int, cut: float) -> int:
    def read(margin: Any) -> float:
        if isinstance(margin, str):
            return cost / max(1 - share(margin) / (1 - cut), 1e-9)
        return cost + amount(margin) / (1 - cut)

    return max(ceil(settings.get("min_margin", read, 0) - 1e-6), cost + 1)


def within_bounds(
    settings: Section, amount: Amount, prices: tuple[int, ...], least: int
) -> tuple[int, ...]:
    """A floor or a ceiling may rule the list price out, or every price but itself."""
    floor, ceiling = (settings.get(key, optional(amount)) for key in ("floor", "ceiling"))
    low, high = max(floor or 0, least), ceiling or float("inf")
    if low > high:
        raise settings.refuse("ceiling", "it is below the floor, or the cost and `min_margin`.")
    inside = tuple(price for price in prices if low <= price <= high)
    return inside or (int(min(max(prices[-1], low), high)),)


def held_price(settings: Section, amount: Amount, list_price: int, cost: int) -> int:
    """A ceiling that leaves no margin may be why it is held."""
    floor, ceiling = (settings.get(key, optional(amount)) for key in ("floor", "ceiling"))
    return max(min(list_price, ceiling if ceiling and ceiling > cost else list_price), floor or 0)


def within_guardrails(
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
