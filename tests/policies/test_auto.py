import numpy as np
import pytest

from benchmarks.curves import generate
from benchmarks.estimate import errors
from benchmarks.regret import ratio
from pricer import Pricer
from pricer.evaluate.simulator import random_buyers, simulate
from pricer.policies import make_policy

CURVES = list(generate(20, seed=99))


def share_lost(name, prices, demand, buyers=20_000, runs=6, **options):
    prices, demand = np.array(prices), np.array(demand)
    policy = make_policy(name, {})
    trace = simulate(policy, prices, random_buyers(demand, 1), buyers=buyers, runs=runs, **options)
    return trace.share_lost(demand).mean()


@pytest.mark.parametrize(("delay", "lead"), [(0, 2), (1000, 1.5)])
def test_it_leads_thompson(delay, lead):
    ours, theirs = (
        np.array(
            [share_lost(name, c.prices, c.buy_probability, delay=delay, runs=3) for c in CURVES]
        )
        for name in ("auto", "thompson")
    )
    assert ratio(theirs, ours) > lead


@pytest.mark.parametrize(
    "demand",
    [
        lambda p: 0.6 * np.exp(-p / 90) * np.where(p > 70, 0.72, 1) * np.where(p > 150, 0.5, 1),
        lambda p: 0.5 / (1 + np.exp((p - 52) / 2)) + 0.28 / (1 + np.exp((p - 165) / 5)),
    ],
    ids=["cliffs", "two peaks"],
)
def test_it_does_not_get_stuck(demand):
    prices = np.arange(10.0, 201, 5)
    decide = random_buyers(demand(prices), 1)
    trace = simulate(make_policy("auto", {}), prices, decide, buyers=1_000_000, runs=18)
    regret, best = trace.regret(demand(prices)), (prices * demand(prices)).max()
    assert (regret[80] - regret[60]).max() < 0.005 * 250_000 * best  # the wrong peak would lose 14%


@pytest.mark.parametrize("prices", [[20, 60], [5, 6, 7, 45, 50, 400], np.linspace(10, 109.5, 200)])
def test_short_uneven_and_long_lists(prices):
    demand = np.clip(1 - np.array(prices) / 110, 0, 1)
    assert share_lost("auto", prices, demand, runs=3) < 0.02


def test_it_counts_quantities():
    """By sales alone 30 is best, but buyers take several units at low prices."""
    pricer, rng = Pricer([10, 15, 20, 25, 30], seed=1), np.random.default_rng(1)
    earned = 0
    for _ in range(8000):
        quote = pricer.quote()
        if rng.random() < 0.7 - quote.price / 100:
            quantity = 1 + rng.poisson({10: 4, 15: 4, 20: 1.5, 25: 0.5, 30: 0}[quote.price])
            pricer.record(quote.id, True, quantity=quantity)
            earned += quantity * quote.price
        else:
            pricer.record(quote.id, False)
    summary, best = pricer.summary(), 8000 * 15 * 0.55 * 5
    assert summary["best_price"] == 15
    assert earned > 0.93 * best
    assert summary["best_fixed_revenue"]["estimate"] == pytest.approx(best, rel=0.04)


@pytest.mark.parametrize("policy", ["auto", "uniform"])
def test_the_best_fixed_estimate_is_honest(policy):
    misses, covered = np.concatenate(
        [errors(policy, c, 10, 20_000, n) for n, c in enumerate(CURVES)]
    ).T
    assert abs(misses.mean()) < 0.01
    assert 0.9 <= covered.mean() <= 0.99


def summary_after(prices, demand, buyers):
    pricer, rng = (
        Pricer(prices, policy="epsilon-greedy", options={"epsilon": 1}, seed=1),
        np.random.default_rng(1),
    )
    quotes = pricer.quote_many(buyers)
    pricer.record_many(quotes.ids, rng.random(buyers) < np.interp(quotes.prices, prices, demand))
    return pricer.summary()


@pytest.mark.parametrize(
    ("demand", "edge"),
    [([0.9, 0.85, 0.8], "highest"), ([0.9, 0.2, 0.1], "lowest"), ([0.9, 0.8, 0.2], None)],
)
def test_the_summary_says_when_the_best_price_is_at_an_edge(demand, edge):
    summary = summary_after([10, 20, 30], demand, 3000)
    assert summary["best_at_edge"] == edge
    assert summary["contenders"] == [summary["best_price"]]
    assert [edge in note for note in summary["notes"]] == ([True] if edge else [])


def test_the_summary_says_when_prices_cannot_be_told_apart():
    summary = summary_after([10, 20, 21, 22, 40], [0.9, 0.63, 0.6, 0.573, 0.05], 1000)
    assert summary["contenders"] == [20, 21, 22]
    assert "cannot yet tell" in summary["notes"][0]
