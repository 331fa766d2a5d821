import math
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from pricer.demand.evidence import Evidence
from pricer.policies.base import Horizon, Plan, Policy, State, all_on_best


class SlidingWindowUcb(Policy, frozen=True):
    """UCB on the last `buyers` offers. A period on the window's edge counts in part."""

    sees_periods: ClassVar[bool] = True

    buyers: Horizon = 5000
    alpha: Annotated[float, Meta(gt=0, le=1000)] = 0.1

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        offers, sales = evidence.offers, evidence.sales
        if periods := evidence.periods:
            sizes = periods.offers.sum(axis=2)
            newer = sizes.sum(axis=1, keepdims=True) - sizes.cumsum(axis=1)
            inside = ((self.buyers - newer) / np.maximum(sizes, 1)).clip(0, 1)[:, None]
            offers, sales = (inside @ periods.offers)[:, 0], (inside @ periods.sales)[:, 0]
        means = evidence.reward_of_a_sale / evidence.margins[-1] * sales / np.maximum(offers, 1e-9)
        tried = offers + evidence.pending
        bonus = self.alpha * np.sqrt(2 * math.log(self.buyers) / np.maximum(tried, 1))
        return Plan(all_on_best(np.where(tried >= 1, means + bonus, np.inf)))
