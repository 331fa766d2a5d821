"""The JSON events on the topics."""

from datetime import datetime
from typing import Annotated, Any, Literal, Protocol, TypeVar

import numpy as np
from msgspec import Meta, Struct, ValidationError, convert, json
from msgspec.structs import replace

from pricer.errors import InputError

MAX_EVENT_BYTES = 65_536
ORDER = "order:"  # starts the id of the quote that stands for an order

Event = TypeVar("Event", bound=Struct)
Named = TypeVar("Named", bound="Arrival | Outcome | Order")
Name = Annotated[str, Meta(min_length=1, max_length=256)]
Amount = Annotated[float, Meta(ge=0, le=1e12)]
Quantity = Annotated[int, Meta(ge=1, le=1_000_000)]
Time = Annotated[int, Meta(ge=0, le=2**60)]
Result = Literal["bought", "declined", "void", "refunded"]
# Price history stores a reason by its place here.
Reason = Literal[
    "policy",
    "sticky",
    "stale",
    "no_price",
    "sold_out",
    "holdout",
    "pinned",
    "paused",
    "fallback",
    "promotion",
    "shown",
    "other_price",
]
# Of a quote that the pricer did not choose: a storefront's view or order, or a fallback kept.
Kind = Literal["view", "order", "kept"]
Refusal = Literal[
    "empty",
    "too_large",
    "not_json",
    "too_deep",
    "invalid",
    "unknown_product",
    "unknown_id",
    "no_amount",
    "implausible_amount",
    "too_many",
]


class Arrival(Struct, gc=False, omit_defaults=True):
    id: Name
    product: Name
    ts: float | datetime | None = None
    buyer: Name | None = None
    segment: Name | None = None
    min_price: Amount | None = None
    max_price: Amount | None = None
    shown_price: Amount | None = None  # it has been shown already; 0 stands for the shelf's


class Outcome(Struct, gc=False, omit_defaults=True):
    id: Name
    product: Name
    result: Result
    quantity: Quantity | None = None
    price: Amount | None = None  # for one unit, as the buyer saw it
    paid: Amount | None = None  # in all; for a refund, what was given back
    outcome_id: Name | None = None
    ts: float | datetime | None = None
    shown_to: Name | None = None  # on a void: the buyer who saw `price` instead, and keeps it

    def storable(self) -> "Outcome":
        """Its `ts` is of no more use, and may be a date that cannot be stored."""
        details = self.quantity, self.price, self.paid, self.outcome_id, None, self.shown_to
        return Outcome(self.id, self.product, self.result, *details)


class Unquoted(Outcome, gc=False):
    """An `Order`, as the engine takes it."""

    buyer: str | None = None
    if_known: bool = False

    def arrival(self) -> Arrival:
        return Arrival(self.id, self.product, self.ts, self.buyer, shown_price=self.price or 0)


class Order(Struct, gc=False, omit_defaults=True):
    """A purchase or a refund that has no quote id."""

    product: Name
    result: Literal["bought", "refunded"]
    order: Annotated[str, Meta(min_length=1, max_length=250)] | int | None = None
    buyer: Name | int | None = None
    quantity: Quantity | None = None
    price: Amount | None = None
    paid: Amount | None = None
    outcome_id: Name | None = None
    ts: float | datetime | None = None
    if_known: bool = False  # its product is not in the catalog, but may have been
    id: None = None

    def __post_init__(self) -> None:
        if self.order is None and self.outcome_id is None:
            if self.result == "refunded":
                raise ValueError("A refund needs the `id` of its quote, or its `order`")
            if self.buyer is None and self.price is None and self.paid is None:
                raise ValueError("A purchase needs the `id` of its quote, a `buyer` or a `price`")

    def as_outcome(self, unnamed: str) -> Unquoted:
        """`unnamed` tells it from other purchases, if it does not."""
        order = (self.outcome_id or unnamed) if self.order is None else self.order
        details = self.quantity, self.price, self.paid, self.outcome_id, self.ts
        buyer = None if self.buyer is None else str(self.buyer)
        id = f"{ORDER}{order}"[:256]
        return Unquoted(id, self.product, self.result, *details, None, buyer, self.if_known)


class Quote(Struct, gc=False, omit_defaults=True):
    id: str
    product: str
    price: float | None
    currency: str
    probability: float | None
    reason: Reason
    ts: int
    expires: int
    opens_period: bool = False  # lets a rebuild or a replay group the offers as the worker did
    kind: Kind | None = None
    days_ago: int = 0  # when the price of a view or an order was shown


class Chance(Struct, gc=False):
    price: float
    probability: float


class NextPrice(Struct, omit_defaults=True):
    product: str
    price: float | None
    currency: str
    reason: Reason
    plan: list[Chance]
    ts: int
    segments: dict[str, float | None] = {}
    changed: int = 0  # when the plan's likeliest price last did
    lowest_30d: float | None = None

    def usual_price(self) -> float | None:
        """Its `price` is a draw, and may be a rare test."""
        usual = max(self.plan, key=lambda chance: chance.probability, default=None)
        return usual.price if usual else None


class PastCounts(Struct):
    price: Amount
    offers: Amount
    sales: Amount
    size: Amount = 1  # what a sale brought, in units at the full price


class WarmStart(Struct, tag="history"):
    """Evidence from a log. It replaces the product's earlier history, so it can be sent twice."""

    product: Name
    counts: list[PastCounts]


class Pin(Struct, tag="pin"):
    product: Name
    price: Amount | None  # None lifts it


class Pause(Struct, tag="pause"):
    product: Name | None  # None is the whole partition


class Resume(Struct, tag="resume"):
    product: Name | None


class Restock(Struct, tag="restock"):
    product: Name
    units: Annotated[int, Meta(ge=-(10**12), le=10**12)]


class SetStock(Struct, tag="set_stock"):
    product: Name
    units: Annotated[int, Meta(ge=0, le=10**12)]


class Promote(Struct, tag="promote"):
    """It replaces the product's promotion of the same name."""

    product: Name
    name: Name
    price: Annotated[float, Meta(gt=0, le=1e12)]
    start: Time
    end: Time
    below_cost: bool = False


class CancelPromotion(Struct, tag="cancel_promotion"):
    product: Name
    name: Name
    at: Time


class Reset(Struct, tag="reset"):
    product: Name


Command = WarmStart | Pin | Pause | Resume | Restock | SetStock | Reset | Promote | CancelPromotion


class Envelope(Protocol):
    """An event as the broker holds it."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


class Record(Struct, gc=False):
    """An envelope that can be stored."""

    topic: str = ""
    partition: int = 0
    offset: int = 0
    timestamp: int = 0
    key: bytes | None = None
    value: bytes | None = None

    @classmethod
    def of(cls, held: Envelope) -> "Record":
        return cls(held.topic, held.partition, held.offset, held.timestamp, held.key, held.value)


class DeadLetter(Struct, gc=False):
    source: Record
    reason: Refusal
    message: str


def under(product: str, event: Named) -> Named:
    """An event about a variant, as one about its product. An order may hold several of them."""
    if isinstance(event, Order) and event.product != product:
        order = event.outcome_id if event.order is None else event.order
        own = f"{event.product[:120]} {event.outcome_id or ''}"[:256]
        return replace(
            event, product=product, order=order, outcome_id=None if order is None else own
        )
    return replace(event, product=product)


def read_outcome(text: bytes) -> Outcome | Order:
    try:
        return json.decode(text, type=Outcome)
    except ValidationError as error:
        try:
            return json.decode(text, type=Order)
        except ValidationError as other:
            raise (error if str(other).endswith(("`$.id`", "`$.result`")) else other) from None


def checked_event(kind: type[Event], **fields: Any) -> Event:
    """Hold a caller's arguments to the same rules as an event from a topic."""
    if unknown := fields.keys() - set(kind.__struct_fields__):
        raise InputError(f"{unknown.pop()}: no such argument.")
    plain = {name: v.item() if isinstance(v, np.generic) else v for name, v in fields.items()}
    try:
        return convert({"id": "-", "product": "-", **plain}, kind)
    except ValidationError as error:
        raise InputError(f"{error}.") from None
