"""A product's stored totals: its arm table, its plan and its counters."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from pricer.demand.evidence import Evidence
from pricer.engine.ticket import Ticket
from pricer.money import Currency

_HISTORY_LASTS = 4  # it counts half once there are this many live offers for each of its own


class Arm(Struct, gc=False, omit_defaults=True):
    """The evidence at one price."""

    offers: int = 0
    sales: int = 0
    revenue: int = 0
    units: int = 0
    pending: int = 0
    squares: float = 0.0
    weighted_revenue: float = 0.0
    weighted_units: float = 0.0

    def count(self, offer: Ticket, sign: int) -> None:
        """Add an offer to the evidence (sign 1), or take it out to be corrected (sign -1)."""
        if offer.shown:
            self.offers += sign
            if offer.purchases:
                assert offer.price
                assert offer.probability
                revenue, units = sign * offer.revenue, sign * offer.units
                self.sales += sign
                self.revenue += revenue
                self.units += units
                self.squares += revenue * offer.revenue / offer.price**2
                self.weighted_revenue += revenue / offer.probability
                self.weighted_units += units / offer.probability


class StoredPlan(Struct, omit_defaults=True):
    made_for: int = 0  # a hash of the settings behind it
    probabilities: dict[int, float] = {}  # by price
    until_offered: int = 0
    until_learned: int = 0
    state: dict[str, Any] = {}


class Totals(NamedTuple):
    offers: int = 0
    sales: int = 0
    revenue: int = 0
    margin: int = 0
    pending_offers: int = 0
    pending_revenue: int = 0
    excluded_revenue: int = 0


class Account(Struct, omit_defaults=True):
    arms: dict[int, Arm] = {}  # by price, so that the price list can change
    history: dict[int, tuple[float, float]] = {}  # offers and sales from a log, by price
    plan: StoredPlan | None = None
    offered: int = 0
    learned: int = 0  # offers numbered below this have left the pending queue
    pending_revenue: int = 0
    excluded_revenue: int = 0
    announced: int = 0  # a hash of the last next price published

    def totals(self, cost: int) -> Totals:
        offers = sales = revenue = units = pending = 0
        for arm in self.arms.values():
            offers += arm.offers
            sales += arm.sales
            revenue += arm.revenue
            units += arm.units
            pending += arm.pending
        margin = revenue - cost * units
        return Totals(
            offers, sales, revenue, margin, pending, self.pending_revenue, self.excluded_revenue
        )

    def evidence(self, prices: Sequence[int], cost: int, currency: Currency) -> Evidence:
        untried, scale = Arm(), currency.scale
        columns = np.array(
            [
                (
                    arm.offers,
                    arm.sales,
                    (arm.revenue - cost * arm.units) / scale,
                    arm.squares,
                    (arm.weighted_revenue - cost * arm.weighted_units) / scale,
                    arm.pending,
                )
                for arm in [self.arms.get(price, untried) for price in prices]
            ]
        )
        listed = np.array(prices)
        evidence = Evidence(listed / scale, (listed - cost) / scale, *columns.T[:, None])
        if self.history:
            offers, sales = np.array([self.history.get(price, (0, 0)) for price in prices]).T
            # It fades as live offers come, so a biased history cannot mislead for good.
            weight = _HISTORY_LASTS * offers.sum() + 1e-9
            kept = weight / (weight + self.learned)
            evidence.add(kept * offers, kept * sales)
        return evidence
