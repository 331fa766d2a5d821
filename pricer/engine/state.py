"""A product's stored totals: its arm table, its plan and its counters."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct, field
from msgspec.structs import astuple

from pricer.engine.quote import StoredQuote
from pricer.events import Promote
from pricer.times import DAY

NEVER = 1 << 62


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
    cost: int = 0  # of the units, each at the cost of its day
    timed: int = 0  # offers that stand for time on the shelf, in a shop that counts no views

    def add(self, other: "Arm") -> None:
        for name, value in zip(self.__struct_fields__, astuple(other), strict=True):
            if value:
                setattr(self, name, getattr(self, name) + value)

    def count(self, offer: StoredQuote, times: int) -> None:
        """Add so many such offers to the evidence, or take them out to be corrected."""
        if offer.shown:
            self.offers += times * (offer.kind != "order")
            if offer.purchases:
                price, probability = offer.price or 1, offer.probability or 1
                revenue, units = times * offer.revenue, times * offer.units
                self.sales += times
                self.revenue += revenue
                self.units += units
                self.cost += units * (offer.cost or 0)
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


class Day(Struct, array_like=True, gc=False):
    """One day at one price."""

    start: int
    price: int
    list_price: int
    cost: int
    holdout: float  # the chance that the whole day was held out; negated if it was
    views: int = 0
    sales: int = 0  # units, with each order's capped
    units: int = 0
    discount: int = 0  # how much less was paid for them than the price

    def add(self, views: int, sales: int, units: int, discount: int = 0) -> None:
        self.views += views
        self.sales += sales
        self.units += units
        self.discount += discount


class Banked(Struct, array_like=True, gc=False, frozen=True):
    """The lift of old days, as it was estimated while their demand was still known."""

    until: int = 0
    earned: float = 0
    at_list: float = 0
    # Its parts of the standard deviations of that, which add up over products.
    category_doubt: float = 0
    shop_doubt: float = 0


class Advice(Struct, array_like=True, gc=False, frozen=True):
    """What the shop's model last said of a product."""

    list_price: int
    origin: int  # when the shop's first turn began
    best: int
    low: int  # with `high`, the prices to switch between
    high: int
    elasticity: float  # at the list price, net of what its category wins back
    doubt: float  # its standard deviation
    won_back: int  # the margin that rivals gain for each sale that it loses
    is_busy: bool  # enough to learn its own curve
    place: int  # decides on which turns it is high

    def leads_to(self, other: "Advice") -> bool:
        """Whether a plan made under this still holds under the other."""
        if self.is_busy or other.is_busy:
            return self.is_busy == other.is_busy
        return (self.list_price, self.low, self.high) == (other.list_price, other.low, other.high)


class Moments(Struct):
    offers: int = 0
    sales: int = 0
    reward: int = 0
    squares: int = 0


class Experiment(Struct):
    """Priced buyers beside held-out ones. It starts again when the share changes."""

    share: float
    since: int
    priced: Moments = field(default_factory=Moments)
    held_out: Moments = field(default_factory=Moments)

    def count(self, offer: StoredQuote, times: int) -> None:
        if offer.shown and offer.ts >= self.since and offer.reason != "pinned" and not offer.kind:
            group = self.held_out if offer.reason == "holdout" else self.priced
            reward = offer.revenue - (offer.cost or 0) * offer.units
            group.offers += times
            group.sales += times * (offer.purchases > 0)
            group.reward += times * reward
            group.squares += times * reward * reward


class StoredPlan(Struct, omit_defaults=True):
    made_for: int = 0  # a hash of the settings behind it
    made_at: int = 0
    probabilities: dict[int, float] = {}  # by price
    until_offered: int = 0
    until_learned: int = 0
    until_time: int = NEVER
    state: dict[str, Any] = {}


class Terms(Struct, frozen=True):
    """The settings that counting depends on. They are stored, and noted beside the quotes."""

    cost: int = 0
    window: int = 0
    remember: int = 0
    refund_window: int = 0
    sticky: int = 0
    holdout: float = 0
    segments: tuple[str, ...] = ()
    stock_offset: int | None = None  # units sold, less restocks, before it had a stock
    list_price: int = 0
    day: int = DAY
    on_shelf: bool = False  # everyone sees one price
    cut: float = 0
    timed: bool = False  # its shop counts no views
    stock_count: str = ""  # see the catalog's `stock_counted`

    def cost_at(self, price: int | None) -> int:
        """Of a unit, with the tax and fees on that price."""
        return (
            self.cost + round(self.cut * (price - self.cost)) if self.cut and price else self.cost
        )


NO_TERMS, NOTHING_BANKED = Terms(), Banked()


class Totals(NamedTuple):
    offers: int = 0
    sales: int = 0
    revenue: int = 0
    margin: int = 0
    pending_offers: int = 0
    pending_revenue: int = 0
    excluded_revenue: int = 0


class ProductState(Struct, omit_defaults=True):
    """A product's, and within it each segment's."""

    arms: dict[int, Arm] = {}  # by price, so that the price list can change
    holdout: Arm | None = None
    plan: StoredPlan | None = None
    offered: int = 0
    learned: int = 0  # the rest are pending
    pending_revenue: int = 0
    excluded_revenue: int = 0
    began: int | None = None  # the time of the first offer
    periods: list[Period] = []  # closed ones
    period: int = 0  # the number of the offer that opened the latest one
    cut_at: int = 0  # the same, or of the offer that will open the next
    warm_start: dict[int, tuple[float, float, float]] = {}  # from a log: offers, sales and size
    forgotten: dict[int, Arm] = {}  # the part of `arms` from before a reset
    forgot_at: int = 0  # `offered`, at that reset
    pinned: dict[int, Arm] = {}  # the part of `arms` since then that was offered under a pin
    # The rest are the product's alone.
    segments: dict[str, "ProductState"] = {}
    terms: Terms = NO_TERMS
    terms_noted: bool = False
    assumed_cost: int = 0  # of a unit, for the quotes that do not hold their own
    units_sold: int = 0  # at any price, less those returned
    restocked: int = 0
    pin: int | None = None
    paused: bool = False
    experiment: Experiment | None = None
    announced: int = 0  # a hash of the last next price published
    # For the shop's model.
    today: dict[int, Day] = {}  # by price, negated for the holdout
    days: bytes = b""  # the earlier ones, packed
    learns_from: int = 0  # a time; earlier days came before a reset
    banked: Banked = NOTHING_BANKED
    advice: Advice | None = None
    # For the feed.
    shelf_price: int | None = None  # the last that it gave out
    shelf_reason: str = ""
    changed_at: int = 0
    shelf_list_price: int = 0
    shown: list[int] = []  # every shelf price under that list price
    shelf_variants: int = 0  # a hash
    off_shelf: int = 0  # the latest views and orders in a row that had some other price
    # See `history.py`, `turnover.py` and `promotions.py`.
    shelf_history: bytes = b""
    quote_history: bytes = b""
    turnover: bytes = b""
    recent_turnover: dict[int, list[int]] = {}
    promotions: list[Promote] = []
    reported_at: int | None = None  # time on the shelf is counted up to here
    # For a `Shop`.
    last_id: int = 0
    shelf_pin: int | None = None  # a pinned one that the next report may be about

    def family(self) -> Iterator["ProductState"]:
        yield self
        yield from self.segments.values()

    def arm(self, offer: StoredQuote) -> Arm:
        if offer.reason == "holdout":
            self.holdout = self.holdout or Arm()
            return self.holdout
        return self.arms.get(offer.price) or self.arm_at(offer.price or 0)  # type: ignore[arg-type]

    def arm_at(self, price: int) -> Arm:
        return self.arms.get(price) or self.arms.setdefault(price, Arm())

    def evidence_size(self) -> float:
        warm = sum(offers for offers, _, _ in self.warm_start.values()) if self.warm_start else 0
        return max(self.learned - self.forgot_at, 0) + warm

    def stock_offset(self, count: str) -> int:
        """Stock counts from when it was first set or last counted, which may be now."""
        offset = self.terms.stock_offset if count == self.terms.stock_count else None
        return self.units_sold - self.restocked if offset is None else offset

    def restate(self, cost: int, cut: float = 0) -> None:
        """Book every unit at this cost."""
        for state in self.family():
            for arm in filter(
                None, [*state.arms.values(), *state.forgotten.values(), state.holdout]
            ):
                arm.cost = cost * arm.units + round(cut * (arm.revenue - cost * arm.units))

    def totals(self) -> Totals:
        offers = sales = revenue = cost = pending = waiting = excluded = 0
        for state in self.family():
            for arm in state.arms.values():
                offers += arm.offers - arm.timed
                sales += arm.sales
                revenue += arm.revenue
                cost += arm.cost
                pending += arm.pending
            waiting += state.pending_revenue
            excluded += state.excluded_revenue
            if state.holdout:
                pending += state.holdout.pending
                excluded += state.holdout.revenue
        return Totals(offers, sales, revenue, revenue - cost, pending, waiting, excluded)
