"""Keeps a product's counts by period, so that a change in demand can be seen.

A period ends where a plan does, so its prices were offered side by side. The open period is not
stored: it is what the closed ones leave of the totals. Pinned offers belong to no period.
"""

from bisect import bisect_right
from copy import copy
from itertools import chain
from math import isqrt

import numpy as np

from pricer.engine.quote import StoredQuote
from pricer.engine.state import Arm, Period, ProductState

MOST_PERIODS = 64


def mark_new_plan(state: ProductState) -> None:
    """The next offer opens a period, unless the last one has only just begun."""
    first, end = max(state.cut_at - state.forgot_at, 0), state.offered - state.forgot_at
    if end - first >= max(32, 2 * isqrt(end)):
        state.cut_at = state.offered


def close(state: ProductState, end: int, ts: int) -> bool:
    """Before the offer with this number. False if a period already ends there."""
    periods = state.periods
    if end <= (periods[-1].end if periods else state.forgot_at):
        return False
    counts = {price: [arm.offers, arm.sales] for price, arm in state.arms.items()}
    for price, arm in chain(state.forgotten.items(), state.pinned.items()):
        counts[price] = [counts[price][0] - arm.offers, counts[price][1] - arm.sales]
    for period in periods:
        for price, (offers, sales) in period.counts.items():
            left = counts[price]
            left[0] -= offers
            left[1] -= sales
    periods.append(Period(end, ts, {price: own for price, own in counts.items() if any(own)}))
    if len(periods) > MOST_PERIODS:
        # The newest and the first keep most detail. Sales have no say: a rebuild may count a
        # late one before this merge, and must still make the same one.
        edges = np.array([state.forgot_at, *(period.end for period in periods)]) - state.forgot_at
        remoteness = np.minimum(edges[2:], edges[-1] - edges[:-2])
        index = int(((edges[2:] - edges[:-2]) / np.sqrt(remoteness)).argmin())
        for price, (offers, sales) in periods.pop(index).counts.items():
            periods[index].add(price, offers, sales)
    return True


def correct_past(state: ProductState, offer: StoredQuote, times: int) -> bool:
    """Count a late change where the offer was made. True if that was in a closed period."""
    price = offer.price or 0
    if offer.period < state.forgot_at:
        state.forgotten.setdefault(price, Arm()).count(offer, times)
        return False
    if offer.reason == "pinned":
        pinned_at(state, price).count(offer, times)
        return False
    index = bisect_right(state.periods, offer.period, key=lambda period: period.end)
    if index < len(state.periods) and offer.shown:
        state.periods[index].add(
            price, times * (offer.kind != "order"), times * (offer.purchases > 0)
        )
    return index < len(state.periods)


def settle_forgotten(state: ProductState, offer: StoredQuote, times: int) -> None:
    arm = state.forgotten[offer.price or 0]
    arm.pending -= times
    arm.count(offer, times)


def pinned_at(state: ProductState, price: int) -> Arm:
    return state.pinned.setdefault(price, Arm())


def forget(state: ProductState) -> None:
    """Learn afresh from the next offer on, whenever earlier ones settle. The books keep them."""
    state.forgotten = {price: copy(arm) for price, arm in state.arms.items()}
    state.forgot_at = state.period = state.offered
    state.periods, state.pinned, state.warm_start, state.cut_at = [], {}, {}, 0


def rewind(state: ProductState, now: int) -> None:
    state.began = state.began and min(state.began, now)
    for period in state.periods:
        period.ended = min(period.ended, now)
    if state.experiment:
        state.experiment.since = min(state.experiment.since, now)
