import numpy as np

from pricer.demand.evidence import Evidence
from pricer.policies.base import Plan, Policy, State, all_on_best


class Greedy(Policy, frozen=True):
    """Each price once, then the best mean reward."""

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        return Plan(all_on_best(np.where(evidence.tried > 0, evidence.mean_reward, np.inf)))
