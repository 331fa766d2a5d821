from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pricer.catalog.sources import Source
from pricer.money import Currency
from pricer.policies.auto import Auto
from pricer.policies.base import Policy
from pricer.policies.shelf import ChangeLimits, Shelved
from pricer.times import DAY

MAX_PRICES = 200
MAX_SEGMENTS = 64


class Was(NamedTuple):
    """What an export's row was before."""

    product: str | None
    list_price: int
    # Told whether it is another product's now, gives what that needs as its `lowest_before`.
    lowest: Callable[[bool], list[tuple[int, int]]] = lambda has_moved: []


Earlier = Callable[[str, str, int], Was]  # from a row's name, its item and its price


def as_exported(name: str, item: str, price: int) -> Was:
    return Was(None, price)


@dataclass(frozen=True, slots=True)
class Product:
    """Money in minor units, times in milliseconds."""

    name: str
    currency: Currency
    prices: tuple[int, ...]  # ascending, and only those within the guardrails
    list_price: int | None
    cost: int  # the price at which a sale earns nothing, after any tax and fees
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
    day: int = DAY  # the catalog's
    cut: float = 0  # the share of each price that goes in tax and fees
    variants: tuple[str, ...] = ()
    hold: str | None = None  # why it stays at its list price
    floor: int = 1  # the least that its cost, `min_margin` and `floor` allow
    views: bool = True  # if its shop counts none, time on the shelf stands in for them
    stock_count: str = ""
    lowest_before: tuple[tuple[int, int], ...] = ()  # prices it had under another name, until when

    @property
    def limits(self) -> ChangeLimits | None:
        """With any, everyone sees one price."""
        return self.policy.limits if type(self.policy) is Shelved else None

    @property
    def turn(self) -> int:
        """How long a price under test stays: `min_interval`, in whole days."""
        interval = self.limits.min_interval if self.limits else 0
        return max(-(-interval // self.day), 1) * self.day

    @property
    def can_follow_shop(self) -> bool:
        """The shop's model tests by switching, and knows neither seasons nor segments."""
        policy, limits = self.policy, self.limits
        if limits and (limits.max_changes is not None or limits.change_cost):
            return False
        is_auto = type(policy.policy if isinstance(policy, Shelved) else policy) is Auto
        return bool(self.list_price and is_auto) and not (
            self.season or self.season_end or self.segments
        )

    @property
    def fallback(self) -> int:
        """The price to show when no worker answers."""
        if self.list_price:
            return min(max(self.list_price, self.prices[0]), self.prices[-1])
        return self.prices[len(self.prices) // 2]

    def within(
        self, floor: float | None, ceiling: float | None, prices: tuple[int, ...] = ()
    ) -> tuple[int, ...]:
        """Its prices, or these, inside a request's own limits, which are in major units."""
        prices = prices or self.prices
        if floor is None and ceiling is None:
            return prices
        low, high = floor or 0, float("inf") if ceiling is None else ceiling
        return tuple(price for price in prices if low <= price / self.currency.scale <= high)

    def is_near(self, price: int) -> bool:
        """To its prices, give or take a storefront's rounding. Any other was a sale, not a test."""
        return 0.98 * self.prices[0] <= price <= 1.02 * self.prices[-1]


@dataclass(frozen=True, slots=True)
class Catalog:
    currency: Currency
    seed: int
    products: dict[str, Product]
    document: Mapping[str, Any] = field(default_factory=dict)  # what it was parsed from
    items: dict[str, str] = field(default_factory=dict)  # the product of each variant
    notes: Sequence[str] = ()  # on what its export says that was not used
    sources: tuple[Source, ...] = ()
