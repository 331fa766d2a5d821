"""What the commands print. Users' text is never read as markup."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec import json
from rich import box
from rich.console import Console, Group, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from pricer.engine.state import Inputs
from pricer.engine.summary import Interval, PriceSummary, Summary
from pricer.offline.wording import amount, percent_range
from pricer.times import rfc3339

_MOST_IN_DETAIL = 20
_BARS = " ▁▂▃▄▅▆▇█"

out = Console(
    markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120
)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def print_json(result: object) -> None:
    print(json.format(json.encode(result), indent=2).decode())


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[..., None]]:
    """A bar on stderr. Call what it yields to move it on."""
    columns = label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done=1: bar.advance(task, done)


def plain(text: str) -> str:
    """Control characters in a name could drive the terminal."""
    return text if text.isprintable() else repr(text)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, heading in enumerate(headings):
        grid.add_column(
            heading, justify="left" if index < text_columns else "right", overflow="fold"
        )
    for row in rows:
        grid.add_row(*map(plain, row))
    return grid


def summaries(products: Sequence[Summary]) -> RenderableType:
    if len(products) <= _MOST_IN_DETAIL:
        return Group(*map(_detail, products))
    rows = [
        (
            s.product,
            f"{s.offers:,}",
            f"{s.sales:,}",
            *map(amount, (s.revenue, s.best_fixed_revenue.estimate, s.best_price)),
        )
        for s in products
    ]
    return Group(
        table(("Product", "Offers", "Sales", "Revenue", "Best fixed", "Best price"), rows), ""
    )


def inputs(counts: Inputs, watermark: int) -> str:
    if not watermark:
        return "No worker has read every partition yet."
    return (
        f"Inputs read up to {rfc3339(watermark)}: {counts.applied:,} applied, "
        f"{counts.duplicate:,} duplicate, {counts.rerouted:,} re-routed, "
        f"{counts.dead_lettered:,} dead-lettered, {counts.waiting:,} waiting."
    )


def shop_floor(products: Sequence[Summary], served: int, buyers: int) -> RenderableType:
    rows = []
    for s in products:
        busiest = max(row.offers for row in s.prices) or 1
        bars = "".join(_BARS[-(-8 * row.offers // busiest)] for row in s.prices)
        spread = f"{s.prices[0].price:>5.0f} {bars} {s.prices[-1].price:<4.0f}"
        share = _share(s.revenue, s.best_fixed_revenue.estimate)
        rows.append((s.product, spread, amount(s.best_price), amount(s.revenue), share))
    headings = "Product", "Offers by price", "Best so far", "Revenue", "Of best fixed"
    return Group(Text(f"Buyer {served:,} of {buyers:,}\n", style="bold"), table(headings, rows, 2))


def against_truth(
    products: Sequence[Summary], truths: Sequence[tuple[float, float]]
) -> RenderableType:
    rows = [
        (
            s.product,
            *map(amount, (s.best_price, price, s.revenue, round(each * s.offers, 2))),
            _share(s.revenue, each * s.offers),
        )
        for s, (price, each) in zip(products, truths, strict=True)
    ]
    headings = "Product", "Learned", "True best", "Earned", "Best would earn", "Share"
    title = Text("Against the true demand, which the pricer never saw", style="bold")
    return Group(title, table(headings, rows))


def _detail(s: Summary) -> RenderableType:
    best = "no best price yet" if s.best_price is None else f"best price {amount(s.best_price)}"
    lines = [f"{s.sales:,} sales from {s.offers:,} offers"]
    lines.append(_against_best("Revenue", s.revenue, s.best_fixed_revenue))
    if isinstance(s.margin, float) and isinstance(s.best_fixed_margin, Interval):
        lines.append(_against_best("Margin", s.margin, s.best_fixed_margin))
    if s.pending_offers or s.total_revenue != s.revenue:
        lines.append(
            f"Total revenue {amount(s.total_revenue)}, with {amount(s.pending_revenue)} from "
            f"{s.pending_offers:,} pending offers and {amount(s.excluded_revenue)} excluded"
        )
    headings = "Price", "Offers", "Sales", "Revenue", "Demand (95%)", "Chance best", "Plan"
    return Group(
        Text(f"{plain(s.product)}: {best} {s.currency * (s.best_price is not None)}", style="bold"),
        *lines,
        *s.notes,
        table(headings, map(_price_row, s.prices), text_columns=0),
        "",
    )


def _against_best(what: str, earned: float, best: Interval) -> str:
    return (
        f"{what} {amount(earned)}; best fixed price {amount(best.estimate)} "
        f"(95%: {best.low:,.0f} to {best.high:,.0f})"
    )


def _price_row(row: PriceSummary) -> tuple[str, ...]:
    return (
        amount(row.price) + ("" if row.listed else " (retired)"),
        f"{row.offers:,}",
        f"{row.sales:,}",
        amount(row.revenue),
        percent_range(row.demand, 1),
        f"{row.chance_best:.0%}",
        f"{row.probability:.0%}" if row.probability else "",
    )


def _share(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "-"
