import math

import numpy as np

from pricer.demand.evidence import Evidence
from pricer.policies.base import DEFAULT_HORIZON, Horizon, Plan, Policy, State


class Exp3(Policy, frozen=True):
    """Exponential weights on importance-weighted rewards, mixed with uniform prices."""

    horizon: Horizon = DEFAULT_HORIZON

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        count = len(evidence.prices)
        uniform = min(1, math.sqrt(count * math.log(count) / ((math.e - 1) * self.horizon)))
        scores = evidence.weighted * (uniform / count / evidence.margins[-1])
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        return Plan((1 - uniform) * weights / weights.sum(axis=1, keepdims=True) + uniform / count)
