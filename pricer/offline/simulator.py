"""Runs a policy many times over at once, on buyers that do not depend on the policy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pricer.demand.evidence import Array, Evidence, Season
from pricer.demand.sharing import learn_kinship, worth_learning_again
from pricer.offline.feedback import Feedback
from pricer.policies.base import Plan, Policy, checked, draw_prices

_CHECKPOINTS = 80
_MOST_AT_ONCE = 1 << 20  # buyers over all runs

# Given the number of the first buyer and each one's price index as (buyers, runs): who buys.
Decide = Callable[[int, Array], Array]


def random_buyers(demand: Array, seed: int) -> Decide:
    """The same seed gives the same buyers to every policy, however it batches them."""
    rng = np.random.default_rng([seed, 1])
    return lambda first, picks: rng.random(picks.shape) < demand[picks]


@dataclass(slots=True)
class Trace:
    buyers: Array  # at each checkpoint
    offers: Array  # so far: (checkpoints, runs, prices)
    evidence: Evidence  # at the end, with every outcome in
    changes: Array  # of price from one buyer to the next, in each run

    def regret(self, demand: Array) -> Array:
        """In a steady market. Expected, so it is free of the buyers' luck: (checkpoints, runs)."""
        rewards = demand * self.evidence.margins
        lost: Array = (self.offers * (rewards.max(axis=-1, keepdims=True) - rewards)).sum(axis=2)
        return lost

    def share_lost(self, demand: Array) -> Array:
        """By the end of each run."""
        best = float((demand * self.evidence.margins).max())
        lost: Array = self.regret(demand)[-1] / (self.buyers[-1] * best)
        return lost


def simulate(
    policy: Policy,
    prices: Array,
    decide: Decide,
    *,
    buyers: int,
    runs: int,
    cost: float = 0,
    delay: int = 0,
    seed: int = 0,
    growth: float = 0,
    times: Array | None = None,
    stock: int | None = None,
    related: bool = False,
    on_checkpoint: Callable[[int, Array], object] = lambda served, sales: None,
) -> Trace:
    """An outcome is heard once `delay` more buyers have been quoted.

    `times` has each buyer's arrival, and the season lasts until the last. `related` runs are one
    category. For speed, a plan can be held until the buyers have grown by the share `growth`.
    """
    rng = np.random.default_rng([seed, 2])
    times = np.arange(buyers) if times is None else times
    feedback = Feedback(prices, cost, runs, times)
    evidence, sold = feedback.evidence, np.zeros((runs, len(prices)))
    checkpoints = np.unique(np.linspace(0, buyers, _CHECKPOINTS + 1).round().astype(int))
    history, changes, last = [evidence.tried], np.zeros(runs), None
    plan, served, replan_at, shared_at = Plan(sold), 0, 0, 0
    for checkpoint in checkpoints[1:].tolist():
        while served < checkpoint:
            left = None if stock is None else stock - sold.sum(axis=1)
            if served == replan_at:
                feedback.start_plan(served)
                if left is not None and stock:
                    evidence.season = Season(
                        left, stock, evidence.now / (times[-1] * (1 + 1 / buyers))
                    )
                if related and worth_learning_again(shared_at, served):
                    evidence.kinship, shared_at = learn_kinship([evidence]), served
                plan = checked(policy.plan(evidence, plan.state, rng), policy, evidence)
                holds = max(plan.holds, int(growth * served))
                heard_enough = max(served - delay, 0) + holds + delay
                replan_at = min(served + max(holds, plan.holds_unheard), heard_enough)
            count = min(replan_at - served, checkpoint - served, _MOST_AT_ONCE // runs + 1)
            picks = draw_prices(plan.probabilities, count, rng)
            buys = decide(served, picks)
            quoted = np.ones_like(buys) if left is None else buys.cumsum(axis=0) - buys < left
            sold += feedback.offer(picks, quoted, buys & quoted, plan.probabilities)
            changes += (picks[1:] != picks[:-1]).sum(axis=0) + (
                last is not None and picks[0] != last
            )
            served, last = served + count, picks[-1]
            feedback.hear_up_to(served - delay)
        history.append(evidence.tried)
        on_checkpoint(served, sold)
    feedback.hear_up_to(served)
    return Trace(checkpoints, np.array(history), evidence, changes)
