"""A replay's page. It opens with the decision."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pricer.engine.summary import Summary
from pricer.evaluate.replay.answer import Answer
from pricer.evaluate.report import page
from pricer.evaluate.wording import overview_table, price_table


def replay_page(answers: Sequence[Answer], notes: Sequence[str]) -> Iterator[str]:
    by_revenue = sorted(answers, key=lambda a: (a.summary.best_price is None, -a.summary.revenue))
    shown = by_revenue[: page.MOST_CHARTED]
    if len(answers) > len(shown):
        named = sum(answer.summary.best_price is not None for answer in answers)
        yield page.decision(
            f"The log names a best price for {named:,} of {len(answers):,} products."
        )
    for answer in shown:
        yield page.decision(f"{answer.summary.product}: {answer.decision}")
    yield from map(page.paragraph, notes)
    for answer in shown:
        summary = answer.summary
        yield page.heading(summary.product)
        yield from map(page.paragraph, summary.notes)
        if answer.basis != "insufficient":
            yield page.chart(
                _curves(summary), "Bands are 95% intervals. Dots are what the offers showed."
            )
        for table in (price_table(summary), *answer.tables()):
            yield page.table(*table)
    if len(answers) > len(shown):
        yield page.heading("All products")
        yield page.table(*overview_table([answer.summary for answer in by_revenue]))


def _curves(summary: Summary) -> Figure:
    rows = [row for row in summary.prices if row.demand]
    prices = np.array([row.price for row in rows])
    bands = np.array([(d.estimate, d.low, d.high) for row in rows if (d := row.demand)]).T
    seen = np.array([row.sales / row.offers if row.offers else np.nan for row in rows])
    figure = Figure(figsize=(9, 3))
    demand, revenue = figure.subplots(1, 2)
    for axes, scale, label in (
        (demand, 1, "Would buy"),
        (revenue, prices, "Revenue from each buyer"),
    ):
        middle, low, high = bands * scale
        axes.fill_between(prices, low, high, color=page.COLOURS[0], alpha=0.2, linewidth=0)
        axes.plot(prices, middle, color=page.COLOURS[0])
        axes.plot(prices, seen * scale, "o", color="black", markersize=3)
        axes.axvline(summary.best_price or 0, color=page.COLOURS[1], linestyle="--", linewidth=1)
        axes.set(xlabel="Price", ylabel=label, ylim=(0, None))
    demand.yaxis.set_major_formatter(PercentFormatter(1))
    return figure
