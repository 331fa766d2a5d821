"""Each textbook policy keeps the guarantee that it is known for."""

import numpy as np
import pytest

from pricer import Evidence
from pricer.catalog import parse_catalog
from pricer.evaluate.simulator import random_buyers, simulate
from pricer.policies import make_policy
from pricer.policies.base import draw_prices
from tests.policies.lockstep import play

ARMS = np.array([0.6, 0.5, 0.4, 0.2])
GAPS = ARMS[0] - ARMS[1:]


def on_arms(name, means, buyers, runs, horizon=None, **options):
    """Bernoulli arms: every price is 1."""
    policy = make_policy(name, options, horizon=horizon)
    return play(policy, np.ones(len(means)), means, buyers, runs)


def on_rewards(policy, prices, reward_of, steps, runs):
    """Any rewards at all. Returns the picks and the rewards as (steps, runs)."""
    rng, rows = np.random.default_rng(1), np.arange(runs)
    evidence = Evidence.of_counts(prices, *np.zeros((2, runs, len(prices))))
    history = []
    for step in range(steps):
        shares = policy.plan(evidence, {}, rng).probabilities
        picks = draw_prices(shares, 1, rng)[0]
        rewards = reward_of(step, picks)
        evidence.offers[rows, picks] += 1
        evidence.reward[rows, picks] += rewards
        evidence.weighted[rows, picks] += rewards / shares[rows, picks]
        history.append((picks, rewards))
    return tuple(map(np.array, zip(*history, strict=True)))


def test_greedy_locks_onto_the_worse_arm():
    offers = on_arms("greedy", np.array([0.6, 0.4]), 500, 2000).offers
    assert (offers[-1, :, 0] == offers[40, :, 0]).mean() >= 0.16


@pytest.mark.parametrize("trials", [30, 300, None])
def test_explore_then_commit_keeps_its_bound(trials):
    n, k = 10_000, len(ARMS)
    trace = on_arms("etc", ARMS, n, 400, horizon=n, trials=trials)
    m = trials or np.ceil((n / k) ** (2 / 3))
    bound = m * GAPS.sum() + (n - m * k) * (GAPS * np.exp(-m * GAPS**2 / 4)).sum()
    assert m * GAPS.sum() - 1e-9 <= trace.regret(ARMS)[-1].mean() <= bound
    assert (np.sort(trace.offers[-1], axis=1)[:, :-1] == m).all()


@pytest.mark.parametrize(
    ("epsilon", "reward", "best"), [(0, 1.03, 0.36), (0.01, 1.32, 0.61), (0.1, 1.40, 0.81)]
)
def test_the_ten_armed_testbed(epsilon, reward, best):
    rng, runs = np.random.default_rng(2), 2000
    means = rng.normal(size=(runs, 10))
    picks, rewards = on_rewards(
        make_policy("epsilon-greedy", {"epsilon": epsilon}),
        np.ones(10),
        lambda step, picks: rng.normal(means[np.arange(runs), picks]),
        1000,
        runs,
    )
    assert rewards[-100:].mean() == pytest.approx(reward, abs=0.05)
    assert (picks[-100:] == means.argmax(axis=1)).mean() == pytest.approx(best, abs=0.035)


def test_decaying_epsilon_loses_about_t_to_the_two_thirds():
    regret = on_arms("epsilon-greedy", ARMS, 40_000, 20).regret(ARMS).mean(axis=1)
    assert np.log10(regret[80] / regret[8]) == pytest.approx(2 / 3, abs=0.07)


def test_hoeffding_ucb_on_a_bare_range_keeps_its_rate():
    """Valuations are uniform on [0, 1], so the best price in the whole range earns 1/4."""
    over_rate = []
    for n in (10**3, 10**4, 10**5, 10**6):
        settings = {"prices": {"min": 0, "max": 1}, "policy": "ucb-hoeffding", "horizon": n}
        product = parse_catalog({"decimals": 6, "products": {"p": settings}}).products["p"]
        prices = np.array(product.prices) / 1e6
        assert prices[:2] == pytest.approx(
            np.array([1, 2]) * np.cbrt(np.log(n / 0.05) / n), abs=1e-6
        )
        evidence, rng = (
            Evidence.of_counts(prices, *np.zeros((2, 1, len(prices)))),
            np.random.default_rng(1),
        )
        for valuation in rng.random(n).tolist():
            pick = product.policy.plan(evidence, {}, rng).probabilities.argmax()
            evidence.offers[0, pick] += 1
            evidence.reward[0, pick] += prices[pick] * (valuation >= prices[pick])
        regret = n / 4 - evidence.offers[0] @ (prices * (1 - prices))
        over_rate.append(regret / (n ** (2 / 3) * np.cbrt(np.log(n / 0.05))))
    assert over_rate[-1] <= 1.5 * over_rate[-2]
    assert max(over_rate) < 3


@pytest.mark.parametrize("horizon", [30_000, None])
def test_ucb_keeps_its_bound(horizon):
    n = 30_000
    regret = on_arms("ucb", ARMS, n, 20, horizon=horizon).regret(ARMS)[-1].mean()
    assert regret <= 3 * GAPS.sum() + (16 * np.log(n) / GAPS).sum() < n * GAPS.sum() / len(ARMS)


def test_thompson_keeps_its_bayesian_rate():
    runs, k = 100, 5
    means = np.random.default_rng(3).random((runs, k))
    trace = play(make_policy("thompson", {}), np.ones(k), means, 20_000, runs)
    n = trace.buyers[[8, 80]]
    earlier, last = trace.regret(means).mean(axis=1)[[8, 80]] / np.sqrt(k * n * np.log(n))
    assert last <= 1.5 * earlier < 1


def test_exp3_survives_valuations_built_to_defeat_greedy_and_ucb():
    prices = np.array([0.5, 1.0])

    def share_lost(name, valuations, horizon=None):
        _, rewards = on_rewards(
            make_policy(name, {}, horizon=horizon),
            prices,
            lambda step, picks: prices[picks] * (valuations[step] >= prices[picks]),
            len(valuations),
            runs=1,
        )
        return 1 - rewards.sum() / max(price * (valuations >= price).sum() for price in prices)

    # Everyone would pay 1, except the very buyers whom UCB asks for it.
    picks, _ = on_rewards(
        make_policy("ucb", {}), prices, lambda _, picks: 0.5 * (picks == 0), 20_000, 1
    )
    valuations = np.where(picks[:, 0] == 1, 0.5, 1.0)
    assert share_lost("ucb", valuations) > 0.45
    assert share_lost("greedy", valuations) > 0.45
    short, long = (share_lost("exp3", valuations[:n], horizon=n) for n in (2000, 20_000))
    assert long < 0.5 * short
    assert long < 0.02


def test_fixed_never_moves():
    prices = np.array([1.0, 2.0, 3.0])
    for settings, options, index in [
        ({}, {}, 1),
        ({"list_price": 3}, {}, 2),
        ({"list_price": 3}, {"price": 1}, 0),
    ]:
        policy = make_policy("fixed", options, **settings)
        trace = simulate(policy, prices, random_buyers(1 / prices, 1), buyers=100, runs=2)
        assert (trace.offers[-1, :, index] == 100).all()
