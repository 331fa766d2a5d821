"""Runs a policy many times over at once, on buyers that do not depend on the policy."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array, Evidence
from pricer.policies.base import Plan, Policy, checked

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

    def regret(self, demand: Array) -> Array:
        """Expected, so that it is free of the buyers' luck: (checkpoints, runs)."""
        rewards = demand * self.evidence.margins
        lost: Array = (self.offers * (rewards.max(axis=-1, keepdims=True) - rewards)).sum(axis=2)
        return lost

    def share_lost(self, demand: Array) -> Array:
        """By the end of each run."""
        best = float((demand * self.evidence.margins).max())
        lost: Array = self.regret(demand)[-1] / (self.buyers[-1] * best)
        return lost


class _Offers(NamedTuple):
    """Each is (buyers, runs). A cell is an index into the flattened evidence."""

    cells: Array
    sold: Array
    probabilities: Array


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
    on_progress: Callable[[int], object] = lambda done: None,
) -> Trace:
    """An outcome is heard once `delay` more buyers have been quoted.

    For speed, a plan can be held until the buyers so far have grown by the share `growth`.
    """
    rng = np.random.default_rng([seed, 2])
    nothing = np.zeros((runs, len(prices)))
    evidence = Evidence.of_counts(prices, nothing, nothing, cost)
    checkpoints = np.unique(np.linspace(0, buyers, _CHECKPOINTS + 1).round().astype(int))
    history = [evidence.tried]
    unheard: deque[_Offers] = deque()
    plan, served, heard, replan_at = Plan(nothing), 0, 0, 0
    for checkpoint in checkpoints[1:].tolist():
        began = served
        while served < checkpoint:
            if served == replan_at:
                plan = checked(policy.plan(evidence, plan.state, rng), policy, evidence)
                replan_at = served + max(plan.holds, int(growth * served))
            count = min(replan_at - served, checkpoint - served, _MOST_AT_ONCE // runs + 1)
            picks = draw_prices(plan.probabilities, count, rng)
            cells = picks + np.arange(0, nothing.size, len(prices))
            unheard.append(_Offers(cells, decide(served, picks), plan.probabilities.take(cells)))
            evidence.pending += _tally(cells, evidence)
            served += count
            heard += _hear(unheard, served - delay - heard, evidence)
        history.append(evidence.tried)
        on_progress(served - began)
    _hear(unheard, served - heard, evidence)
    return Trace(checkpoints, np.array(history), evidence)


def draw_prices(probabilities: Array, count: int, rng: np.random.Generator) -> Array:
    """Price indices as (count, runs), in one search: run r's running total spans r to r + 1."""
    runs, prices = probabilities.shape
    rows = np.arange(runs)[:, None]
    edges = probabilities.cumsum(axis=1)
    edges = edges / edges[:, -1:] + rows
    found = edges.ravel().searchsorted(rows + rng.random((runs, count)), side="right")
    picks: Array = np.minimum(found - rows * prices, prices - 1).T
    return picks


def _learn(evidence: Evidence, cells: Array, sold: Array, probabilities: Array) -> None:
    offers, sales = _tally(cells, evidence), _tally(cells, evidence, sold)
    evidence.pending -= offers
    evidence.add(offers, sales)
    evidence.weighted += _tally(cells, evidence, sold / probabilities) * evidence.margins


def _hear(unheard: deque[_Offers], count: int, evidence: Evidence) -> int:
    heard = 0
    while heard < count:
        oldest, wanted = unheard.popleft(), count - heard
        if len(oldest.cells) > wanted:
            unheard.appendleft(_Offers(*(column[wanted:] for column in oldest)))
            oldest = _Offers(*(column[:wanted] for column in oldest))
        _learn(evidence, *oldest)
        heard += len(oldest.cells)
    return heard


def _tally(cells: Array, evidence: Evidence, weights: Array | None = None) -> Array:
    flat = None if weights is None else weights.ravel()
    return np.bincount(cells.ravel(), flat, evidence.offers.size).reshape(evidence.offers.shape)
