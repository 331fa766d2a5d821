"""The simulator's page."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pricer.demand.posterior import posterior
from pricer.demand.shifts import present
from pricer.evaluate.comparison import Comparison, overall
from pricer.evaluate.report import page
from pricer.evaluate.wording import percent_range


def simulation_page(comparisons: Sequence[Comparison], setup: str) -> Iterator[str]:
    ranking = overall(comparisons)
    winner, lost = next(iter(ranking.items()))
    yield page.decision(
        f"{winner} loses least: {lost.estimate:.2%} of what the best fixed price earns."
    )
    yield page.paragraph(setup)
    rows = [(name, f"{s.estimate:.2%}", percent_range(s)) for name, s in ranking.items()]
    yield page.table(("Policy", "Share lost", "95% interval"), rows)
    if len(comparisons) > 1:
        yield page.table(
            ("Market", *ranking),
            [(c.name, *(f"{c.share_lost(p).mean():.2%}" for p in ranking)) for c in comparisons],
        )
    if len(comparisons) > page.MOST_CHARTED:
        yield page.paragraph(f"The first {page.MOST_CHARTED} markets are charted below.")
    for each in comparisons[: page.MOST_CHARTED]:
        yield page.heading(f"{each.name}: the best price is {each.best_price:g}")
        yield page.chart(
            _regret(each), "Regret over time: the mean, in a band that holds 80% of the runs."
        )
        yield page.chart(
            _prices(each),
            "Prices chosen over time, over all runs. Darker is more often. The best is dashed.",
        )
        yield page.chart(
            _demand(each),
            "Demand as learned in the first run, with its 95% band. The true demand is dashed.",
        )


def _regret(comparison: Comparison) -> Figure:
    figure = Figure(figsize=(9, 3.4))
    axes = figure.subplots()
    for (name, trace), colour in zip(comparison.traces.items(), cycle(page.COLOURS), strict=False):
        regret = comparison.regret(name)
        axes.plot(trace.buyers, regret.mean(axis=1), color=colour, label=name)
        low, high = np.quantile(regret, [0.1, 0.9], axis=1)
        axes.fill_between(trace.buyers, low, high, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel="Buyers", ylabel="Lost against the best fixed price", ylim=(0, None))
    axes.margins(x=0)
    axes.legend(loc="upper left")
    return figure


def _panels(comparison: Comparison) -> tuple[Figure, list[Axes]]:
    count = len(comparison.traces)
    columns = count if count <= 4 else 3
    rows = -(-count // columns)
    figure = Figure(figsize=(9, 2.6 * rows))
    panels = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    for unused in panels[count:]:
        unused.remove()
    return figure, panels[:count]


def _prices(comparison: Comparison) -> Figure:
    figure, panels = _panels(comparison)
    for (name, trace), axes in zip(comparison.traces.items(), panels, strict=True):
        shares = np.diff(trace.offers.mean(axis=1), axis=0) / np.diff(trace.buyers)[:, None]
        middles = (trace.buyers[1:] + trace.buyers[:-1]) / 2
        axes.pcolormesh(
            middles,
            comparison.prices,
            np.sqrt(shares.T),
            cmap="Blues",
            vmin=0,
            vmax=1,
            rasterized=True,
        )
        axes.axhline(comparison.best_price, color=page.COLOURS[1], linestyle="--", linewidth=1)
        axes.set(title=name, xlabel="Buyers")
        axes.locator_params(axis="x", nbins=3)
    panels[0].set_ylabel("Price")
    return figure


def _demand(comparison: Comparison) -> Figure:
    figure, panels = _panels(comparison)
    rng, prices = np.random.default_rng(0), comparison.prices
    for (name, trace), axes, colour in zip(
        comparison.traces.items(), panels, cycle(page.COLOURS), strict=False
    ):
        curves = posterior(present(trace.evidence[0]).evidence, rng, 1024).draw(rng)[0]
        low, middle, high = np.quantile(curves, [0.025, 0.5, 0.975], axis=0)
        axes.fill_between(prices, low, high, color=colour, alpha=0.2, linewidth=0)
        axes.plot(prices, middle, color=colour)
        axes.plot(prices, comparison.demand, color="black", linestyle="--", linewidth=1)
        axes.set(title=name, xlabel="Price")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    panels[0].set_ylabel("Would buy")
    return figure
