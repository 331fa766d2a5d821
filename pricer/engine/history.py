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
    if last == [price or 0, REASONS.index(reason)]:
        return False
    if now < start:
        rewind(state, now)
        rows = state.shelf_history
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
    least = major(lowest(product, state, now))
    return History(product.name, product.currency.code, least, prices)


def lowest(product: Product, state: ProductState, now: int) -> int:
    """Of today and the 30 days before. During a promotion, of those days before it began."""
    began, last = NEVER, next(on_shelf(state), None)
    if last and last.reason == "promotion":
        under_way = (each for each in state.promotions if each.start <= last.start < each.end)
        cheapest = min(under_way, key=lambda each: each.price, default=None)
        began = now = cheapest.start if cheapest else last.start
    since = now - now % DAY - LOWEST_DAYS * DAY
    prices = [price for price, until in product.lowest_before if until > since]
    for kind in (on_shelf, quoted):
        for spell in kind(state):
            if spell.end <= since:
                break
            if spell.price and not (spell.reason == "promotion" and spell.start >= began):
                prices.append(spell.price)
    return min(prices, default=product.fallback)


def lows(state: ProductState, day: int) -> list[tuple[int, int]]:
    """The prices since 30 days before then that no later one undercut, and until when they held.

    Today's is taken to hold for 30 days more, since no clock is read here.
    """
    found: list[tuple[int, int]] = []
    since, latest = day - LOWEST_DAYS * DAY, day + LOWEST_DAYS * DAY
    for spell in sorted([*on_shelf(state), *quoted(state)], key=lambda spell: -spell.end):
        if spell.price and spell.end > since and all(spell.price < price for price, _ in found):
            found.append((spell.price, latest if spell.end == NEVER else spell.end))
    return found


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
