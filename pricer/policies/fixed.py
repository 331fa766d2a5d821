from collections.abc import Sequence

import numpy as np

from pricer.demand.evidence import Evidence
from pricer.errors import InputError
from pricer.policies.base import FOR_GOOD, Plan, Policy, State


class Fixed(Policy, frozen=True):
    """Always `price`. Without it, the list price, or else the middle one."""

    price: float | None = None
    list_price: float | None = None

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        prices = evidence.prices
        price = self.price or self.list_price or prices[(len(prices) - 1) // 2]
        shares = np.zeros_like(evidence.offers)
        shares[:, abs(prices - price).argmin()] = 1
        return Plan(shares, FOR_GOOD)

    def check(self, prices: Sequence[float]) -> None:
        if self.price is not None and self.price not in prices:
            raise InputError(f"{self.price:g} is not one of the prices. Add it to `prices`.")
