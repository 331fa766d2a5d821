"""A product's views and sales by day and price: all that the shop's model is fitted to.

A view counts as soon as it is quoted, and a sale on the day of its view, however late it comes.
"""

from collections.abc import Sequence
from struct import Struct

import numpy as np
from msgspec.structs import astuple

from pricer.demand.shop.comparisons import KEPT_DAYS
from pricer.engine.quote import StoredQuote
from pricer.engine.state import Day, ProductState

ROW = np.dtype([(name, "<i8" if name == "start" else "<f4") for name in Day.__struct_fields__])
APART = -1  # the `holdout` of buyers who were held out beside the rest, and teach nothing
MOST_UNITS = 4  # that one order counts for as evidence

_pack = Struct(f"<q{len(Day.__struct_fields__) - 1}f").pack


def row_for(state: ProductState, ts: int, price: int, held_out: bool) -> Day:
    """Opening a new day closes the last, which changes `state.days`."""
    terms = state.terms
    key, start = -price if held_out else price, ts - ts % terms.day
    row = state.today.get(key)
    if row is None or row.start != start:
        if state.today and next(iter(state.today.values())).start != start:
            state.days, state.today = packed(state), {}
            _drop_old_days(state, start)
        chance = terms.holdout if terms.on_shelf else 0
        holdout = (-chance or APART) if held_out else chance
        row = state.today[key] = Day(start, price, terms.list_price, terms.cost, holdout)
    return row


def correct(state: ProductState, offer: StoredQuote, changes: Sequence[int]) -> bool:
    """The changes are to the last four columns. True if that was in a closed day."""
    start, price = offer.ts - offer.ts % state.terms.day, offer.price or 0
    held_out = offer.reason == "holdout"
    if (row := state.today.get(-price if held_out else price)) and row.start == start:
        row.add(*changes)
        return False
    rows = np.frombuffer(state.days, ROW).copy()
    is_its = (rows["start"] == start) & (rows["price"] == np.float32(price))
    for at in np.flatnonzero(is_its & ((rows["holdout"] < 0) == held_out))[-1:]:
        for name, change in zip(Day.__struct_fields__[-4:], changes, strict=True):
            rows[name][at] += change
    state.days = rows.tobytes()
    return True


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


def _drop_old_days(state: ProductState, today: int) -> None:
    if state.banked.until:
        rows = np.frombuffer(state.days, ROW)
        first = min(today - KEPT_DAYS * state.terms.day, state.banked.until)
        state.days = rows[rows["start"] >= first].tobytes()
