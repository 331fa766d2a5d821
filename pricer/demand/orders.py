"""A sale's worth at each price, in full-price units. Quantities raise it; refunds lower it.

Orders are taken to be as large at every price until they show otherwise, and a few enormous ones
cannot show it. docs/auto.md has the equations.
"""

from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array, Evidence
from pricer.demand.gaussian import Gaussian, outer

_SLOPE, _ROUGHNESS = 1.0, 0.1  # how size may vary with log price, where it does at all
_ODDS_IT_VARIES = 0.15


class Orders(NamedTuple):
    size: Gaussian  # its covariance is of the differences between prices
    variance: Array  # of an ordinary order's size: (batch, 1)
    doubt: Array  # the variance of the mean size, over its square: (batch, 1)


def order_sizes(evidence: Evidence) -> Orders | None:
    """None while every sale has been one unit at the full price."""
    earning = evidence.margins > 0  # a retired price may be below today's cost
    sales, squares = evidence.sales * earning, evidence.squares * earning
    if (abs(squares - sales) <= 1e-5 * sales + 1e-8).all():
        return None
    units = evidence.reward * earning / np.where(earning, evidence.margins, 1)
    count, usual, pooled = _moments(sales, units, squares)
    readings = units / np.maximum(sales, 1e-9)
    scatter = np.maximum(squares - units * readings, 0)

    # An enormous order blurs its own price's reading, and leaves the others sharp.
    tame = scatter < scatter.max(axis=1, keepdims=True)
    _, tame_size, tame_variance = _moments(sales * tame, units * tame, squares * tame)
    variance = np.minimum(pooled, np.maximum(tame_variance, tame_size**2))
    lone_order = readings**2 * (sales < 2)
    precision = sales / np.maximum(variance, scatter / np.maximum(sales - 1, 1) + lone_order)

    weights = (sales + 1e-9) / (sales + 1e-9).sum(axis=1, keepdims=True)
    size = _by_price(evidence.prices, readings, precision + 1e-12 * weights, variance, weights)
    scale = usual / (weights * size.mean).sum(axis=1, keepdims=True)
    size = Gaussian(size.mean * scale, size.covariance * scale[:, :, None] ** 2)
    return Orders(size, variance * scale**2, pooled / (count * usual**2))


def _moments(sales: Array, units: Array, squares: Array) -> tuple[Array, Array, Array]:
    """Over all prices. One imaginary plain sale keeps a first refund from making them worthless."""
    count, total, all_squares = (x.sum(axis=1, keepdims=True) + 1 for x in (sales, units, squares))
    mean = np.maximum(total / count, 0.05)
    return count, mean, np.maximum(all_squares / count - mean**2, 1e-6 * mean**2)


def _by_price(
    prices: Array, readings: Array, precision: Array, variance: Array, weights: Array
) -> Gaussian:
    """One size for every price, or a sloping one, each as likely as it explains the readings."""
    sharpness = precision.sum(axis=1, keepdims=True)
    flat = ((precision * readings).sum(axis=1, keepdims=True) / sharpness).clip(0.05)
    places = np.log(prices) - (weights @ np.log(prices))[:, None]
    varying = _SLOPE**2 * outer(places) + _ROUGHNESS**2 * np.eye(len(prices))
    prior = Gaussian(
        np.broadcast_to(flat, readings.shape),
        (flat**2)[:, :, None] + np.minimum(variance, flat**2)[:, :, None] * varying,
    )
    sloping, misses = prior.updated(readings, precision), readings - flat
    explained = (misses * precision * (sloping.mean - flat)).sum(axis=1)
    volume = np.linalg.slogdet(prior.covariance * precision[:, None] + np.eye(len(prices)))[1]
    log_odds = (explained - volume + np.log1p(flat**2 * sharpness)[:, 0]) / 2
    chance = 1 / (1 + np.exp(-log_odds.clip(-40))[:, None] / _ODDS_IT_VARIES)

    apart = sloping.mean - flat
    covariance = chance[:, :, None] * (sloping.covariance + (1 - chance[:, :, None]) * outer(apart))
    from_mean = np.eye(len(prices)) - weights[:, None]
    return Gaussian(
        np.maximum(flat + chance * apart, 0.01 * flat), from_mean @ covariance @ from_mean.mT
    )
