import numpy as np

from pricer.demand.evidence import Evidence
from pricer.policies.base import DEFAULT_HORIZON, Horizon, Plan, Policy, State


class BesbesZeevi(Policy, frozen=True):
    """Try evenly spread prices for the first part of the season, then commit to one.

    That is the higher of the price with the best revenue rate and the price that just clears the
    stock. `horizon` is the market size: the buyers expected in the season.
    """

    horizon: Horizon = DEFAULT_HORIZON

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        prices, season, rows = evidence.prices, evidence.season, len(evidence.offers)
        learning, count = self.horizon**-0.25, round(self.horizon**0.25)
        left_ends = np.linspace(prices[0], prices[-1], count, endpoint=False)
        tried = abs(prices - left_ends[:, None]).argmin(axis=1)
        if "chosen" in state:
            chosen, holds = state["chosen"], self.horizon
        elif season and season.gone < learning:
            chosen = np.full(rows, tried[int(season.gone / learning * count)])
            holds = max(int(self.horizon * learning / count / 20), 1)
            return Plan(np.eye(len(prices))[chosen], holds)
        else:
            rates = evidence.sales[:, tried] / np.maximum(evidence.offers[:, tried], 1)
            chosen, holds = tried[(rates * evidence.margins[tried]).argmax(axis=1)], self.horizon
            if season:
                buyers = evidence.tried.sum(axis=1, keepdims=True) / season.gone
                clearing = abs(rates * buyers - season.opening_stock).argmin(axis=1)
                chosen = np.maximum(chosen, tried[clearing])
        return Plan(np.eye(len(prices))[chosen], holds, {"chosen": chosen})
