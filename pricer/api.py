"""The Python API: one product, in this process, with no servers."""

import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from pricer.catalog import Table, optional, parse_currency, parse_product, whole
from pricer.demand.evidence import Array
from pricer.engine.account import Account
from pricer.engine.book import Book, Refused
from pricer.engine.ledger import Ledger
from pricer.engine.seller import Seller
from pricer.engine.summary import summarise
from pricer.engine.ticket import Ticket
from pricer.errors import InputError, suggest
from pricer.events import Arrival, Outcome, Reason, Result
from pricer.times import Time, instant, wall_clock

_BOUGHT, _DECLINED = Outcome("-", "-", "bought"), Outcome("-", "-", "declined")


class Quote(Struct, gc=False):
    id: int
    price: float | None  # None only when no listed price is within the limits asked for
    probability: float | None
    reason: Reason


class Quotes(NamedTuple):
    ids: Array
    prices: Array
    probabilities: Array


class Pricer:
    """Quotes prices for one product and learns from who buys. Not thread-safe.

    Any product setting of the catalog is a keyword. Calls run on the wall clock unless they pass
    `ts`; a call without it then carries on from the last `ts` given.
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
        self._seller = Seller(product, self._book, secrets.randbits(63) if seed is None else seed)
        self._scale = product.currency.scale
        self._last_id = 0
        self._clock_shift = 0

    def quote(
        self,
        *,
        buyer: str | None = None,
        min_price: float | None = None,
        max_price: float | None = None,
        ts: Time | None = None,
    ) -> Quote:
        """Choose a price for one buyer."""
        key = None
        if buyer is not None or min_price is not None or max_price is not None:
            arrival = _event(Arrival, buyer=buyer, min_price=min_price, max_price=max_price)
            key = self._seller.buyer_key(arrival.buyer) if arrival.buyer else None
        now = self._advance(ts)
        if key is not None:
            self._ledger.recall([key])
        self._last_id += 1
        ticket = self._seller.quote(self._last_id, now, key, min_price, max_price)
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
            outcome = _event(Outcome, result=result or outcome.result, **details)
        self._advance(ts)
        try:
            return self._book.record(self._ledger.find(id) or self._recall([id])[0], outcome)
        except Refused as refused:
            raise InputError(f"Quote {id}: {refused}.") from None

    def quote_many(self, count: int, *, ts: Time | None = None) -> Quotes:
        """Choose a price for each of `count` buyers."""
        count = Table({"count": count}, "").get("count", whole(0, 10**8))
        now, quote = self._advance(ts), self._seller.quote
        ids = range(self._last_id + 1, self._last_id + 1 + count)
        self._last_id += count
        tickets = [quote(id, now) for id in ids]
        return Quotes(
            np.arange(ids.start, ids.stop),
            np.array([ticket.price for ticket in tickets]) / self._scale,
            np.array([ticket.probability for ticket in tickets]),
        )

    def record_many(self, ids: ArrayLike, bought: ArrayLike, *, ts: Time | None = None) -> None:
        """Report who bought. If any id is unknown, nothing is recorded."""
        ids, bought = np.asarray(ids), np.asarray(bought)
        if ids.ndim != 1 or ids.shape != bought.shape:
            raise InputError(f"Give one `bought` for each id, not {bought.shape} for {ids.shape}.")
        if bought.dtype != bool and not np.isin(bought, (0, 1)).all():
            raise InputError("bought: every value must be True or False.")
        self._advance(ts)
        record = self._book.record
        for ticket, sold in zip(self._recall(ids.tolist()), bought.tolist(), strict=True):
            record(ticket, _BOUGHT if sold else _DECLINED)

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
        found = logs.get(product.name, reading.products[0])
        self._seller.load_history(history(found, reading, product, weight))

    def summary(self, *, ts: Time | None = None) -> dict[str, Any]:
        """Offers, sales and revenue so far, beside what the best fixed price would have earned."""
        self._advance(ts)
        return summarise(self._seller.product, self._book.account).as_dict()

    def _advance(self, ts: Time | None) -> int:
        now, ledger = wall_clock() + self._clock_shift, self._ledger
        if ts is not None:
            self._clock_shift += instant(ts) - now
            now = instant(ts)
        if now > ledger.horizon:
            ledger.horizon = now
            self._book.learn(now)
            if ledger.needs_packing():
                self._pack()
        elif len(self._book.touched) > 4096 and ledger.needs_packing():
            self._pack()
        return now

    def _pack(self) -> None:
        self._ledger.archive.forget(self._ledger.horizon)
        self._ledger.pack()
        self._book.touched.clear()

    def _recall(self, ids: list[int]) -> list[Ticket]:
        self._ledger.recall(
            id for id in ids if isinstance(id, int | np.integer) and 0 < id <= self._last_id
        )
        tickets = [ticket for id in ids if (ticket := self._ledger.find(id))]
        if len(tickets) < len(ids):
            unknown = next(id for id in ids if not self._ledger.find(id))
            raise InputError(f"No quote has the id {unknown!r}, or it is past `remember`.")
        return tickets


def _event(kind: Any, **fields: Any) -> Any:
    """Hold arguments to the same rules as events."""
    if unknown := fields.keys() - set(kind.__struct_fields__):
        raise InputError(f"{unknown.pop()}: no such argument.")
    plain = {name: v.item() if isinstance(v, np.generic) else v for name, v in fields.items()}
    try:
        return msgspec.convert({"id": "-", "product": "-", **plain}, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{error}.") from None
