"""The JSON events on the topics."""

from datetime import datetime
from typing import Annotated, Any, Literal, Protocol, TypeVar

import numpy as np
from msgspec import Meta, Struct, ValidationError, convert

from pricer.errors import InputError

MAX_EVENT_BYTES = 65_536

Event = TypeVar("Event", bound=Struct)
Name = Annotated[str, Meta(min_length=1, max_length=256)]
Amount = Annotated[float, Meta(ge=0, le=1e12)]
Quantity = Annotated[int, Meta(ge=1, le=1_000_000)]
Result = Literal["bought", "declined", "void", "refunded"]
Reason = Literal[
    "policy", "sticky", "stale", "no_price", "sold_out", "holdout", "pinned", "paused", "fallback"
]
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


class Outcome(Struct, gc=False, omit_defaults=True):
    id: Name
    product: Name
    result: Result
    quantity: Quantity | None = None
    price: Amount | None = None  # for one unit, as the buyer saw it
    paid: Amount | None = None  # in all; for a refund, what was given back
    outcome_id: Name | None = None
    ts: float | datetime | None = None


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


class Reset(Struct, tag="reset"):
    product: Name


Command = WarmStart | Pin | Pause | Resume | Restock | Reset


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


def checked_event(kind: type[Event], **fields: Any) -> Event:
    """Hold a caller's arguments to the same rules as an event from a topic."""
    if unknown := fields.keys() - set(kind.__struct_fields__):
        raise InputError(f"{unknown.pop()}: no such argument.")
    plain = {name: v.item() if isinstance(v, np.generic) else v for name, v in fields.items()}
    try:
        return convert({"id": "-", "product": "-", **plain}, kind)
    except ValidationError as error:
        raise InputError(f"{error}.") from None
