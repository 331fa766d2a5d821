"""What needs a look."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec import Struct

from pricer.demand.evidence import Array
from pricer.evaluate.overview.results import Results
from pricer.times import rfc3339

_MISSED_SALES = 10  # that the views since the last order would usually have brought
_VIEWS_WITH_NO_SALE, _SALES_WITH_NO_VIEW = 500, 10
_SQUEEZED, _COST_DAYS = 0.8, 90  # of the margin that its recent costs would leave
_IN_A_ROW, _MANY_PRODUCTS = 3, 10
_MOST_NAMED = 3


class Concern(Struct):
    kind: Literal[
        "catalog", "paused", "no_orders", "no_views", "storefront", "margin", "held", "edge"
    ]
    text: str
    products: list[str] = []  # those that sell most come first

    def in_words(self) -> str:
        count, named = len(self.products), ", ".join(self.products[:_MOST_NAMED])
        more = f" and {count - _MOST_NAMED:,} more" * (count > _MOST_NAMED)
        return f"For {named}{more}, {self.text[0].lower()}{self.text[1:]}" if count else self.text


def concerns(results: Results, category: str | None = None) -> list[Concern]:
    """The most pressing first."""
    lines = results.lines
    places = sorted(
        (at for at, line in enumerate(lines) if category in (None, line.category)),
        key=lambda at: -lines[at].revenue,
    )
    found = list(_of_the_shop(results))
    for kind, text, is_so in _of_products(results):
        if names := [lines[at].product for at in places if is_so[at]]:
            found.append(Concern(kind, text, names))
    return found


def _of_the_shop(results: Results) -> Iterator[Concern]:
    shop, sales = results.shop, results.sales
    if shop.refusal:
        yield Concern("catalog", f"The workers cannot use the catalog applied last: {shop.refusal}")
    if shop.paused:
        yield Concern("paused", "Everything is paused.")
    sold = sales["start"][sales["units"] > 0]
    arms = [arm for _, state in results.members for arm in state.arms.values()]
    views = sum(arm.offers + arm.pending - arm.timed for arm in arms)
    if not len(sold) and views >= _VIEWS_WITH_NO_SALE:
        text = f"{views:,} views and no orders at all. Check that orders reach the pricer."
        yield Concern("no_orders", text)
    elif len(sold) and (days := results.appraisal.sales) is not None:
        rows, later = days.rows, days.rows["start"] > sold.max()
        usual = rows["sales"][~later].sum() / max(rows["views"][~later].sum(), 1)
        if usual * rows["views"][later].sum() >= _MISSED_SALES:
            text = f"No orders have arrived since {rfc3339(int(sold.max()))[:10]}."
            yield Concern("no_orders", f"{text} Check that they still reach the pricer.")
    if sum(arm.sales for arm in arms) >= _SALES_WITH_NO_VIEW and not any(a.offers for a in arms):
        text = "Orders arrive with no views, and teach nothing. Send views, or set `views = false`."
        yield Concern("no_views", text)


def _of_products(
    results: Results,
) -> Iterator[tuple[Literal["storefront", "margin", "held", "edge"], str, Array]]:
    products = [product for product, _ in results.members]
    off_shelf = np.array([state.off_shelf for _, state in results.members])
    sellers = np.count_nonzero(results.sums("units", results.sales["units"] > 0))
    is_general = np.count_nonzero(off_shelf) >= max(_MANY_PRODUCTS, sellers / 2)
    text = "The storefront is not showing the published price. Check that it takes up the feed."
    yield "storefront", text, off_shelf >= (1 if is_general else _IN_A_ROW)

    recent = results.sales["start"] >= results.shop.now - _COST_DAYS * results.day
    units, revenue, cost = (results.sums(name, recent) for name in ("units", "revenue", "cost"))
    price, today, cut = np.array([(each.fallback, each.cost, each.cut) for each in products]).T
    before = (cost - cut * revenue) / (1 - cut) / np.maximum(units, 1)
    if (days := results.appraisal.sales) is not None:  # views have a cost too, with no sale
        rows = days.rows["start"] >= results.shop.now - _COST_DAYS * results.day
        lowest = np.full(len(days.products), np.inf)
        np.minimum.at(lowest, days.product[rows], days.rows["cost"][rows])
        known = {
            each.name: least for each, least in zip(days.products, lowest.tolist(), strict=True)
        }
        before = np.where(units > 0, before, [known.get(each.name, np.inf) for each in products])
    squeezed = (before > 0) & (today > before + 1) & (price - today < _SQUEEZED * (price - before))
    squeezed |= today >= price
    yield (
        "margin",
        "A higher cost has squeezed the margin. The list price may need to rise.",
        squeezed,
    )

    held = np.array([each.hold is not None for each in products]) & ~squeezed
    yield "held", "The list price is being kept. `pricer check` says why.", held

    best = [results.best_price(at) if len(p.prices) > 2 else None for at, p in enumerate(products)]
    for end, which, beyond in ((-1, "top", "higher"), (0, "bottom", "lower")):
        at_edge = [
            price == each.prices[end] != each.list_price
            for price, each in zip(best, products, strict=True)
        ]
        text = f"The best price is at the {which} edge of its range. A {beyond} one may earn more."
        yield "edge", text, np.array(at_edge)
