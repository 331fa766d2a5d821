"""With every buyer's valuation known, the answer is exact."""

from dataclasses import replace

import numpy as np

from pricer.catalog import Product
from pricer.demand.evidence import Array
from pricer.engine.state import Arm, ProductState
from pricer.engine.summarise import summarise
from pricer.engine.summary import Interval, Summary
from pricer.evaluate.comparison import mean_interval, read_policy
from pricer.evaluate.markets import Panel, price_grid
from pricer.evaluate.replay.answer import Answer, PolicyValue, Question
from pricer.evaluate.replay.rejection import GROWTH
from pricer.evaluate.simulator import Trace, simulate
from pricer.evaluate.wording import amount
from pricer.logs.model import ProductLog

_RUNS, _MOST_BUYERS_IN_ALL_RUNS = 20, 5_000_000


def in_hindsight(log: ProductLog, product: Product, listed: bool, question: Question) -> Answer:
    """If the product's prices are not `listed` by the user, the best price may be any at all."""
    assert log.valuations is not None
    scale, panel, buyers = product.currency.scale, Panel(log.valuations), len(log.valuations)
    cost = product.cost / scale
    if not listed:
        grid = {round(price * scale) for price in price_grid(panel)}
        product = replace(
            product,
            prices=tuple(sorted(p for p in grid if p > product.cost)) or (product.cost + 1,),
        )
    prices = np.array(product.prices) / scale
    # A valuation with more decimals than the currency has can only be charged rounded down.
    candidates = prices if listed else np.unique(np.floor(log.valuations * scale + 1e-6)) / scale
    sales = (panel.demand(candidates) * buyers).round()
    best = int(((candidates - cost) * sales).argmax())
    price, revenue = float(candidates[best]), round(float(candidates[best] * sales[best]), 6)
    reward = round(revenue - cost * float(sales[best]), 6)

    traces = {
        name: _run(name, log, prices, cost, question.seed) for name in question.policies or ["auto"]
    }
    policies = [
        PolicyValue.of(name, buyers, mean_interval(trace.sales @ (prices - cost) / buyers), buyers)
        for name, trace in traces.items()
    ]
    summary = _first_run(product, next(iter(traces.values())), panel)
    summary.notes = [
        f"Offers, sales and revenue are from one run of {policies[0].policy} on these buyers."
    ]
    summary.best_fixed_revenue = Interval(revenue, revenue, revenue)
    if cost:
        summary.best_fixed_margin = Interval(reward, reward, reward)
    if reward <= 0:
        summary.best_price, summary.contenders = None, []
        return Answer(summary, "No buyer here would pay any of these prices.", "insufficient")
    summary.best_price, summary.contenders = price, [price]
    summary.best_at_edge = None
    if listed:
        summary.warn_at_edge()
    for row in summary.prices:
        row.chance_best = float(row.price == price)
    decision = (
        f"Charge {amount(price)}. For these {buyers:,} buyers that is exact: it earns "
        f"{amount(reward)}. Learning it as they came, {policies[0].policy} would have earned "
        f"{policies[0].reward.estimate / reward:.1%} of that."
    )
    return Answer(summary, decision, "exact", policies=policies)


def _run(name: str, log: ProductLog, prices: Array, cost: float, seed: int) -> Trace:
    assert log.valuations is not None
    buyers = len(log.valuations)
    runs = min(max(_MOST_BUYERS_IN_ALL_RUNS // buyers, 2), _RUNS)
    queues = np.broadcast_to(log.valuations[:, None], (buyers, runs))
    if log.times is None:  # the file's order may be no more than how it was sorted
        queues = np.random.default_rng(seed).permuted(queues, axis=0)
    policy = read_policy(name, buyers)
    policy.check(prices.tolist())
    return simulate(
        policy,
        prices,
        lambda run, first, picks: queues[first : first + len(picks), run] >= prices[picks],
        buyers=buyers,
        runs=runs,
        cost=cost,
        seed=seed,
        growth=GROWTH,
        checkpoints=1,
    )


def _first_run(product: Product, trace: Trace, panel: Panel) -> Summary:
    offers, sales = (counts[0].astype(int).tolist() for counts in (trace.offers[-1], trace.sales))
    arms = {
        price: Arm(offered, sold, price * sold, sold, squares=sold)
        for price, offered, sold in zip(product.prices, offers, sales, strict=True)
    }
    (state := ProductState(arms)).restate(product.cost, product.cut)
    summary = summarise(product, state)
    for row, share in zip(
        summary.prices, panel.demand(trace.evidence[0].prices).tolist(), strict=True
    ):
        row.demand = Interval(share, share, share)
    return summary
