import numpy as np

from pricer.demand.evidence import Array, Evidence
from pricer.policies.base import Plan, Policy, State

_DRAWS = 32
_GROWTH = 0.005


class Thompson(Policy, frozen=True):
    """A Beta posterior for each price; the largest reward of a sale times a draw.

    A buyer gets the winner of one of several draws, picked at random. That is still a Thompson
    draw, and its probability is known exactly.
    """

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        return thompson_plan(evidence.offers, evidence.sales, evidence.reward_of_a_sale, rng)


def thompson_plan(offers: Array, sales: Array, worth: Array, rng: np.random.Generator) -> Plan:
    winners = (rng.beta(1 + sales, 1 + offers - sales, (_DRAWS, *sales.shape)) * worth).argmax(
        axis=2
    )
    shares = (winners[:, :, None] == np.arange(sales.shape[1])).mean(axis=0)
    return Plan(shares, holds=max(1, int(_GROWTH * offers.sum(axis=1).min())))
