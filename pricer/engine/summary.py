"""The one summary behind the Python API, the commands, the metrics and the reports."""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType, to_builtins

from pricer.catalog import Product
from pricer.demand.estimate import estimate
from pricer.engine.account import Account, Arm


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
    prices: list[PriceSummary]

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
                f"The data cannot yet tell the leading prices apart: any of {len(rivals)} from "
                f"{rivals[0]:.15g} to {rivals[-1]:.15g} may be best. Choosing "
                f"{self.best_price:.15g} now is expected to give up {risk:.1%}."
            )


def tally(product: Product, account: Account) -> Summary:
    """The counts alone, with nothing estimated."""
    major, totals = product.currency.major, account.totals(product.cost)
    plan = account.plan.probabilities if account.plan else {}
    return Summary(
        product=product.name,
        currency=product.currency.code,
        offers=totals.offers,
        sales=totals.sales,
        revenue=major(totals.revenue),
        margin=major(totals.margin) if product.cost else UNSET,
        pending_offers=totals.pending_offers,
        pending_revenue=major(totals.pending_revenue),
        excluded_revenue=major(totals.excluded_revenue),
        total_revenue=major(totals.revenue + totals.pending_revenue + totals.excluded_revenue),
        prices=[
            PriceSummary(
                price=major(price),
                offers=arm.offers,
                sales=arm.sales,
                revenue=major(arm.revenue),
                pending=arm.pending,
                probability=plan.get(price, 0.0),
                listed=price in product.prices,
            )
            for price in _prices(product, account)
            for arm in [account.arms.get(price, Arm())]
        ],
    )


def summarise(product: Product, account: Account, beliefs: Account | None = None) -> Summary:
    """The estimates come from `beliefs`, if the account's own counts would mislead."""
    summary, currency, prices = tally(product, account), product.currency, _prices(product, account)
    net, gross = (
        (beliefs or account).evidence(prices, cost, currency) for cost in (product.cost, 0)
    )
    found = estimate(net, gross, [row.listed for row in summary.prices])

    def over_all_offers(per_offer: tuple[float, ...]) -> Interval:
        return Interval(*(round(each * summary.offers, currency.decimals) for each in per_offer))

    summary.best_fixed_revenue = over_all_offers(found.revenue)
    if product.cost:
        summary.best_fixed_margin = over_all_offers(found.reward)
    for row, demand, chance in zip(summary.prices, found.demand, found.chance_best, strict=True):
        row.demand, row.chance_best = Interval(*demand), chance
    if found.best is not None:
        summary.best_price = summary.prices[found.best].price
        summary.warn_at_edge()
        summary.warn_of_contenders(found.risk)
    return summary


def _prices(product: Product, account: Account) -> list[int]:
    used = {price for price, arm in account.arms.items() if arm.offers or arm.sales or arm.pending}
    return sorted(used.union(product.prices))
