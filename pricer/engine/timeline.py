"""Keeps an account's counts by period, so that a change in demand can be seen."""

from bisect import bisect_right
from copy import copy

from pricer.demand.periods import MOST_PERIODS, least_missed, long_enough
from pricer.engine.account import Account, Arm, Period
from pricer.engine.ticket import Ticket


def mark_new_plan(account: Account) -> None:
    """The next offer opens a period, unless the last one has only just begun."""
    if long_enough(max(account.cut_at - account.forgot_at, 0), account.offered - account.forgot_at):
        account.cut_at = account.offered


def close_period(account: Account, next_offer: Ticket) -> None:
    counts = {price: [arm.offers, arm.sales] for price, arm in account.arms.items()}
    for price, arm in account.forgotten.items():
        counts[price] = [counts[price][0] - arm.offers, counts[price][1] - arm.sales]
    periods = account.periods
    for period in periods:
        for price, (offers, sales) in period.counts.items():
            counts[price][0] -= offers
            counts[price][1] -= sales
    periods.append(
        Period(next_offer.serial, next_offer.ts, {p: n for p, n in counts.items() if n[0]})
    )
    if len(periods) > MOST_PERIODS:
        index = least_missed([period.end - account.forgot_at for period in periods])
        for price, (offers, sales) in periods.pop(index).counts.items():
            periods[index].add(price, offers, sales)


def correct_past(account: Account, offer: Ticket, sign: int) -> bool:
    """Count a late change where the offer was made. True if that was in a closed period."""
    price = offer.price or 0
    if offer.serial < account.forgot_at:
        account.forgotten.setdefault(price, Arm()).count(offer, sign)
        return False
    index = bisect_right(account.periods, offer.serial, key=lambda period: period.end)
    if index < len(account.periods) and offer.shown:
        account.periods[index].add(price, sign, sign * (offer.purchases > 0))
    return index < len(account.periods)


def rewind(account: Account, now: int) -> None:
    account.began = account.began and min(account.began, now)
    for period in account.periods:
        period.ended = min(period.ended, now)
    if account.experiment:
        account.experiment.since = min(account.experiment.since, now)


def forget(account: Account) -> None:
    """Learn afresh. The books keep every sale."""
    account.forgotten = {price: copy(arm) for price, arm in account.arms.items()}
    for arm in account.forgotten.values():
        arm.pending = 0
    account.forgot_at = account.learned
    account.periods, account.history = [], {}
