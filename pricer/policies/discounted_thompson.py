import numpy as np

from pricer.demand.evidence import Evidence
from pricer.policies.base import Horizon, Plan, Policy, State
from pricer.policies.thompson import thompson_plan


class DiscountedThompson(Policy, frozen=True):
    """Thompson sampling in which an offer counts half once `half_life` more have been made."""

    half_life: Horizon = 5000

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        counts = np.stack([evidence.offers, evidence.sales], axis=1)
        news = counts - state.get("counted", 0)
        kept = 0.5 ** (news[:, 0].sum(axis=1).clip(0) / self.half_life)
        discounted = (state.get("discounted", 0) * kept[:, None, None] + news).clip(0)
        offers, sales = discounted[:, 0], np.minimum(discounted[:, 1], discounted[:, 0])
        plan = thompson_plan(offers, sales, evidence.reward_of_a_sale, rng)
        return plan._replace(state={"counted": counts, "discounted": discounted})
