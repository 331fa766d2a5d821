"""What the commands print. Users' text is never read as markup."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec import json
from rich import box
from rich.console import Console, Group, RenderableType
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from pricer.engine.explain import lift_in_words
from pricer.engine.summary import Interval, Summary
from pricer.errors import plain
from pricer.evaluate.wording import amount, overview_table, price_table
from pricer.times import rfc3339

if TYPE_CHECKING:
    from pricer.engine.standing import Standing
    from pricer.evaluate.overview.results import Line, Results
    from pricer.evaluate.replay.answer import Answer
    from pricer.stream.sources.sample import Sample

_MOST_IN_DETAIL = 20
_BARS = " ▁▂▃▄▅▆▇█"

out = Console(
    markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120
)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def print_json(result: object) -> None:
    sys.stdout.buffer.write(json.format(json.encode(result), indent=2) + b"\n")


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[..., None]]:
    """A bar on stderr. Call what it yields to move it on."""
    columns = label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done=1: bar.advance(task, done)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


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
    return Group(table(*overview_table(products)), "")


def overview(
    results: "Results", lines: "Sequence[Line]", category: str | None, top: int
) -> RenderableType:
    from pricer.evaluate.overview import wording
    from pricer.evaluate.overview.concerns import concerns

    (whole, categories), code = results.totals, results.shop.catalog.currency.code
    if category is not None:
        whole, categories = next(each for each in categories if each.name == category), []
    title = f"{whole.name}, {counted(whole.products, 'product')}, {wording.period(results)}"
    parts: list[RenderableType] = [Text(plain(title), style="bold"), wording.money(whole, code)]
    parts += [*wording.gain(whole, code), ""]
    if found := concerns(results, category):
        parts += [
            Text("Needs a look", style="bold"),
            *(plain(f"- {c.in_words()}") for c in found),
            "",
        ]
    for rows, as_table, texts in (
        (categories, wording.category_table, 1),
        (lines, wording.product_table, 2),
    ):
        if rows:
            parts.append(table(*as_table(rows[: top or None]), texts))  # type: ignore[arg-type]
            parts += [f"And {len(rows) - top:,} more: --top 0 shows all."] * (0 < top < len(rows))
            parts.append("")
    return Group(*parts)


def one_line(results: "Results", line: "Line") -> RenderableType:
    from pricer.evaluate.overview import wording

    return Group(wording.period(results).capitalize(), table(*wording.product_table([line]), 2), "")


def replayed(answers: "Sequence[Answer]", notes: Sequence[str]) -> RenderableType:
    parts: list[RenderableType] = []
    named = [answer for answer in answers if answer.basis != "insufficient"]
    if len(named) <= _MOST_IN_DETAIL:
        for answer in answers if len(answers) <= _MOST_IN_DETAIL else named:
            s = answer.summary
            parts += [Text(plain(f"{s.product}: {answer.decision}"), style="bold"), *_lines(s)]
            parts += [
                part for each in (price_table(s), *answer.tables()) for part in (table(*each), "")
            ]
    else:
        parts += [table(*overview_table([answer.summary for answer in named])), ""]
        if observed := sum(answer.basis == "observational" for answer in named):
            parts.append(
                f"{observed:,} of these are observational: their prices may not be random."
            )
    if len(answers) > _MOST_IN_DETAIL:
        why = Counter(answer.decision for answer in answers if answer.basis == "insufficient")
        parts += [f"{count:,} products: {decision}" for decision, count in why.most_common()]
        total = round(sum(answer.summary.total_revenue for answer in answers), 6)
        parts.append(f"Total revenue of all {len(answers):,} products: {amount(total)}.")
    return Group(*parts, *map(plain, notes))


def inputs(shop: "Standing") -> Iterator[str]:
    if (counts := shop.inputs) and not shop.watermark:
        yield "No worker has read every partition yet."
    elif counts:
        yield (
            f"Inputs read up to {rfc3339(shop.watermark)}: {counts.applied:,} applied, "
            f"{counts.duplicate:,} duplicate, {counts.rerouted:,} re-routed, "
            f"{counts.dead_lettered:,} dead-lettered, {counts.waiting:,} waiting."
        )
    for topic, results in shop.sources.items():
        yield f"From {topic}: {_results(results) or 'nothing yet'}."


def _results(counts: Mapping[str, int]) -> str:
    words = {"view": "views", "order": "order lines", "refund": "refund lines"}
    words |= {"outside": "outside the catalog", "dead_lettered": "dead-lettered"}
    return ", ".join(f"{count:,} {words.get(name, name)}" for name, count in counts.items())


def sampled(sample: "Sample") -> RenderableType:
    results = _results(sample.results)
    title = f"\n{sample.source}: {sample.matching:,} of the last {sample.records:,} records"
    rows = [
        (role, found.path, f"{found.share:.0%}", ", ".join(found.examples))
        for role, found in sample.paths.items()
    ]
    parts: list[RenderableType] = [Text(title + f" ({results})" * bool(results), style="bold")]
    parts += [table(("", "Path", "Found in", "Such as"), rows, 4)] if rows else []
    return Group(*parts, *map(plain, sample.notes))


def shop_floor(products: Sequence[Summary], served: int, buyers: int) -> RenderableType:
    rows = []
    for s in products:
        busiest = max(row.offers for row in s.prices) or 1
        bars = "".join(_BARS[-(-8 * row.offers // busiest)] for row in s.prices)
        spread = f"{s.prices[0].price:>5.0f} {bars} {s.prices[-1].price:<4.0f}"
        share = _share(s.revenue, s.best_fixed_revenue.estimate if s.best_fixed_revenue else 0)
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
    best = "no best price yet"
    if s.best_price is not None:
        best = f"best price {amount(s.best_price)} {s.currency}"
    title = Text(f"{plain(s.product)}: {best}", style="bold")
    return Group(title, *_lines(s), table(*price_table(s), text_columns=0), "")


def _lines(s: Summary) -> list[str]:
    lines = [f"Offers {s.offers:,}; sales {s.sales:,}"] if s.offers or not s.sales else []
    lines.append(f"Revenue {amount(s.revenue)}{_beside(s.best_fixed_revenue)}")
    if isinstance(s.margin, float):
        lines.append(f"Margin {amount(s.margin)}{_beside(s.best_fixed_margin or None)}")
    if s.pending_offers or s.total_revenue != s.revenue:
        lines.append(
            f"Total revenue {amount(s.total_revenue)}, with {amount(s.pending_revenue)} from "
            f"{s.pending_offers:,} pending offers and {amount(s.excluded_revenue)} excluded"
        )
    if s.holdout:
        lines.append(lift_in_words(s.holdout))
    for own in s.segments or ():
        lines.append(
            plain(
                f"Segment {own.segment}: {own.offers:,} offers, best price {amount(own.best_price)}"
            )
        )
    return lines + s.notes


def _beside(best: Interval | None) -> str:
    if best is None:
        return ""
    unsure = f" (95%: {best.low:,.0f} to {best.high:,.0f})" if best.low < best.high else ""
    return f"; the best fixed price would have earned {amount(best.estimate)}{unsure}"


def _share(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "-"
