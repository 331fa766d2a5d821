import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from pricer.demand.evidence import Evidence
from pricer.policies.base import Horizon, Plan, Policy, State, all_on_best


class Ucb(Policy, frozen=True):
    """The largest upper confidence bound. `alpha` scales the bonus when there is no horizon."""

    horizon: Horizon | None = None
    alpha: Annotated[float, Meta(gt=0, le=1000)] = 1.0

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        tried = evidence.tried
        if self.horizon:
            width = 2 * math.log(self.horizon**2)
        else:
            width = self.alpha**2 * 2 * np.log(tried.sum(axis=1, keepdims=True) + 1)
        bounds = evidence.mean_reward + np.sqrt(width / np.maximum(tried, 1))
        return Plan(all_on_best(np.where(tried > 0, bounds, np.inf)))
