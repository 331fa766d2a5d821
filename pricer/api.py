"""The Python API: one product, in this process, with no servers."""

import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path
from time import time_ns
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from pricer.catalog import Table, optional, parse_currency, parse_product, whole
from pricer.category import Category
from pricer.demand.evidence import Array
from pricer.engine.account import Account
from pricer.engine.book import Book
from pricer.engine.bulk import Bulk
from pricer.engine.controls import obey
from pricer.engine.ledger import Ledger
from pricer.engine.receipts import Refused
from pricer.engine.seller import Commons, Seller
from pricer.engine.summarise import summarise
from pricer.engine.ticket import Ticket
from pricer.errors import InputError, suggest
from pricer.events import (
    Arrival,
    Command,
    Outcome,
    Pause,
    Pin,
    Reason,
    Reset,
    Restock,
    Result,
    Resume,
    checked_event,
)
from pricer.times import Time, instant

_ANYONE = Arrival("-", "-")
_BOUGHT, _DECLINED = Outcome("-", "-", "bought"), Outcome("-", "-", "declined")
_MOST_AT_ONCE = 10**8
_TIDY_AFTER_QUOTES = 4096


class Quote(Struct, gc=False):
    id: int
    price: float | None  # None when sold out, or when no price is within the limits asked for
    probability: float | None
    reason: Reason


class Quotes(NamedTuple):
    ids: Array
    prices: Array  # NaN when sold out
    probabilities: Array


class Pricer:
    """Quotes prices for one product and learns from who buys. Not thread-safe.

    Any product setting of the catalog is a keyword. It runs on the wall clock until a call passes
    `ts`. From then on, only `ts` moves time.
    """

    def __init__(
        self,
        prices: Iterable[float] | Mapping[str, float],
        *,
        seed: int | None = None,
        name: str = "product",
        currency: str = "USD",
        decimals: int | None = None,
        **settings: Any,
    ) -> None:
        top = Table({"seed": seed, "currency": currency, "decimals": decimals}, "")
        seed = top.get("seed", optional(whole(0, 2**63)))
        product = parse_product(
            name, Table({"prices": prices, **settings}, ""), parse_currency(top)
        )
        self._ledger = Ledger()
        self._book = Book(name, Account(), self._ledger, product.currency)
        commons = Commons(secrets.randbits(63) if seed is None else seed)
        self._seller = Seller(product, self._book, commons)
        self._bulk = Bulk(self._seller)
        if product.category:
            commons.kinships = Category.join(product.category, self._seller)
        self._scale = product.currency.scale
        self._last_id, self._on_event_time = 0, False
        self._tidy_at = _TIDY_AFTER_QUOTES

    def quote(
        self,
        *,
        buyer: str | None = None,
        segment: str | None = None,
        min_price: float | None = None,
        max_price: float | None = None,
        ts: Time | None = None,
    ) -> Quote:
        """Choose a price for one buyer."""
        arrival, key = _ANYONE, None
        if buyer or segment or min_price or max_price is not None:
            arrival = checked_event(
                Arrival, buyer=buyer, segment=segment, min_price=min_price, max_price=max_price
            )
            key = self._seller.buyer_key(buyer)
        now = self._advance(ts)
        if self._bulk.pending:
            self._bulk.release()
        if key is not None:
            self._ledger.recall([key])
        self._last_id += 1
        ticket = self._seller.quote(self._last_id, now, arrival, key)
        price = ticket.price and ticket.price / self._scale
        return Quote(ticket.key, price, ticket.probability, ticket.reason)

    def record(
        self,
        id: int,
        bought: bool | None = None,
        *,
        result: Result | None = None,
        ts: Time | None = None,
        **details: Any,
    ) -> bool:
        """Report what became of a quote. Returns False for a duplicate, which changes nothing.

        Give `bought`, or a `result` such as "void" or "refunded". The details are those of an
        outcome event: `quantity`, `price`, `paid` and `outcome_id`.
        """
        if result is None and (bought is None or bought not in (True, False)):
            raise InputError(f"bought: {bought!r} is neither True nor False.")
        if result is not None and bought is not None:
            raise InputError("Give `bought` or `result`, not both.")
        outcome = _BOUGHT if bought else _DECLINED
        if result or details:
            outcome = checked_event(Outcome, result=result or outcome.result, **details)
        if not ((type(id) is int or isinstance(id, np.integer)) and 0 < id <= self._last_id):
            raise InputError(f"No quote has the id {id!r}.")
        self._advance(ts)
        try:
            return self._book.record(self._ledger.find(id) or self._recall([id])[0], outcome)
        except Refused as refused:
            raise InputError(f"Quote {id}: {refused}.") from None

    def quote_many(
        self, count: int, *, segment: str | None = None, ts: Time | None = None
    ) -> Quotes:
        """Choose a price for each of `count` buyers."""
        if not (type(count) is int and 0 <= count <= _MOST_AT_ONCE):
            count = Table({"count": count}, "").get("count", whole(0, _MOST_AT_ONCE))
        arrival = _ANYONE if segment is None else checked_event(Arrival, segment=segment)
        now, first = self._advance(ts), self._last_id + 1
        self._last_id += count
        ids = np.arange(first, first + count)
        if self._seller.follows_plan() and self._seller.segment(arrival) is None:
            prices, probabilities = self._bulk.quote(first, count, now)
        else:
            self._bulk.release()
            tickets = [self._seller.quote(id, now, arrival, None) for id in ids.tolist()]
            prices = np.array([ticket.price for ticket in tickets], float)
            probabilities = np.array([ticket.probability for ticket in tickets], float)
        return Quotes(ids, prices / self._scale, probabilities)

    def record_many(self, ids: ArrayLike, bought: ArrayLike, *, ts: Time | None = None) -> None:
        """Report who bought. If any id is unknown, nothing is recorded."""
        ids, bought = np.asarray(ids), np.asarray(bought)
        if ids.ndim != 1 or ids.shape != bought.shape:
            raise InputError(f"Give one `bought` for each id, not {bought.shape} for {ids.shape}.")
        if bought.dtype != bool and not np.isin(bought, (0, 1)).all():
            raise InputError("bought: every value must be True or False.")
        if len(ids) and ids.dtype.kind not in "iu":
            raise InputError("ids: give the `ids` of a batch of quotes, as whole numbers.")
        if len(unknown := ids[(ids < 1) | (ids > self._last_id)]):
            raise InputError(f"No quote has the id {unknown[0]}.")
        self._advance(ts)
        if self._bulk.settle(ids, bought):
            return
        record, answers = (
            self._book.record,
            list(zip(self._recall(ids.tolist()), bought.tolist(), strict=True)),
        )
        for ticket, sold in answers:
            if sold and ticket.price is None:
                raise InputError(f"Quote {ticket.key} had no price. Use `record` with `paid`.")
        for ticket, sold in answers:
            record(ticket, _BOUGHT if sold else _DECLINED)

    def summary(self, *, ts: Time | None = None) -> dict[str, Any]:
        """Offers, sales and revenue so far, beside what the best fixed price would have earned."""
        if self._last_id:  # the first quote starts the clock
            self._advance(ts)
        return summarise(self._seller.product, self._book.account).as_dict()

    def warm_start(self, log: str | Path, *, weight: float = 1000, **columns: str) -> None:
        """Start from a log's evidence, counted as at most `weight` offers.

        It replaces any history loaded before. Other keywords name columns, like `price="bid"`.
        In a log of several products, the one with this pricer's `name` is used.
        """
        from pricer.offline.logs.columns import parse_mapping
        from pricer.offline.logs.read import read_log
        from pricer.offline.logs.table import Dialect
        from pricer.offline.replay.starting import history

        product = self._seller.product
        reading = read_log([Path(log)], Dialect(parse_mapping(map("=".join, columns.items()))))
        logs = {each.name: each for each in reading.products}
        if len(logs) > 1 and product.name not in logs:
            raise InputError(
                f"{log} has no product {product.name!r}. {suggest(product.name, logs)}"
            )
        found = history(logs.get(product.name, reading.products[0]), reading, product, weight)
        if weight and not found.counts:
            raise InputError(f"{log}: none of its prices is within 25% of one of these.")
        self._obey(found)

    def pin(self, price: float | None) -> None:
        """Offer everyone this listed price. None lifts the pin."""
        self._obey(checked_event(Pin, price=price))

    def pause(self) -> None:
        """Quote the list price, and learn nothing, until `resume`."""
        self._obey(Pause("-"))

    def resume(self) -> None:
        self._obey(Resume("-"))

    def restock(self, units: int) -> None:
        self._obey(checked_event(Restock, units=units))

    def reset(self) -> None:
        """Learn afresh. The summary keeps every sale."""
        self._obey(Reset("-"))

    def _obey(self, command: Command) -> None:
        try:
            obey(self._seller, command)
        except Refused as refused:
            raise InputError(f"{self._seller.product.name}: {refused}.") from None

    def _advance(self, ts: Time | None) -> int:
        ledger = self._ledger
        if ts is None:
            now = 0 if self._on_event_time else time_ns() // 1_000_000
        else:
            now, self._on_event_time = instant(ts), True
        if now > ledger.horizon:
            ledger.horizon = now
            if self._bulk.pending and self._bulk.pending[0].ts + self._seller.product.window <= now:
                self._bulk.release()
            self._book.expire(now)
        if self._last_id > self._tidy_at:
            self._tidy_at = self._last_id + _TIDY_AFTER_QUOTES
            self._book.touched.clear()  # nothing stores them here
            ledger.archive.forget(ledger.horizon)
            self._bulk.forget(ledger.horizon)
            if ledger.needs_packing():
                ledger.pack()
        return ledger.horizon  # time never runs backwards

    def _recall(self, ids: list[int]) -> list[Ticket]:
        self._bulk.release()
        self._ledger.recall(ids)
        for id in ids:
            if id not in self._ledger.in_use:
                self._bulk.recall(int(id))
        tickets = [ticket for id in ids if (ticket := self._ledger.find(id))]
        if len(tickets) < len(ids):
            unknown = next(id for id in ids if not self._ledger.find(id))
            raise InputError(f"Quote {unknown} is past `remember`, and has been forgotten.")
        return tickets
