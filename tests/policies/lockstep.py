"""A policy's maths alone, over thousands of runs at once. The arms may share one price."""

from typing import NamedTuple

import numpy as np

from pricer import Evidence, Plan
from pricer.policies.base import draw_prices


class Pulls(NamedTuple):
    buyers: np.ndarray  # at each of 80 checkpoints
    offers: np.ndarray  # so far: (checkpoints, runs, prices)
    prices: np.ndarray

    def regret(self, demand):
        rewards = demand * self.prices
        return (self.offers * (rewards.max(axis=-1, keepdims=True) - rewards)).sum(axis=2)


def play(policy, prices, demand, buyers, runs):
    """`demand` is by price, or by run and price."""
    rng, luck = np.random.default_rng([0, 2]), np.random.default_rng([1, 1])
    evidence = Evidence.of_counts(prices, *np.zeros((2, runs, len(prices))))
    demand, shape = np.broadcast_to(demand, evidence.offers.shape), evidence.offers.shape
    checkpoints = np.unique(np.linspace(0, buyers, 81).round().astype(int))
    firsts, history = np.arange(runs) * len(prices), [evidence.tried]
    plan, served, replan_at = Plan(evidence.offers), 0, 0
    for checkpoint in checkpoints[1:].tolist():
        while served < checkpoint:
            if served == replan_at:
                plan = policy.plan(evidence, plan.state, rng)
                replan_at += plan.holds
            count = min(replan_at, checkpoint) - served
            cells = (draw_prices(plan.probabilities, count, rng) + firsts).ravel()
            sold = luck.random(len(cells)) < demand.take(cells)
            evidence.add(*(np.bincount(cells, w, demand.size).reshape(shape) for w in (None, sold)))
            served += count
        history.append(evidence.tried)
    return Pulls(checkpoints, np.array(history), prices)
