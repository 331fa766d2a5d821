"""A sale's worth at each price, in full-price units. Quantities raise it; refunds lower it."""

from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array, Evidence
from pricer.demand.gaussian import Gaussian, outer

_SLOPE, _ROUGHNESS = 1.0, 0.1  # how size may vary with log price, where sizes vary at all


class Orders(NamedTuple):
    size: Gaussian
    variance: Array  # of one order's size: (batch, 1)


def order_sizes(evidence: Evidence) -> Orders | None:
    """None while every sale has been one unit at the full price."""
    earning = evidence.margins > 0  # a retired price may be below today's cost
    sales = evidence.sales * earning
    sizes = evidence.reward * earning / np.where(earning, evidence.margins, 1)
    odd = 1e4 * abs(sizes - sales) + abs(evidence.squares * earning - sales)
    if (odd <= 1e-5 * sales + 1e-8).all():
        return None
    # One imaginary plain sale keeps a first refund from making every price worthless.
    count = sales.sum(axis=1, keepdims=True) + 1
    usual = np.maximum((sizes.sum(axis=1, keepdims=True) + 1) / count, 0.05)
    squares = ((evidence.squares * earning).sum(axis=1, keepdims=True) + 1) / count
    variance = np.maximum(squares - usual**2, 1e-6 * usual**2)

    places = np.log(evidence.prices)
    places = places - (sales @ places + places.mean())[:, None] / count
    by_price = _SLOPE**2 * outer(places) + _ROUGHNESS**2 * np.eye(places.shape[1])
    # Capped, so that one enormous order cannot vouch for the price that it happened to get.
    covariance = (usual**2)[:, :, None] + np.minimum(variance, usual**2)[:, :, None] * by_price
    prior = Gaussian(np.broadcast_to(usual, sales.shape), covariance)
    size = prior.updated(sizes / np.maximum(sales, 1e-9), sales / variance)
    return Orders(size._replace(mean=np.maximum(size.mean, 0.01 * usual)), variance)
