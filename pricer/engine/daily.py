"""A product's views and sales by day and price: all that the shop's model is fitted to.

A view counts as soon as it is quoted, and a sale on the day of its view, however late it comes.
"""

from collections.abc import Sequence
from struct import Struct

import numpy as np
from msgspec.structs import astuple

from pricer.demand.shop.comparisons import KEPT_DAYS
from pricer.engine.quote import StoredQuote
from pricer.engine.state import Day, ProductState, Terms

ROW = np.dtype([(name, "<i8" if name == "start" else "<f4") for name in Day.__struct_fields__])
APART = -1  # the `holdout` of buyers who were held out beside the rest, and teach nothing
MOST_UNITS = 4  # that one order counts for as evidence

_VIEWS_IN_A_DAY = 8640
_pack = Struct(f"<q{len(Day.__struct_fields__) - 1}f").pack


def row_for(state: ProductState, ts: int, price: int, held_out: bool) -> Day:
    """Opening a new day closes the last, which changes `state.days`."""
    key, start = -price if held_out else price, ts - ts % state.terms.day
    row = state.today.get(key)
    if row is None or row.start != start:
        if state.today and next(iter(state.today.values())).start != start:
            state.days, state.today = packed(state), {}
            _drop_old_days(state, start)
        row = state.today[key] = _new_row(state.terms, start, price, held_out)
    return row


def correct(state: ProductState, offer: StoredQuote, changes: Sequence[int]) -> bool:
    ts, held_out = offer.ts - offer.days_ago * state.terms.day, offer.reason == "holdout"
    return add(state, ts, offer.price or 0, held_out, changes, may_be_new=bool(offer.kind))


def add(
    state: ProductState,
    ts: int,
    price: int,
    held_out: bool,
    changes: Sequence[int],
    may_be_new: bool = True,
) -> bool:
    """To the last four columns of any day. True if that changed `state.days`."""
    start, closed = ts - ts % state.terms.day, state.days
    if (row := state.today.get(-price if held_out else price)) and row.start == start:
        row.add(*changes)
        return False
    rows, may_be_new = np.frombuffer(closed, ROW), may_be_new and min(changes[:3]) >= 0
    today = next(iter(state.today.values()), None)
    if may_be_new and (start >= today.start if today else (start > rows["start"]).all()):
        row_for(state, ts, price, held_out).add(*changes)
        return state.days is not closed
    is_its = (rows["start"] == start) & (rows["price"] == np.float32(price))
    if len(found := np.flatnonzero(is_its & ((rows["holdout"] < 0) == held_out))):
        rows = rows.copy()
        for name, change in zip(Day.__struct_fields__[-4:], changes, strict=True):
            rows[name][found[-1]] += change
        state.days = rows.tobytes()
    elif may_be_new:
        (row := _new_row(state.terms, start, price, held_out)).add(*changes)
        place = int(rows["start"].searchsorted(start, "right")) * ROW.itemsize
        state.days = closed[:place] + _pack(*astuple(row)) + closed[place:]
    return state.days is not closed


def last_viewed(state: ProductState, price: int, until: int) -> int:
    """The end of the latest day up to then that had views at this price, or 0."""
    rows = np.frombuffer(packed(state), ROW)
    is_its = (rows["price"] == np.float32(price)) & (rows["views"] > 0) & (rows["start"] <= until)
    return int(rows["start"][is_its].max()) + state.terms.day - 1 if is_its.any() else 0


def shelf_views(since: int, until: int, day: int) -> int:
    """What time on the shelf counts as. Frequent reports lose no remainder."""
    return until * _VIEWS_IN_A_DAY // day - since * _VIEWS_IN_A_DAY // day


def packed(state: ProductState) -> bytes:
    """Every row, today's too."""
    return b"".join([state.days, *[_pack(*astuple(row)) for row in state.today.values()]])


def forget(state: ProductState) -> None:
    """The days so far stay in the lift, and have no more say in its price."""
    state.advice = None
    if rows := packed(state):
        state.learns_from = int(np.frombuffer(rows, ROW)["start"].max()) + 1


def rewind(state: ProductState, now: int) -> None:
    """Days that were counted while a clock ran ahead become today."""
    rows = np.frombuffer(packed(state), ROW).copy()
    if (rows["start"] > now).any():
        rows["start"] = rows["start"].clip(max=now - now % state.terms.day)
        state.days, state.today, state.advice = rows.tobytes(), {}, None
    if state.plan and state.plan.made_at > now:
        state.plan.until_time = now


def _new_row(terms: Terms, start: int, price: int, held_out: bool) -> Day:
    chance = terms.holdout if terms.on_shelf else 0
    holdout = (-chance or APART) if held_out else chance
    return Day(start, price, terms.list_price, terms.cost, holdout)


def _drop_old_days(state: ProductState, today: int) -> None:
    if state.banked.until:
        rows = np.frombuffer(state.days, ROW)
        first = min(today - KEPT_DAYS * state.terms.day, state.banked.until)
        state.days = rows[rows["start"] >= first].tobytes()
