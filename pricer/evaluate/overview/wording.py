"""A shop's results in words and tables."""

from collections.abc import Iterator, Sequence

from pricer.engine.explain import REASONS
from pricer.engine.state import NEVER
from pricer.engine.summary import Interval
from pricer.evaluate.overview.results import Line, Results, Total
from pricer.evaluate.wording import Table, amount
from pricer.times import rfc3339


def period(results: Results) -> str:
    since, last = (
        rfc3339(min(at, results.shop.now))[:10] for at in (results.since, results.until - 1)
    )
    if results.since:
        return f"from {since} to {last}"
    if results.until < NEVER:
        return f"up to {last}"
    first = int(results.sales["start"].min()) if len(results.sales) else 0
    return f"since {rfc3339(first)[:10]}" if first else "since the start"


def money(total: Total, currency: str) -> str:
    return (
        f"Revenue {amount(total.revenue)} {currency} and margin {amount(total.margin)}, "
        f"from {total.units:,} units."
    )


def gain(total: Total, currency: str) -> Iterator[str]:
    found = total.gain
    for how, lift, extra in (
        ("Estimated", found.lift, found.extra_margin),
        ("Measured by the holdout", found.measured_lift, found.measured_extra_margin),
    ):
        if lift and extra and total.units:
            yield (
                f"{how}: {signed(extra.estimate)} {currency} of extra margin over the list prices "
                f"(95%: {between(extra)}), a lift of {lift.estimate:+.1%} "
                f"({lift.low:+.1%} to {lift.high:+.1%})."
            )


def category_table(totals: Sequence[Total]) -> Table:
    headings = "Category", "Products", "Revenue", "Margin", "Extra margin", "95% range", "Lift"
    return headings, [
        (
            each.name,
            *(f"{figure:,.0f}" for figure in (each.products, each.revenue, each.margin)),
            *((signed(extra.estimate), between(extra)) if extra else ("-", "")),
            f"{lift.estimate:+.1%}" if lift else "-",
        )
        for each in totals
        for lift, extra in [(each.gain.lift, each.gain.extra_margin)]
    ]


def product_table(lines: Sequence[Line]) -> Table:
    headings = "Product", "", "Price", "List price", "Units", "Revenue", "Margin", "Extra margin"
    return headings, [
        (
            each.product,
            "" if each.reason == "policy" else REASONS[each.reason],
            *map(amount, (each.price, each.list_price)),
            f"{each.units:,}",
            *map(amount, (each.revenue, each.margin)),
            "-" if each.extra_margin is None else signed(each.extra_margin),
        )
        for each in lines
    ]


def signed(value: float) -> str:
    return f"{round(value):+,}" if round(value) else "0"


def between(interval: Interval) -> str:
    return f"{signed(interval.low)} to {signed(interval.high)}"
