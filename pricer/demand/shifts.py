"""Tells a lasting shift in demand from a passing swing in overall conversion.

Nothing is remembered between calls. What looked like a shift on the first night is seen to be a
swing by the next day, and all the evidence comes back.
"""

from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array, Evidence, Periods
from pricer.demand.shocks import at_level_of, ordinary
from pricer.times import DAY

_SIGNIFICANT = 11.0  # a squared z-score
_BEYOND_SWINGS = 2.3  # a shift is at least this many standard deviations of the swings around it
_SWINGING = 3.0  # standard deviations of chi-squared, before any swing is believed
_RESHAPING = 3.0  # how far a shift may have moved each price, against how far it moved the level
_UNSEEN_SWINGS = 0.3  # allowed for until a whole day shows how large they are
_STEADY_FOR = DAY / 12  # conversion is taken as constant for this long
_MOST_SHIFTS = 3


class Present(NamedTuple):
    evidence: Evidence  # as if it had all been gathered at today's usual conversion
    swing: Array  # the variance of the logarithm of overall conversion between periods: (batch,)


def present(evidence: Evidence) -> Present:
    """The evidence that still applies."""
    periods = evidence.periods
    if periods is None or periods.offers.shape[1] < 3 or _plainly_steady(periods):
        return Present(evidence, np.zeros(len(evidence.offers)))
    starts, size = latest_shift(periods)
    recent = (np.arange(periods.offers.shape[1]) >= starts[:, None])[:, :, None]
    offers, sales, swing = levelled(periods.offers * recent, periods.sales * recent, periods.edges)
    if not (starts.any() or swing.any()):
        return Present(evidence, swing)

    # What came before a shift, a warm start included, is only a hint at the new shape.
    old_offers = evidence.offers - (periods.offers * recent).sum(axis=1)
    old_sales = evidence.sales - (periods.sales * recent).sum(axis=1)
    doubt = np.where(starts > 0, (_RESHAPING * size) ** 2 + 0.01, 0)[:, None]
    kept = 1 / (1 + doubt * old_sales.sum(axis=1, keepdims=True))
    offers, sales = offers + kept * old_offers * np.exp(-size)[:, None], sales + kept * old_sales
    return Present(evidence.reweighted(offers, sales), swing)


def eras(evidence: Evidence) -> list[tuple[Evidence, float]]:
    """One product's evidence between shifts, oldest first, with each part's share of the offers.

    Pins and freaks say nothing about prices here, but their buyers count in overall conversion.
    """
    usual = ordinary(evidence).evidence
    if not usual.sales.any():
        return [(evidence, 1)]
    return [(at_level_of(evidence, usual, era), share) for era, share in _eras(usual)]


def _eras(evidence: Evidence) -> list[tuple[Evidence, float]]:
    periods, parts = evidence.periods, []
    if periods is None or not periods.offers.any():
        return [(evidence, 1)]
    while periods.offers.shape[1]:
        start = int(latest_shift(periods)[0][0]) if periods.offers.shape[1] > 2 else 0
        offers, sales, _ = levelled(
            periods.offers[:, start:], periods.sales[:, start:], periods.edges[start:]
        )
        parts.append((offers, sales, periods.offers[:, start:].sum()))
        periods = Periods(
            periods.offers[:, :start], periods.sales[:, :start], periods.edges[: start + 1]
        )
    if len(parts) == 1:
        return [(present(evidence).evidence, 1)]
    total = sum(count for _, _, count in parts)
    return [(evidence.reweighted(o, s), count / total) for o, s, count in reversed(parts)]


def _plainly_steady(periods: Periods) -> bool:
    """A quick look that spares most calls the search: each period sold about as expected."""
    offers, sales, _ = periods
    rate = (sales.sum(axis=1) / np.maximum(offers.sum(axis=1), 1e-9))[:, :, None]
    surplus = sales.sum(axis=2) - (offers @ rate)[:, :, 0]
    luck = (offers @ (rate * (1 - rate)))[:, :, 0]
    so_far, whole = luck.cumsum(axis=1), luck.sum(axis=1, keepdims=True) + 1e-9
    drift = surplus.cumsum(axis=1) ** 2 / (so_far * (1 - so_far / whole) + 1)
    return bool(
        drift.max() < _SIGNIFICANT / 2 and (surplus**2 / (luck + 1)).mean(axis=1).max() < 1.2
    )


def latest_shift(periods: Periods) -> tuple[Array, Array]:
    """The first period after each row's latest shift, or 0, and the change in log conversion."""
    rows = np.arange(len(periods.offers))
    starts, sizes = np.zeros(len(rows), int), np.zeros(len(rows))
    # Offers that were all made at one instant have no before and after.
    for _ in range(_MOST_SHIFTS if periods.edges[-1] > periods.edges[0] else 0):
        scores, changes = _split_scores(periods, starts)
        best = scores.argmax(axis=1)
        if not (found := scores[rows, best] > _SIGNIFICANT).any():
            break
        starts = np.where(found, best % (periods.offers.shape[1] - 1) + 1, starts)
        sizes = np.where(found, changes[rows, best], sizes)
    return starts, sizes


def _split_scores(periods: Periods, starts: Array) -> tuple[Array, Array]:
    """For each place to split: how surely the same prices sold differently afterwards, and by what.

    Each place is tried twice: against all since `starts`, and against a shorter stretch that
    leaves out earlier shifts but still holds a whole day's swings.
    """
    offers, sales, edges = periods
    splits = np.arange(1, offers.shape[1])
    seen = np.concatenate([[0], offers.sum(axis=(0, 2)).cumsum()])
    nearer = seen.searchsorted(0.7 * seen[splits], side="right") - 1
    if edges[-1] - edges[0] > DAY:
        nearer = np.minimum(nearer, edges.searchsorted(edges[splits] - DAY, side="right") - 1)
    splits = np.tile(splits, 2)
    firsts = np.maximum(np.concatenate([0 * nearer, nearer]), starts[:, None]).clip(max=splits)

    counts = np.stack([offers, sales, sales**2 / np.maximum(offers, 1), offers > 0])
    running = np.zeros((4, len(offers), offers.shape[1] + 1, offers.shape[2]))
    counts.cumsum(axis=2, out=running[:, :, 1:])
    at_split = running[:, :, splits]
    before = at_split - running[:, np.arange(len(offers))[:, None], firsts]
    after = running[:, :, -1:] - at_split

    # Mantel and Haenszel's comparison, price by price.
    both = np.maximum(before[0] + after[0], 1e-9)
    rate = (before[1] + after[1]) / both
    overlap = before[0] * after[0] / both
    surplus = (after[1] - after[0] * rate).sum(axis=2)
    expected = (overlap * rate).sum(axis=2) + 1e-9
    luck = ((overlap * rate * (1 - rate)).sum(axis=2) + 1) / expected**2
    change = surplus / expected

    excess, weight = np.sum([_unrest(*side) for side in (before, after)], axis=0)
    days = np.minimum(edges[splits] - edges[firsts], edges[-1] - edges[splits]) / DAY
    unseen = (_UNSEEN_SWINGS * min(4 * (edges[-1] - edges[0]) / DAY, 1)) ** 2
    swings = np.maximum(excess / (weight + 1), np.where(edges[splits] - edges[0] < DAY, unseen, 0))
    swings *= _BEYOND_SWINGS**2 / np.maximum(days, 1)
    return change**2 / (luck + swings / _SIGNIFICANT), change.clip(-1.5, 1.5)


def _unrest(offers: Array, sales: Array, squares: Array, cells: Array) -> tuple[Array, Array]:
    """How much more each price's sales varied between periods than luck explains, and over what.

    Their ratio estimates the variance of the logarithm of overall conversion.
    """
    rate, spare = sales / np.maximum(offers, 1e-9), np.maximum(cells - 1, 0)
    excess = (squares - sales * rate) / np.maximum(rate, 1e-9) - spare * (1 - rate) * (sales > 0)
    return excess.sum(axis=-1), (sales * spare / np.maximum(cells, 1)).sum(axis=-1)


def levelled(offers: Array, sales: Array, edges: Array) -> tuple[Array, Array, Array]:
    """Counts by price with each period's overall conversion taken out, and the swing's variance."""
    _, firsts = np.unique((edges[:-1] - edges[0]) // _STEADY_FOR, return_index=True)
    offers, sales = np.add.reduceat([offers, sales], firsts, axis=2)
    all_offers, all_sales, cells = offers.sum(axis=1), sales.sum(axis=1), (offers > 0).sum(axis=1)
    squares = (sales**2 / np.maximum(offers, 1)).sum(axis=1)
    excess, weight = _unrest(all_offers, all_sales, squares, cells)
    refusing = 1 - all_sales / np.maximum(all_offers, 1)
    luck = np.sqrt(2 * (np.maximum(cells - 1, 0) * refusing**2 * (all_sales > 0)).sum(axis=1) + 1)
    swing = np.where(excess > _SWINGING * luck, excess / (weight + 1), 0)
    if not swing.any():
        return all_offers, all_sales, swing

    steadiness = 1 / np.maximum(swing, 1e-9)[:, None, None]
    exposure = all_offers
    for _ in range(6):
        expected = offers * (all_sales / np.maximum(exposure, 1e-9))[:, None]
        sold, due = (each.sum(axis=2, keepdims=True) + steadiness for each in (sales, expected))
        levels = sold / due
        levels /= ((offers * levels).sum(axis=(1, 2)) / all_offers.sum(axis=1).clip(1))[
            :, None, None
        ] + 1e-12
        exposure = (offers * levels).sum(axis=1)
    # A price that had a period to itself says little: its sales may be the period's doing.
    shares = 1 - expected / due
    rate = all_sales / np.maximum(exposure, 1e-9)
    informative = (shares * offers * levels).sum(axis=1)
    anchor = all_sales == all_sales.max(axis=1, keepdims=True)
    informative = np.where(anchor, exposure, informative)
    return informative, informative * rate, swing
