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
    demand: Interval  # the share of buyers who would buy
    chance_best: float
    listed: bool


class Summary(Struct, kw_only=True):
    product: str
    currency: str
    offers: int
    sales: int
    revenue: float
    best_price: float | None
    best_fixed_revenue: Interval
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


def summarise(product: Product, account: Account) -> Summary:
    currency, cost = product.currency, product.cost
    used = {price for price, arm in account.arms.items() if arm.offers or arm.pending}
    prices = sorted(used.union(product.prices))
    arms = [account.arms.get(price, Arm()) for price in prices]
    listed = [price in product.prices for price in prices]
    found = estimate(
        account.evidence(prices, cost, currency), account.evidence(prices, 0, currency), listed
    )
    totals = account.totals(cost)
    offers, revenue = totals.offers, totals.revenue
    plan = account.plan.probabilities if account.plan else {}

    def over_all_offers(per_offer: tuple[float, ...]) -> Interval:
        return Interval(*(round(amount * offers, currency.decimals) for amount in per_offer))

    summary = Summary(
        product=product.name,
        currency=currency.code,
        offers=offers,
        sales=totals.sales,
        revenue=currency.major(revenue),
        best_price=None if found.best is None else currency.major(prices[found.best]),
        best_fixed_revenue=over_all_offers(found.revenue),
        pending_offers=totals.pending_offers,
        pending_revenue=currency.major(account.pending_revenue),
        excluded_revenue=currency.major(account.excluded_revenue),
        total_revenue=currency.major(revenue + account.pending_revenue + account.excluded_revenue),
        prices=[
            PriceSummary(
                price=currency.major(price),
                offers=arm.offers,
                sales=arm.sales,
                revenue=currency.major(arm.revenue),
                pending=arm.pending,
                probability=plan.get(price, 0.0),
                demand=Interval(*found.demand[index]),
                chance_best=found.chance_best[index],
                listed=listed[index],
            )
            for index, (price, arm) in enumerate(zip(prices, arms, strict=True))
        ],
    )
    if cost:
        summary.margin = currency.major(totals.margin)
        summary.best_fixed_margin = over_all_offers(found.reward)
    if summary.best_price is not None:
        _add_cautions(summary, found.risk)
    return summary


def _add_cautions(summary: Summary, risk: float) -> None:
    listed = [row for row in summary.prices if row.listed]
    if len(listed) > 1 and summary.best_price in (listed[0].price, listed[-1].price):
        at_top = summary.best_price == listed[-1].price
        summary.best_at_edge = "highest" if at_top else "lowest"
        summary.notes.append(
            f"The best price is the {summary.best_at_edge} listed, "
            f"so a {'higher' if at_top else 'lower'} one may earn more."
        )
    covered = 0.0
    for row in sorted(listed, key=lambda row: (row.price != summary.best_price, -row.chance_best)):
        if covered < 0.95:
            summary.contenders.append(row.price)
            covered += row.chance_best
    summary.contenders.sort()
    if len(rivals := summary.contenders) > 1:
        summary.notes.append(
            f"The data cannot yet tell the leading prices apart: any of {len(rivals)} from "
            f"{rivals[0]:.15g} to {rivals[-1]:.15g} may be best. Choosing "
            f"{summary.best_price:.15g} now is expected to give up {risk:.1%}."
        )
