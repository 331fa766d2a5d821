"""What every policy owes the engine."""

from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pricer import Evidence, InputError, Plan, Policy, Pricer
from pricer.evaluate.simulator import random_buyers, simulate
from pricer.events import Arrival, Outcome
from pricer.policies import POLICIES, make_policy
from tests.engine.driver import InMemory, InRedis

PLUG_IN = "benchmarks.estimate:Uniform"
every_policy = pytest.mark.parametrize("name", [*POLICIES, PLUG_IN])
SEASON = {"stock": 10**6, "season": "1h"}
learners = pytest.mark.parametrize(
    "name", sorted(POLICIES.keys() - {"fixed", "greedy", "besbes-zeevi"})
)

PRICES = np.array([10.0, 20.0, 30.0, 40.0])
DEMAND = np.array([0.95, 0.9, 0.25, 0.05])


@every_policy
@settings(max_examples=25)
@given(
    count=st.sampled_from([1, 2, 3, 20, 200]),
    scale=st.sampled_from([0, 1, 100, 10**9]),
    rate=st.sampled_from([0, 0.001, 0.5, 1]),
    basket=st.sampled_from([1, 0, 0.5, 1000]),
    seed=st.integers(0, 99),
)
def test_probabilities_are_valid_on_any_evidence(name, count, scale, rate, basket, seed):
    rng = np.random.default_rng(seed)
    prices = np.cumsum(rng.lognormal(0, 2, count))
    offers = rng.poisson(scale * rng.random((2, count)) ** 8)
    evidence = Evidence.of_counts(
        prices, offers, rng.binomial(offers, rate), prices[0] * seed / 100
    )
    evidence.reward *= basket
    evidence.squares *= basket**2
    evidence.weighted += count * evidence.reward
    evidence.pending += rng.poisson(scale / 10, offers.shape)
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        plan = make_policy(name, {}).plan(evidence, {}, rng)
    assert plan.probabilities.shape == offers.shape
    assert plan.probabilities.min() >= 0
    assert plan.probabilities.sum(axis=1) == pytest.approx(1)
    assert plan.holds >= 1


def prices_offered(shop):
    luck, offered, answers = np.random.default_rng(0), [], []
    for step in range(25):
        quotes = shop.step([Arrival(f"{step}-{n}", "tea") for n in range(8)], answers)
        answers = [
            Outcome(q.id, "tea", "bought" if luck.uniform(0, 40) >= q.price else "declined")
            for q in quotes
        ]
        shop.now += 150_000
        offered += [(quote.price, quote.probability) for quote in quotes]
    return offered


@every_policy
def test_the_same_seed_gives_the_same_quotes_through_restarts(servers, name):
    steady = prices_offered(InMemory().open(policy=name, horizon=200, **SEASON))
    assert prices_offered(InMemory().open(policy=name, horizon=200, **SEASON)) == steady
    with closing(InRedis(servers["PRICER_REDIS"])) as restarted:
        assert prices_offered(restarted.open(policy=name, horizon=200, **SEASON)) == steady


@learners
@pytest.mark.parametrize("delay", [0, 500])
def test_it_learns_with_or_without_delay(name, delay):
    policy = make_policy(name, {}, horizon=8000)
    trace = simulate(policy, PRICES, random_buyers(DEMAND, 1), buyers=8000, runs=5, delay=delay)
    late = (trace.offers[-1] - trace.offers[60]).mean(axis=0)
    assert late[1] > 0.6 * late.sum()


@learners
def test_it_learns_from_batches_and_spreads_the_first(name):
    pricer, rng = Pricer(PRICES, policy=name, horizon=6000, seed=1), np.random.default_rng(1)
    for batch in range(12):
        quotes = pricer.quote_many(500)
        assert batch or len(set(quotes.prices)) > 1
        pricer.record_many(quotes.ids, rng.random(500) < DEMAND[PRICES.searchsorted(quotes.prices)])
    assert (quotes.prices == 20).mean() > 0.5
    assert pricer.summary()["best_price"] == 20


def test_a_faulty_plug_in_sets_no_price():
    class Broken(Policy, frozen=True):
        def plan(self, evidence, state, rng):
            return Plan(evidence.offers * np.nan)

    with pytest.raises(InputError, match="invalid plan"):
        Pricer(PRICES, policy=Broken()).quote()
    with pytest.raises(InputError, match="PYTHONPATH"):
        Pricer(PRICES, policy="nowhere:Policy")
