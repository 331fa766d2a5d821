"""Numbers and tables as the terminal and the reports both write them."""

from collections.abc import Sequence

from pricer.engine.summary import Interval, Summary

Table = tuple[Sequence[str], list[Sequence[str]]]  # headings and rows


def amount(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.2f}" if round(value, 2) == value else f"{value:,.6f}".rstrip("0")


def percent_range(interval: Interval | None, decimals: int = 2) -> str:
    return f"{interval.low:.{decimals}%} to {interval.high:.{decimals}%}" if interval else ""


def price_table(summary: Summary) -> Table:
    headings = "Price", "Offers", "Sales", "Revenue", "Fitted demand (95%)", "Chance best", "Plan"
    rows = [
        (
            amount(row.price) + ("" if row.listed else " (unlisted)"),
            f"{row.offers:,}",
            f"{row.sales:,}",
            amount(row.revenue),
            percent_range(row.demand, 1),
            "" if row.chance_best is None else f"{row.chance_best:.0%}",
            f"{row.probability:.0%}" if row.probability else "",
        )
        for row in summary.prices
    ]
    filled = [index for index in range(len(headings)) if any(row[index] for row in rows)]
    return [headings[index] for index in filled], [[row[index] for index in filled] for row in rows]


def overview_table(summaries: Sequence[Summary]) -> Table:
    headings = "Product", "Offers", "Sales", "Revenue", "Best fixed revenue", "Best price"
    return headings, [
        (
            s.product,
            f"{s.offers:,}",
            f"{s.sales:,}",
            amount(s.revenue),
            amount(s.best_fixed_revenue.estimate if s.best_fixed_revenue else None),
            amount(s.best_price),
        )
        for s in summaries
    ]
