"""A product's stored totals: its arm table, its plan and its counters."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct, field

from pricer.engine.ticket import Ticket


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
                price, probability = offer.price or 1, offer.probability or 1
                revenue, units = sign * offer.revenue, sign * offer.units
                self.sales += sign
                self.revenue += revenue
                self.units += units
                self.squares += revenue * offer.revenue / (price * price)
                self.weighted_revenue += revenue / probability
                self.weighted_units += units / probability


class Period(Struct, array_like=True):
    end: int  # the number of the first offer after it
    ended: int  # event time
    counts: dict[int, list[int]]  # offers and sales, by price

    def add(self, price: int, offers: int, sales: int) -> None:
        counts = self.counts.setdefault(price, [0, 0])
        counts[0] += offers
        counts[1] += sales


class Moments(Struct):
    offers: int = 0
    sales: int = 0
    reward: int = 0
    squares: int = 0


class Experiment(Struct):
    """Priced buyers beside held-out ones. It starts again when the share or the cost changes."""

    share: float
    cost: int
    since: int
    priced: Moments = field(default_factory=Moments)
    held_out: Moments = field(default_factory=Moments)

    def count(self, offer: Ticket, sign: int) -> None:
        if offer.shown and offer.ts >= self.since and offer.reason != "pinned":
            group = self.held_out if offer.reason == "holdout" else self.priced
            reward = offer.revenue - self.cost * offer.units
            group.offers += sign
            group.sales += sign * (offer.purchases > 0)
            group.reward += sign * reward
            group.squares += sign * reward * reward


class StoredPlan(Struct, omit_defaults=True):
    made_for: int = 0  # a hash of the settings behind it
    made_at: int = 0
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
    """A product's, and within it each segment's."""

    arms: dict[int, Arm] = {}  # by price, so that the price list can change
    holdout: Arm | None = None
    plan: StoredPlan | None = None
    offered: int = 0
    learned: int = 0  # offers numbered below this have left the pending queue
    pending_revenue: int = 0
    excluded_revenue: int = 0
    began: int | None = None  # the time of the first offer
    periods: list[Period] = []  # closed ones
    cut_at: int = 0  # the number of the offer that opens the latest period
    history: dict[int, tuple[float, float, float]] = {}  # from a log: offers, sales and size
    forgotten: dict[int, Arm] = {}  # the part of `arms` from before a reset
    forgot_at: int = 0  # `learned`, at that reset
    # The rest are the product's alone.
    segments: dict[str, "Account"] = {}
    units_sold: int = 0  # at any price, less those returned
    restocked: int = 0
    pin: int | None = None
    paused: bool = False
    experiment: Experiment | None = None
    announced: int = 0  # a hash of the last next price published

    def family(self) -> Iterator["Account"]:
        yield self
        yield from self.segments.values()

    def totals(self, cost: int) -> Totals:
        offers = sales = revenue = units = pending = waiting = excluded = 0
        for account in self.family():
            for arm in account.arms.values():
                offers += arm.offers
                sales += arm.sales
                revenue += arm.revenue
                units += arm.units
                pending += arm.pending
            waiting += account.pending_revenue
            excluded += account.excluded_revenue
            if account.holdout:
                pending += account.holdout.pending
                excluded += account.holdout.revenue
        return Totals(offers, sales, revenue, revenue - cost * units, pending, waiting, excluded)
