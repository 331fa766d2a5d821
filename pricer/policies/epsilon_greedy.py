from typing import Annotated

import numpy as np
from msgspec import Meta

from pricer.demand.evidence import Evidence
from pricer.policies.base import Plan, Policy, State, all_on_best


class EpsilonGreedy(Policy, frozen=True):
    """A uniform price with probability `epsilon`, which decays if it is not given."""

    epsilon: Annotated[float, Meta(ge=0, le=1)] | None = None

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        count, epsilon = len(evidence.prices), self.epsilon
        if epsilon is None:
            buyer = np.maximum(evidence.tried.sum(axis=1, keepdims=True) + 1, 2)
            epsilon = np.minimum(np.cbrt(count * np.log(buyer) / buyer), 1)
        return Plan((1 - epsilon) * all_on_best(evidence.mean_reward) + epsilon / count)
