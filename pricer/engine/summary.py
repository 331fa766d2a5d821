"""The shape of the one summary that every interface shows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType, field, to_builtins

from pricer.catalog import Product


class Interval(Struct):
    """An estimate and its 95% interval."""

    estimate: float
    low: float
    high: float


class PriceSummary(Struct):
    price: float
    offers: int
    sales: int
    revenue: float
    pending: int
    probability: float  # in the current plan
    listed: bool
    demand: Interval | None = None  # the share of buyers who would buy
    chance_best: float | None = None


class Holdout(Struct):
    """Settled offers since the share was last set, in each of the two groups."""

    share: float
    offers: int
    reward_per_offer: float
    priced_offers: int
    priced_reward_per_offer: float
    lift: Interval | None  # it holds however often you look; None until both groups have sales


class Summary(Struct, kw_only=True):
    product: str
    currency: str
    offers: int
    sales: int
    revenue: float
    best_price: float | None = None
    best_fixed_revenue: Interval | None = None
    margin: float | UnsetType = UNSET
    best_fixed_margin: Interval | UnsetType = UNSET
    best_at_edge: Literal["lowest", "highest"] | None = None
    contenders: list[float] = []  # the fewest prices that hold the best one with 95% chance
    notes: list[str] = []
    pending_offers: int
    pending_revenue: float
    excluded_revenue: float
    total_revenue: float
    stock: int | UnsetType = UNSET
    pin: float | UnsetType = UNSET
    paused: bool | UnsetType = UNSET
    holdout: Holdout | UnsetType = UNSET
    prices: list[PriceSummary]
    segment: str | UnsetType = UNSET
    segments: "list[Summary] | UnsetType" = UNSET

    def as_dict(self) -> dict[str, Any]:
        plain: dict[str, Any] = to_builtins(self)
        return plain

    def warn_at_edge(self) -> None:
        listed = [row.price for row in self.prices if row.listed]
        if len(listed) > 1 and self.best_price in (listed[0], listed[-1]):
            at_top = self.best_price == listed[-1]
            self.best_at_edge = "highest" if at_top else "lowest"
            self.notes.append(
                f"The best price is the {self.best_at_edge} listed, "
                f"so a {'higher' if at_top else 'lower'} one may earn more."
            )

    def warn_of_contenders(self, risk: float) -> None:
        covered, chances = 0.0, {row.price: row.chance_best or 0 for row in self.prices}
        for price in sorted(chances, key=lambda price: (price != self.best_price, -chances[price])):
            if covered < 0.95:
                self.contenders.append(price)
                covered += chances[price]
        self.contenders.sort()
        if len(rivals := self.contenders) > 1:
            self.notes.append(
                f"The data cannot yet tell the leading prices apart: {len(rivals)} of them, from "
                f"{rivals[0]:.15g} to {rivals[-1]:.15g}, may be best. Choosing "
                f"{self.best_price:.15g} now is expected to give up {risk:.1%}."
            )


class Gain(Struct):
    """Over what the list prices would have earned. None where there are no list prices."""

    lift: Interval | None = None
    extra_margin: Interval | None = None
    # From a holdout. These intervals hold however often you look.
    measured_lift: Interval | None = None
    measured_extra_margin: Interval | None = None


class Gains(Struct):
    shop: Gain = field(default_factory=Gain)
    categories: dict[str, Gain] = {}


def whole_shop(
    summaries: Sequence[Summary], products: Mapping[str, Product], gains: Gains | None = None
) -> dict[str, Any]:
    gains = gains or Gains()
    categories: defaultdict[str, list[Summary]] = defaultdict(list)
    for summary in summaries:
        if (product := products.get(summary.product)) and product.category:
            categories[product.category].append(summary)
    return {
        "products": to_builtins(summaries),
        "categories": {
            name: _added_up(members, gains.categories.get(name, Gain()))
            for name, members in categories.items()
        },
        "shop": _added_up(summaries, gains.shop),
    }


def _added_up(summaries: Sequence[Summary], gain: Gain) -> dict[str, Any]:
    names = "offers", "sales", "revenue", "total_revenue"
    totals = {name: sum(getattr(summary, name) for summary in summaries) for name in names}
    totals["margin"] = sum(
        each.revenue if each.margin is UNSET else each.margin for each in summaries
    )
    return {name: round(total, 6) for name, total in totals.items()} | dict(to_builtins(gain))
