"""Insurance against a market that the prior did not foresee.

A small share of the reward is spent on prices that the raw counts have not ruled out, assuming only
that demand never rises with price.
"""

import numpy as np

from pricer.demand.evidence import Array, Evidence

_BUDGET, _RISES_BY, _FALLS_AFTER = 0.002, 60_000, 100_000  # a share of reward, and buyers
_WORTH_FINDING = 1.02
_BAR_FROM, _BAR_RISE = 8000, 3  # sales, and nats for each factor of e in them
_OPINION_COST, _HALVED_AT = 0.004, 30_000  # a share of the reward, and sales
_MOST = 0.2  # of the traffic


def guard(evidence: Evidence, worth: Array, rewards: Array, buyers: Array) -> Array:
    """A probability for each price, given the worth of a sale there and its expected reward."""
    buyers = buyers[:, None]
    best = rewards.max(axis=1, keepdims=True)
    needed = _WORTH_FINDING * best / worth.clip(1e-12)
    against = _evidence_against(evidence, needed.clip(1e-9, 1 - 1e-9))
    suspect = (needed < 1) & (rewards < best) & (against < np.log(buyers + 1))
    # Each suspect's part of the budget falls with the evidence against it and what it has cost.
    cost = _WORTH_FINDING - rewards / best
    parts = suspect * np.exp(-0.3 * against) / (1 + evidence.tried * cost * needed)
    budget = _BUDGET * buyers / (buyers + _RISES_BY) / (1 + buyers / _FALLS_AFTER)
    shares: Array = budget * parts / (parts.sum(axis=1, keepdims=True) + 1e-300) / cost
    return shares.clip(max=_MOST / len(evidence.prices))


def second_opinion(evidence: Evidence, worth: Array, rewards: Array) -> Array:
    """A probability for the best price's neighbours, until their own counts rule them out.

    The bar rises with the sales, so no run of bad luck stands for ever.
    """
    best, leader = rewards.max(axis=1, keepdims=True), rewards.argmax(axis=1)[:, None]
    needed = (best / worth.clip(1e-12)).clip(1e-9, 1 - 1e-9)
    missing = (needed * evidence.offers - evidence.sales).clip(0)
    against = missing**2 / (2 * needed * (1 - needed) * evidence.offers + 1e-9)
    sold = evidence.sales.sum(axis=1, keepdims=True)
    bar, cost = _BAR_RISE * np.log(sold / _BAR_FROM + 1e-9), _OPINION_COST / (1 + sold / _HALVED_AT)
    is_due = (abs(np.arange(rewards.shape[1]) - leader) == 1) & (against < bar)
    shares: Array = is_due * cost / (1 - rewards / best).clip(cost / _MOST)
    return shares


def _evidence_against(evidence: Evidence, needed: Array) -> Array:
    """In nats, that each price sells as `needed`. Every lower price would have to as well."""
    rates = (evidence.sales / np.maximum(evidence.offers, 1e-9)).clip(1e-9, 1 - 1e-9)[:, None, :]
    needed = needed[:, :, None]
    divergence = rates * (np.log(rates) - np.log(needed))
    divergence += (1 - rates) * (np.log1p(-rates) - np.log1p(-needed))
    counts = (rates < needed) * np.tri(rates.shape[2]) * evidence.offers[:, None, :]
    against: Array = (divergence * counts).sum(axis=2)
    return against
