import math
from collections.abc import Sequence

import numpy as np

from pricer.demand.evidence import Evidence
from pricer.policies.base import DEFAULT_HORIZON, Horizon, Plan, Policy, Share, State, all_on_best


class UcbHoeffding(Policy, frozen=True):
    """The largest Hoeffding bound on the mean reward. An untried price has bound 1."""

    horizon: Horizon = DEFAULT_HORIZON
    delta: Share = 0.05

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        tried = evidence.tried
        bonus = np.sqrt(math.log(2 * self.horizon / self.delta) / 2 / np.maximum(tried, 1))
        return Plan(all_on_best(np.where(tried > 0, evidence.mean_reward + bonus, 1)))

    def grid(self) -> Sequence[float]:
        spacing = (math.log(self.horizon / self.delta) / self.horizon) ** (1 / 3)
        return [min(step * spacing, 1) for step in range(1, math.ceil(1 / spacing) + 1)]
