"""The calls on one product: all of a `Pricer`'s, and those of a `Shop` that name a product."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from pricer.api.arguments import as_name, with_buyer
from pricer.api.driver import ID_BITS, Driver
from pricer.catalog import Section, whole
from pricer.demand.evidence import Array
from pricer.engine.answers import BOUGHT, DECLINED, find_all
from pricer.engine.join import OutcomeJoin
from pricer.engine.keys import quote_key
from pricer.engine.pages import PAGE_ROWS
from pricer.engine.receipts import Refused
from pricer.engine.rules import ANYONE, PriceRules
from pricer.errors import InputError
from pricer.events import (
    Arrival,
    Order,
    Outcome,
    Pause,
    Pin,
    Reason,
    Reset,
    Restock,
    Result,
    Resume,
    SetStock,
    checked_event,
    under,
)
from pricer.times import Time

_MOST_AT_ONCE = 10**8


class Quote(Struct, gc=False):
    id: int
    price: float | None  # None when sold out, or when no price is within the limits asked for
    probability: float | None
    reason: Reason


class Quotes(NamedTuple):
    ids: Array
    prices: Array  # NaN when sold out
    probabilities: Array


class QuotedProduct:
    """It need not be in the catalog any more."""

    def __init__(self, driver: Driver, join: OutcomeJoin) -> None:
        self._driver, self._name = driver, join.name
        self._join, self._state, self._store = join, join.state, join.store

    def record(
        self,
        id: int | str,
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
        if result is None and bought not in (True, False):
            raise InputError(f"bought: {bought!r} is neither True nor False.")
        outcome = BOUGHT if bought else DECLINED
        if result or details:
            if result is not None and bought is not None:
                raise InputError("Give `bought` or `result`, not both.")
            details["outcome_id"] = as_name(details.get("outcome_id"))
            outcome = checked_event(Outcome, result=result or outcome.result, **details)
        last = self._state.last_id
        is_ours = type(id) is int and (id == last > 0 or last >> ID_BITS << ID_BITS < id < last)
        key: int = id if is_ours else self._key(id)  # type: ignore[assignment]
        self._driver.advance(ts)
        try:
            return self._join.record(
                self._store.find(key) or find_all(self._join, [key])[0], outcome
            )
        except Refused as refused:
            about = "" if refused.reason == "unknown_id" else f"Quote {id}: "
            raise InputError(f"{about}{refused}.") from None

    def _key(self, id: object) -> int:
        """A string is the id of a worker's quote, from an export."""
        if isinstance(id, str):
            self._store.recall([key := quote_key(id, self._join.salt)])
            if self._store.find(key):
                return key
        elif (type(id) is int or isinstance(id, np.integer)) and self._driver.owner(
            int(id)
        ) is self._join:
            return int(id)
        raise InputError(f"No quote has the id {id!r}, among those of {self._name!r}.")


class PricedProduct(QuotedProduct):
    def __init__(self, driver: Driver, rules: PriceRules) -> None:
        super().__init__(driver, rules.join)
        self._rules, self._scale = rules, rules.product.currency.scale

    def quote(
        self,
        *,
        buyer: Hashable = None,
        segment: str | None = None,
        min_price: float | None = None,
        max_price: float | None = None,
        ts: Time | None = None,
    ) -> Quote:
        """Choose a price for one buyer."""
        arrival, key, state = ANYONE, None, self._state
        if segment or min_price or max_price is not None:
            arrival = checked_event(
                Arrival, segment=segment, min_price=min_price, max_price=max_price
            )
        if buyer is not None:
            arrival = with_buyer(arrival, buyer)
        now = self._driver.advance_to_quote(ts)
        if len(self._store.unstored) > PAGE_ROWS:
            self._driver.engine.products.drop_changes()
        if buyer is not None and (key := self._join.buyer_key(arrival.buyer)):
            self._store.recall_offers_to([key])
        state.last_id = id = (
            state.last_id + 1 if state.last_id else self._driver.first_id(self._join)
        )
        quote = self._rules.quote(id, now, arrival, key)
        return Quote(id, quote.price and quote.price / self._scale, quote.probability, quote.reason)

    def quote_many(
        self, count: int, *, segment: str | None = None, ts: Time | None = None
    ) -> Quotes:
        """Choose a price for each of `count` buyers."""
        if not (type(count) is int and 0 <= count <= _MOST_AT_ONCE):
            count = Section({"count": count}, "").get("count", whole(0, _MOST_AT_ONCE))
        arrival = ANYONE if segment is None else checked_event(Arrival, segment=segment)
        return self._quote_many(count, self._driver.advance_to_quote(ts), arrival)

    def _quote_many(
        self, count: int, now: int, arrival: Arrival, each: Sequence[Arrival] = ()
    ) -> Quotes:
        if len(self._store.unstored) > PAGE_ROWS:
            self._driver.engine.products.drop_changes()
        state, rules = self._state, self._rules
        first = (
            state.last_id + 1 if state.last_id or not count else self._driver.first_id(self._join)
        )
        state.last_id = first + count - 1
        quoted = (
            rules.quote_each(first, each, now)
            if each
            else rules.quote_many(first, count, now, arrival)
        )
        return Quotes(np.arange(first, first + count), quoted[:, 0] / self._scale, quoted[:, 1])

    def record_many(self, ids: ArrayLike, bought: ArrayLike, *, ts: Time | None = None) -> None:
        """Report who bought. If any id is unknown, nothing is recorded."""
        self._driver.record_many(ids, bought, ts)

    def record_order(self, order: Hashable, **details: Any) -> bool:
        """Report a purchase that has no quote id, or with `result="refunded"` its refund.

        Returns False for a duplicate. The details are `buyer`, and those of `record`.
        """
        return self._record_order(self._name, order, **details)

    def _record_order(
        self, variant: str, order: Hashable, ts: Time | None = None, **details: Any
    ) -> bool:
        if not as_name(order):
            raise InputError("order: give the order's id.")
        ids = {name: as_name(details.get(name)) for name in ("buyer", "outcome_id")}
        fields = {"result": "bought", **details, **ids, "order": as_name(order), "id": None}
        event = under(self._name, checked_event(Order, product=variant, **fields))
        return self._driver.record_order(event.as_outcome(""), ts)

    def warm_start(self, log: str | Path, *, weight: float = 1000, **columns: str) -> None:
        """Start from a log's evidence, counted as at most `weight` offers.

        It replaces any loaded before. Other keywords name columns, like `price="bid"`.
        """
        from pricer.evaluate.replay.starting import warm_start_from

        self._driver.command(warm_start_from(Path(log), self._rules.product, weight, columns))

    def pin(self, price: float | None) -> None:
        """Offer everyone this listed price. None lifts the pin."""
        self._driver.command(checked_event(Pin, product=self._name, price=price))

    def pause(self) -> None:
        """Quote the list price, and learn nothing, until `resume`."""
        self._driver.command(Pause(self._name))

    def resume(self) -> None:
        self._driver.command(Resume(self._name))

    def restock(self, units: int) -> None:
        self._driver.command(checked_event(Restock, product=self._name, units=units))

    def set_stock(self, units: int) -> None:
        self._driver.command(checked_event(SetStock, product=self._name, units=units))

    def reset(self) -> None:
        """Learn afresh. The summary keeps every sale."""
        self._driver.command(Reset(self._name))
