"""Reads what release 0.1.0 stored. Nothing else knows that format."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import Struct, convert, json, msgpack

from pricer.catalog import parse_currency
from pricer.catalog.section import Section
from pricer.engine import turnover
from pricer.engine.keys import product_tag
from pricer.engine.pages import paginate
from pricer.engine.quote import Receipt, StoredQuote
from pricer.engine.snapshot import Entry, Progress, Snapshot, Waiting
from pricer.engine.state import ProductState, Terms
from pricer.events import Reason
from pricer.storage.fields import PERIODS
from pricer.storage.outbox import Outbox
from pricer.storage.stored import Stored

_LOAD = """
return {redis.call('HMGET', KEYS[1], 'offsets', 'progress'), redis.call('HGETALL', KEYS[2]),
  redis.call('LRANGE', KEYS[3], 0, -1), redis.call('LRANGE', KEYS[4], 0, -1),
  redis.call('GET', KEYS[5])}
"""
_KEYS = "head", "products", "journal", "archive", "outbox"
UNUSED_KEY = "archive"


class _Ticket(Struct, array_like=True):
    key: int
    price: int | None
    probability: float | None
    reason: Reason
    ts: int
    expires: int
    keep_until: int
    serial: int = -1
    buyer: int | None = None
    answered: bool = False
    shown: int = 0
    unanswered: int = 0
    pending: bool = False
    purchases: int = 0
    revenue: int = 0
    units: int = 0
    receipts: tuple[Receipt, ...] = ()
    opens_period: bool = False
    segment: str | None = None
    first: int | None = None
    seen: bool = True
    shown_instead: int | None = None

    def quote(self, tag: int = 0) -> StoredQuote:
        """An archived one does not say which product it is of, so it has no cost of its own."""
        same = {name: getattr(self, name) for name in _SAME_FIELDS}
        window, keep = self.expires - self.ts, self.keep_until - self.ts
        return StoredQuote(
            **same, cost=None, period=self.serial, product=tag, window=window, keep=keep
        )


_SAME_FIELDS = set(_Ticket.__struct_fields__) & set(StoredQuote.__struct_fields__)


class _Entry(Struct):
    tickets: dict[str, list[_Ticket]] = {}
    waiting: dict[int, list[Waiting]] = {}


@dataclass
class _Partition:
    stored: Stored
    progress: dict[str, Any]
    accounts: dict[str, Any] = field(default_factory=dict)
    journal: list[_Entry] = field(default_factory=list)

    def archive(self, tickets: list[_Ticket]) -> None:
        pages = self.stored.snapshot.pages
        pages.update(enumerate(paginate([ticket.quote() for ticket in tickets]), len(pages)))

    def upgraded(self, terms: dict[str, Terms]) -> Stored:
        states = {
            name: _state(account, terms.get(name, Terms()))
            for name, account in self.accounts.items()
        }
        latest = {
            (name, ticket.key): ticket
            for entry in self.journal
            for name, tickets in entry.tickets.items()
            for ticket in tickets
        }
        entry = Entry({}, {key: own for each in self.journal for key, own in each.waiting.items()})
        for (name, _), ticket in sorted(latest.items(), key=lambda item: item[1].serial):
            state = states[name].segments[ticket.segment] if ticket.segment else states[name]
            quote = ticket.quote(product_tag(name))
            quote.pending, quote.cost = ticket.serial >= state.learned, states[name].terms.cost
            entry.quotes.setdefault(name, []).append(quote)
        pages = self.stored.snapshot.pages
        progress = self.progress | {"shop_watermark": self.progress["horizon"], "pages": len(pages)}
        self.stored.snapshot = Snapshot(convert(progress, Progress), states, pages, [entry])
        return self.stored


def _state(account: dict[str, Any], terms: Terms) -> ProductState:
    for each in (account, *account.get("segments", {}).values()):
        each["warm_start"] = each.get("history", {})
        each["period"] = max(each.get("cut_at", 0), each.get("forgot_at", 0))
    state = convert(account, ProductState, str_keys=True)
    state.restate(terms.cost)
    state.terms, state.assumed_cost = terms, terms.cost
    totals, units = state.totals(), state.units_sold
    if revenue := totals.revenue + totals.pending_revenue + totals.excluded_revenue:
        turnover.add(state, 0, revenue, terms.cost * units, units)  # on no known day
    return state


def _terms(document: str | bytes | None) -> dict[str, Terms]:
    """Format 1 booked all margin at the current cost, and counted every sale against the stock.

    The other terms come from the catalog, as each product is next used.
    """
    catalog = json.decode(document or "{}")
    minor = parse_currency(Section(catalog, "")).minor
    return {
        name: Terms(
            minor(settings.get("cost", 0)),
            stock_offset=None if settings.get("stock") is None else 0,
        )
        for name, own in catalog.get("products", {}).items()
        for settings in [catalog.get("defaults", {}) | own]
    }


def wrote(progress: bytes | None) -> bool:
    """Whether a partition whose head has this `progress` is in format 1."""
    return bool(progress and progress.startswith(b"{"))


def read_progress(stored: bytes) -> Progress:
    return json.decode(stored, type=Progress)


async def from_redis(client: Any, prefix: str, document: bytes | None) -> Stored | None:
    """None if a worker has just upgraded it."""
    keys = [prefix + name for name in _KEYS]
    (offsets, progress), products, journal, archive, outbox = await client.eval(_LOAD, 5, *keys)
    if not wrote(progress):
        return None
    old = _Partition(
        Stored(offsets=json.decode(offsets), outbox=outbox or b""), json.decode(progress)
    )
    fields = {
        name.decode(): json.decode(v) for name, v in zip(products[::2], products[1::2], strict=True)
    }
    old.accounts = {name: fields[name] for name in sorted(fields) if PERIODS not in name}
    for name, account in old.accounts.items():
        family = account, *account.get("segments", {}).values()
        for each, periods in zip(family, fields.get(name + PERIODS, []), strict=False):
            each["periods"] = periods
    for segment in map(msgpack.decode, archive):
        bounds = pairwise(np.frombuffer(segment["bounds"], "<u4").tolist())
        old.archive([msgpack.decode(segment["rows"][a:b], type=_Ticket) for a, b in bounds])
    old.journal = [msgpack.decode(entry, type=_Entry) for entry in journal]
    return old.upgraded(_terms(document))


class _Line(Struct):
    type: str
    offsets: dict[str, int] = {}
    progress: dict[str, Any] = {}
    outbox: Outbox | None = None
    name: str = ""
    account: dict[str, Any] = {}
    tickets: list[_Ticket] = []
    entry: _Entry | None = None


class ExportReader:
    def __init__(self) -> None:
        self._partitions: list[_Partition] = []

    def takes(self, text: bytes) -> bool:
        """False for a line that has not changed since, or is out of place."""
        line = json.decode(text, type=_Line)
        with suppress(IndexError):
            if line.outbox is not None:
                stored = Stored(offsets=line.offsets, outbox=line.outbox.pack())
                self._partitions.append(_Partition(stored, line.progress))
            elif line.type == "product":
                self._partitions[-1].accounts[line.name] = line.account
            elif line.tickets:
                self._partitions[-1].archive(line.tickets)
            elif line.entry is not None:
                self._partitions[-1].journal.append(line.entry)
            return line.type not in ("controls", "end")
        return False

    def partitions(self, document: str | None) -> Iterator[Stored]:
        terms = _terms(document) if self._partitions else {}
        return (each.upgraded(terms) for each in self._partitions)
