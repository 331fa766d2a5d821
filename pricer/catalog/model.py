from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pricer.money import Currency
from pricer.policies.base import Policy

MAX_PRICES = 200
MAX_SEGMENTS = 64


@dataclass(frozen=True, slots=True)
class Product:
    """Money in minor units, times in milliseconds."""

    name: str
    currency: Currency
    prices: tuple[int, ...]  # ascending, and only those within the guardrails
    list_price: int | None
    cost: int
    policy: Policy  # with any limits on price changes
    window: int
    remember: int
    refund_window: int
    sticky: int
    stale_after: int
    holdout: float
    stock: int | None
    season: int | None  # from the first offer
    season_end: int | None
    segments: tuple[str, ...]
    category: str | None

    @property
    def fallback(self) -> int:
        """The price to show when no worker answers."""
        return self.list_price or self.prices[len(self.prices) // 2]

    def within(self, floor: float | None, ceiling: float | None) -> tuple[int, ...]:
        """The prices inside a request's own limits, which are in major units."""
        if floor is None and ceiling is None:
            return self.prices
        low, high = floor or 0, float("inf") if ceiling is None else ceiling
        return tuple(price for price in self.prices if low <= price / self.currency.scale <= high)


@dataclass(frozen=True, slots=True)
class Catalog:
    currency: Currency
    seed: int
    products: dict[str, Product]
    document: Mapping[str, Any] = field(default_factory=dict)  # what it was parsed from
