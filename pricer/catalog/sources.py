"""`[[sources]]`: where a shop's own topics keep what the pricer needs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pricer.catalog.section import Section, flag, table
from pricer.errors import InputError, suggest

Kind = Literal["view", "order", "refund"]
Paths = tuple[tuple[str, ...], ...]  # the first that finds something is used

OF_THE_RECORD = ("id", "order", "buyer", "time", "currency", "order_discount", "lines")
OF_A_LINE = ("product", "price", "quantity", "paid", "discount")

_MOST_SOURCES, _DEEPEST = 50, 20
_SEGMENT = {"time": "timestamp", "currency": "properties.currency"}
_SEGMENT_ORDER = _SEGMENT | {
    "lines": "properties.products",
    "product": ["sku", "product_id"],
    "price": "price",
    "quantity": "quantity",
    "order_discount": "properties.discount",
}
_WHO = ["anonymousId", "userId"]
PRESETS: dict[str, list[dict[str, Any]]] = {
    "segment": [
        _SEGMENT
        | {
            "kind": "view",
            "where": {"event": "Product Viewed"},
            "id": "messageId",
            "buyer": _WHO,
            "product": ["properties.sku", "properties.product_id"],
            "price": "properties.price",
        },
        _SEGMENT_ORDER
        | {
            "kind": "order",
            "where": {"event": "Order Completed"},
            "id": ["properties.order_id", "messageId"],
            "buyer": _WHO,
        },
        _SEGMENT_ORDER
        | {
            "kind": "refund",
            "where": {"event": "Order Refunded"},
            "id": "messageId",
            "order": "properties.order_id",
        },
    ],
    "shopify": [
        {
            "kind": "order",
            "where": {"order_id": False},
            "id": "id",
            "buyer": "customer.id",
            "time": "created_at",
            "currency": "currency",
            "lines": "line_items",
            "product": ["sku", "variant_id", "product_id"],
            "price": "price",
            "quantity": "quantity",
            "discount": ["discount_allocations.amount", "total_discount"],
        },
        {
            "kind": "refund",
            "where": {"order_id": True},
            "id": "id",
            "order": "order_id",
            "lines": "refund_line_items",
            "product": ["line_item.sku", "line_item.variant_id", "line_item.product_id"],
            "quantity": "quantity",
            "paid": "subtotal",
        },
    ],
}


@dataclass(frozen=True, slots=True)
class Source:
    number: int  # of its table in the catalog, from 1
    topic: str
    kind: Kind
    where: tuple[tuple[Paths, tuple[Any, ...]], ...]  # true and false also test for a value at all
    paths: Mapping[str, Paths]  # by role
    may_lack: frozenset[str]  # roles whose paths need not find anything
    cents: bool  # its amounts are in minor units

    def __str__(self) -> str:
        return f"source {self.number} ({self.kind}s on {self.topic})"


def parse_sources(tables: Any) -> tuple[Source, ...]:
    if not isinstance(tables, list | tuple) or len(tables) > _MOST_SOURCES:
        raise InputError(f"sources: write each as [[sources]], up to {_MOST_SOURCES} of them.")
    sources: list[Source] = []
    for number, values in enumerate(tables, 1):
        own = Section(
            Section({"": values}, f"source {number}").get("", table), f"source {number}: "
        )
        own.allow(("topic", "preset", "kind", "where", "cents", *OF_THE_RECORD, *OF_A_LINE))
        sources += (_source(number, Section(each, own.place)) for each in _expanded(own))
    if {"refund"} == {source.kind for source in sources} - {"view"}:
        raise InputError("sources: refunds need their orders. Add a source of those.")
    return tuple(sources)


def _expanded(own: Section) -> list[Mapping[str, Any]]:
    """A preset stands for each of its kinds, or for the one that is named."""
    if (preset := own.values.get("preset")) is None:
        return [own.values]
    if not (isinstance(preset, str) and preset in PRESETS):
        raise own.refuse("preset", f"there is no {preset!r}. {suggest(str(preset), PRESETS)}")
    chosen = [each for each in PRESETS[preset] if own.values.get("kind") in (None, each["kind"])]
    if not chosen:
        raise own.refuse("kind", f"the {preset} preset has no {own.values['kind']!r}.")
    if len(chosen) > 1 and own.values.keys() & {*OF_THE_RECORD, *OF_A_LINE}:
        raise own.refuse("kind", "name one, since each has paths of its own.")
    where = own.get("where", table, {})
    return [{**each, **own.values, "where": each["where"] | dict(where)} for each in chosen]


def _source(number: int, own: Section) -> Source:
    topic, kind = own.values.get("topic"), own.values.get("kind")
    if not (isinstance(topic, str) and re.fullmatch(r"[\w.-]{1,249}", topic, re.ASCII)):
        raise own.refuse("topic", 'name the Kafka topic, like "orders".')
    if kind not in ("view", "order", "refund"):
        raise own.refuse(
            "kind", f'write "view", "order" or "refund", or name a `preset`, not {kind!r}.'
        )
    paths = {
        role: own.get(role, _paths) for role in OF_THE_RECORD + OF_A_LINE if role in own.values
    }
    for role in ("id", "product"):
        if role not in paths:
            raise own.refuse(role, 'give its path in a record, like "properties.sku".')
    if kind == "refund":
        paths.setdefault("order", _paths(["order_id", "properties.order_id"]) + paths["id"])
    where = own.get("where", lambda value: tuple(_conditions(table(value), "")), {})
    may_lack = {"buyer", "time", "currency", "discount", "order_discount"}
    if own.values.get("preset") == "segment":  # its spec makes these optional
        may_lack |= {"quantity"} if kind == "order" else {"quantity", "price"}
    return Source(
        number, topic, kind, where, paths, frozenset(may_lack), own.get("cents", flag, False)
    )


def _conditions(where: Mapping[str, Any], above: str) -> list[tuple[Paths, tuple[Any, ...]]]:
    """To TOML, a dotted key is a table."""
    conditions = []
    for key, wanted in where.items():
        path, values = _paths(above + key), wanted if isinstance(wanted, list) else [wanted]
        if isinstance(wanted, Mapping):
            conditions += _conditions(wanted, f"{above}{key}.")
        elif all(isinstance(value, str | int | float) for value in values):
            conditions.append((path, tuple(values)))
        else:
            raise InputError(
                f"{above}{key}: give text, a number, true or false, or a list of them."
            )
    return conditions


def _paths(value: Any) -> Paths:
    written = value if isinstance(value, list | tuple) and value else [value]
    for path in written:
        if not (isinstance(path, str) and all(path.split(".")) and path.count(".") < _DEEPEST):
            raise InputError(f'{path!r} is not a path. Write it like "properties.sku".')
    return tuple(tuple(path.split(".")) for path in written)
