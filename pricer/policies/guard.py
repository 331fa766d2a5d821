"""Insurance against a market that the prior did not foresee.

Near the best price, tests are valued as if the prior might be wrong about any one price. Far from
it, a small share of the reward is spent on prices that the raw counts have not ruled out, assuming
only that demand never rises with price.
"""

import numpy as np

from pricer.demand.evidence import Array, Evidence
from pricer.demand.gaussian import Gaussian

_BUDGET, _RISES_BY, _FALLS_AFTER = 0.002, 60_000, 100_000  # a share of reward, and buyers
_WORTH_FINDING = 1.02
_MOST = 0.2  # of the traffic
_DOUBT, _HALF_DOUBT_AT = 0.1, 30_000  # a share of a price's demand, and sales


def doubted(demand: Gaussian, evidence: Evidence) -> Gaussian:
    """With an error of each price's own, which only offers at that price can clear up.

    Otherwise one unlucky test, and a smooth curve through it, rule a price out for good.
    """
    share, sold = demand.mean, evidence.sales.sum(axis=1, keepdims=True)
    doubt = (_DOUBT * sold / (sold + _HALF_DOUBT_AT)) ** 2
    left = share**2 * doubt / (1 + doubt * evidence.offers * share / (1 - share))
    return Gaussian(share, demand.covariance + left[:, :, None] * np.eye(share.shape[1]))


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


def _evidence_against(evidence: Evidence, needed: Array) -> Array:
    """In nats, that each price sells as `needed`. Every lower price would have to as well."""
    rates = (evidence.sales / np.maximum(evidence.offers, 1e-9)).clip(1e-9, 1 - 1e-9)[:, None, :]
    needed = needed[:, :, None]
    divergence = rates * (np.log(rates) - np.log(needed))
    divergence += (1 - rates) * (np.log1p(-rates) - np.log1p(-needed))
    counts = (rates < needed) * np.tri(rates.shape[2]) * evidence.offers[:, None, :]
    against: Array = (divergence * counts).sum(axis=2)
    return against
