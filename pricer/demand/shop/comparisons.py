"""What each product's sales say about prices, once everything else is taken out.

Given that a product sold, was it today or on the days just before, and at which of today's prices?
Its level drops out of both questions. What moved its category or the shop is taken out each day.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array
from pricer.demand.shop.curve import CURVATURE, RIVALRY, SLOPE, TERMS, WAITING, bent
from pricer.demand.shop.days import TINY, Days

# Standard deviations of log sales: a product's lasting drift in a day, then each passing swing.
_DRIFT, _OWN_SWING, CATEGORY_SWING, SHOP_SWING = 0.04, 0.16, 0.04, 0.15
_LEAST_FADING = 0.03  # of what is known of a level, in a day
_OWN_CURVATURE = 0.8  # a standard deviation
_DAYS_TO_JUDGE = 30  # whether a product's sales are more uneven than the shop's
_MOST_EVEN = 0.65
FRESH_DAYS, KEPT_DAYS = 90, 210  # between these ages a day's evidence fades to nothing


class Comparisons(NamedTuple):
    """Each product's log-likelihood is score·terms - terms·information·terms / 2."""

    score: Array  # (products, terms)
    information: Array  # (products, terms, terms)
    trust: Array  # what one of its sales is worth, as evidence between days
    own_curvature: "OwnCurvature"


class OwnCurvature(NamedTuple):
    """It is eliminated from the rest. Given the terms, its mean is pull - link·terms."""

    pull: Array
    link: Array
    variance: Array


def compare(days: Days, terms: Array) -> Comparisons:
    """Exact near `terms`, which are (products, terms)."""
    rows, slope, curvature = days.rows, *terms.T[[SLOPE, CURVATURE]].astype(np.float32)
    own = -rows.rise, -bent(rows.rise, days.members.margin[rows.product])
    appeal = days.share * np.exp(own[0] * slope[rows.product] + own[1] * curvature[rows.product])
    exposure = days.by_cell(appeal)
    chance = appeal / exposure.take(days.cells)
    causes = np.empty((len(TERMS), *days.shape), np.float32)
    causes[SLOPE], causes[CURVATURE] = (days.by_cell(chance * each) for each in own)
    causes[RIVALRY], causes[WAITING] = days.rivals, days.fall
    rivalry, waiting = terms.T[[RIVALRY, WAITING]].astype(np.float32)
    exposure *= days.traffic * np.exp(rivalry * days.rivals + waiting * days.fall)
    ages = np.arange(days.shape[0], dtype=np.float32)[::-1, None]
    freshness = ((KEPT_DAYS - ages) / (KEPT_DAYS - FRESH_DAYS)).clip(0, 1)

    score, information = np.zeros(terms.shape), np.zeros((*terms.shape, len(TERMS)))
    if len(split := np.flatnonzero((days.share < 1) & (days.sales.take(days.cells) > 0))):
        cells, product = days.cells[split], rows.product[split]
        sold = (days.sales * freshness).take(cells)
        counted = sold * rows.sales[split] / days.by_cell(rows.sales).take(cells)
        apart = {t: x[split] - causes[t].take(cells) for t, x in zip((SLOPE, CURVATURE), own)}  # noqa: B905
        for term, one in apart.items():
            score[:, term] = np.bincount(product, one * counted, len(terms))
            for other_term, other in apart.items():
                both = one * other * sold * chance[split]
                information[:, term, other_term] = np.bincount(product, both, len(terms))

    rate = days.sales.sum(axis=0) / np.maximum(days.on_sale.sum(axis=0), 1).astype(np.float32)
    trust = 1 / (1 + _OWN_SWING**2 * rate)
    surprise, variance = _between_days(days, exposure, causes, trust, rate)
    unevenness = np.maximum(
        _unevenness(surprise, variance, causes[SLOPE]),
        _unevenness(*_by_category(days, surprise, variance, causes[SLOPE])).repeat(days.sizes),
    )
    score += np.einsum("tdp,dp->pt", causes, surprise * freshness)
    causes *= np.sqrt(variance * freshness)
    for term, other_term in combinations_with_replacement(TERMS, 2):
        information[:, term, other_term] += np.einsum("dp,dp->p", causes[term], causes[other_term])
        information[:, other_term, term] = information[:, term, other_term]
    score += np.einsum("pij,pj->pi", information, terms)
    score, information = score / unevenness[:, None], information / unevenness[:, None, None]

    # Each curve has a bend of its own, so that a busy product does not speak for all.
    link = information[:, CURVATURE]
    doubt = 1 / (link[:, CURVATURE] + _OWN_CURVATURE**-2)
    taken = link * doubt[:, None]
    return Comparisons(
        score - taken * score[:, CURVATURE, None],
        information - taken[:, :, None] * link[:, None],
        trust / unevenness,
        OwnCurvature(doubt * score[:, CURVATURE], taken, doubt),
    )


def _between_days(
    days: Days, exposure: Array, causes: Array, trust: Array, rate: Array
) -> tuple[Array, Array]:
    """Each day's sales less those expected, and their variance. `causes` become their changes."""
    starts, sizes = days.starts, days.sizes
    kept = 1 - np.maximum(_DRIFT * np.sqrt(rate * trust), _LEAST_FADING)
    sold, exposed = np.zeros((2, days.shape[1]), np.float32)
    usual = np.zeros((len(TERMS), days.shape[1]), np.float32)
    surprise, variance = np.empty((2, *days.shape), np.float32)
    for day, sales in enumerate(days.sales * trust):
        today, change = exposure[day], causes[:, day]
        share = today / (today + exposed + TINY)
        today = today * ((sales @ (1 - share) + SHOP_SWING**-2) / (sold @ share + SHOP_SWING**-2))
        share = today / (today + exposed + TINY)
        seen, due = np.add.reduceat([sales * (1 - share), sold * share], starts, axis=1)
        today *= ((seen + CATEGORY_SWING**-2) / (due + CATEGORY_SWING**-2)).repeat(sizes)
        share = today / (today + exposed + TINY)

        sold += sales
        expected = sold * share
        surprise[day], variance[day] = sales - expected, (spread := expected * (1 - share))
        # A change that all shared cannot be told from the day's swing.
        change -= usual
        change -= (change @ spread / (spread.sum() + SHOP_SWING**-2))[:, None]
        shared = np.add.reduceat(change * spread, starts, axis=1)
        change -= (shared / (np.add.reduceat(spread, starts) + CATEGORY_SWING**-2)).repeat(
            sizes, axis=1
        )
        usual += share * change
        sold *= kept
        exposed = (exposed + today) * kept
    return surprise, variance


def _by_category(days: Days, surprise: Array, variance: Array, change: Array) -> list[Array]:
    """The same three, less what was put down to the day's swings."""
    surprise, spread, change = (
        np.add.reduceat(each, days.starts, axis=1)
        for each in (surprise, variance, variance * change)
    )
    left = spread / (1 + spread * CATEGORY_SWING**2)
    left *= 1 - spread / (spread.sum(axis=1, keepdims=True) + SHOP_SWING**-2)
    return [surprise, left, change / (spread + TINY)]


def _unevenness(surprise: Array, variance: Array, change: Array) -> Array:
    """How many times more its sales vary than was allowed for, as when they come in bulk."""
    explained = (surprise * change).sum(axis=0) ** 2 / ((variance * change**2).sum(axis=0) + TINY)
    allowed, compared = variance.sum(axis=0) + TINY, ((variance > 1e-6).sum(axis=0) - 1).clip(0)
    left = (surprise**2).sum(axis=0) - explained * allowed / (compared + 1)
    ratio = left / allowed * (compared + 1) / np.maximum(compared, 1)
    telling = np.minimum(allowed, compared)
    shop = (telling @ ratio + _DAYS_TO_JUDGE) / (telling.sum() + _DAYS_TO_JUDGE)
    own: Array = (telling * ratio + _DAYS_TO_JUDGE * shop) / (telling + _DAYS_TO_JUDGE)
    return np.maximum(own, _MOST_EVEN, dtype=float)
