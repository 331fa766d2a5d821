"""The prices that a product has had: each change on its shelf, and each day's other quotes."""

from collections.abc import Iterator
from struct import Struct
from typing import NamedTuple, get_args

import msgspec
import numpy as np

from pricer.catalog import Product
from pricer.demand.evidence import Array
from pricer.engine.state import NEVER, ProductState
from pricer.events import Reason
from pricer.times import DAY

KEPT_DAYS, LOWEST_DAYS = 400, 30

_ROW = Struct("<qqB")  # the time, the price or 0, and the reason's place
_ARRAY = np.dtype([("ts", "<i8"), ("price", "<i8"), ("reason", "u1")])
REASONS: tuple[Reason, ...] = get_args(Reason)
_MOST_CHANGES = 48  # in a day, of a price that is only the likeliest of several


class Spell(NamedTuple):
    start: int
    end: int  # NEVER while it lasts. A quote's is the end of its day.
    price: int | None
    reason: Reason


class PastPrice(msgspec.Struct):
    start: int
    end: int | None
    price: float | None
    reason: Reason
    on_shelf: bool  # or else it was quoted to some buyers that day


class History(msgspec.Struct):
    product: str
    currency: str
    lowest_30d: float
    prices: list[PastPrice]


def on_shelf(state: ProductState) -> Iterator[Spell]:
    """The latest first."""
    end = NEVER
    for start, price, reason in _latest_first(state.shelf_history):
        yield Spell(start, end, price or None, REASONS[reason])
        end = start


def quoted(state: ProductState) -> Iterator[Spell]:
    """The latest first."""
    for start, price, reason in _latest_first(state.quote_history):
        yield Spell(start, start - start % DAY + DAY, price, REASONS[reason])


def note_shelf(state: ProductState, price: int | None, reason: Reason, now: int) -> bool:
    """True if that added to the history, as with the next."""
    rows = state.shelf_history
    start, *last = _ROW.unpack_from(rows, len(rows) - _ROW.size) if rows else (0,)
    if now < start or last == [price or 0, REASONS.index(reason)]:
        return False
    is_restless = len(rows) >= _MOST_CHANGES * _ROW.size and (
        _ROW.unpack_from(rows, len(rows) - _MOST_CHANGES * _ROW.size)[0] > now - DAY
    )
    if is_restless and price and reason == REASONS[last[1]] == "policy":
        return note_quote(state, price, reason, now)
    state.shelf_history = _with_row(rows, price, reason, now)
    return True


def note_quote(state: ProductState, price: int, reason: Reason, now: int) -> bool:
    for spell in quoted(state):
        if spell.end <= now:
            break
        if (spell.price, spell.reason) == (price, reason):
            return False
    state.quote_history = _with_row(state.quote_history, price, reason, now)
    return True


def at(state: ProductState, moment: int) -> Spell | None:
    return next((spell for spell in on_shelf(state) if spell.start <= moment), None)


def last_spell(state: ProductState, price: int, since: int, until: int) -> Spell | None:
    """Of this price on the shelf, if any lies between those times."""
    for spell in on_shelf(state):
        if spell.end <= since:
            break
        if spell.price == price and spell.start <= until:
            return spell
    return None


def told(product: Product, state: ProductState, since: int, now: int) -> History:
    """In order. Quotes are left out where the shelf had their price that day."""
    shelf = [spell for spell in on_shelf(state) if spell.end > since and spell.end > spell.start]
    others = [
        spell
        for spell in quoted(state)
        if spell.end > since
        and not last_spell(state, spell.price or 0, spell.end - DAY, spell.end - 1)
    ]
    major = product.currency.major
    prices = [
        PastPrice(
            start, None if end == NEVER else min(end, now), price and major(price), reason, is_shelf
        )
        for spells, is_shelf in ((shelf, True), (others, False))
        for start, end, price, reason in reversed(spells)
    ]
    prices.sort(key=lambda each: each.start)
    least = major(lowest(state, now) or product.fallback)
    return History(product.name, product.currency.code, least, prices)


def lowest(state: ProductState, now: int) -> int | None:
    """Of today and the 30 days before. During a promotion, of those days before it began."""
    last = next(on_shelf(state), None)
    promotion = last if last and last.reason == "promotion" else None
    until = promotion.start if promotion else now
    since, prices = until - until % DAY - LOWEST_DAYS * DAY, []
    for kind in (on_shelf, quoted):
        for spell in kind(state):
            if spell.end <= since:
                break
            if spell.price and not (promotion and spell[2:] == promotion[2:] and spell.end > until):
                prices.append(spell.price)
    return min(prices, default=None)


def as_arrays(state: ProductState, since: int) -> list[Array]:
    """The shelf's rows, from the one in force at that time, and the quotes'."""
    shelf, quotes = (
        np.frombuffer(rows, _ARRAY) for rows in (state.shelf_history, state.quote_history)
    )
    first = max(int(shelf["ts"].searchsorted(since, "right")) - 1, 0)
    if len(shelf) > 1 and not shelf["ts"][0]:  # it was priced before any log gave the date
        first = max(first, 1)
    return [shelf[first:], quotes[quotes["ts"] >= since]]


def rewind(state: ProductState, now: int) -> None:
    state.shelf_history, state.quote_history = (
        b"".join(_ROW.pack(min(ts, now), *rest) for ts, *rest in _ROW.iter_unpack(rows))
        for rows in (state.shelf_history, state.quote_history)
    )


def _latest_first(rows: bytes) -> Iterator[tuple[int, ...]]:
    size = _ROW.size
    return (_ROW.unpack_from(rows, place) for place in range(len(rows) - size, -1, -size))


def _with_row(rows: bytes, price: int | None, reason: Reason, now: int) -> bytes:
    """It keeps the row that was in force when the kept days began."""
    first, size = 0, _ROW.size
    while (
        first + size < len(rows) and _ROW.unpack_from(rows, first + size)[0] < now - KEPT_DAYS * DAY
    ):
        first += size
    return rows[first:] + _ROW.pack(now, price or 0, REASONS.index(reason))
