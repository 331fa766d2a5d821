"""Every sale by day, whether or not it is learned from. A refund counts on its sale's day."""

from struct import pack

import numpy as np

from pricer.engine.state import ProductState

ROW = np.dtype([(name, "<i8") for name in ("start", "revenue", "cost", "units")])


def add(state: ProductState, ts: int, revenue: int, cost: int, units: int) -> bool:
    """True if that closed some days, which changes `state.turnover`."""
    start, recent = ts - ts % state.terms.day, state.recent_turnover
    if row := recent.get(start):
        row[0] += revenue
        row[1] += cost
        row[2] += units
        return False
    if closes := bool(recent) and start > max(recent):
        state.turnover, state.recent_turnover = packed(state), {}
    state.recent_turnover[start] = [revenue, cost, units]
    return closes


def packed(state: ProductState) -> bytes:
    """In no order, and a day may have several rows."""
    recent = state.recent_turnover.items()
    return b"".join(
        [state.turnover, *[pack("<4q", start, *map(_held, row)) for start, row in recent]]
    )


def _held(amount: int) -> int:
    return min(amount, 2**63 - 1)
