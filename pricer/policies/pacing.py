"""Spreads limited stock over the buyers still to come."""

from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array


class Pace(NamedTuple):
    shares: Array  # the best mix of at most two prices
    scarcity: Array  # what one more unit of stock would earn: (rows, 1)


def pace(units: Array, margins: Array, stock_per_buyer: Array) -> Pace:
    """Solves the linear programme by trying every pair: one that sells too fast, one too slowly."""
    rows, count = np.arange(len(units)), units.shape[1]
    rewards, allowed = units * margins, stock_per_buyer[:, None]
    alone = margins * np.minimum(units, allowed)
    fast, slow = units[:, :, None], units[:, None, :]
    straddle = (fast > allowed[:, :, None]) & (slow <= allowed[:, :, None])
    gap = np.where(straddle, fast - slow, 1)
    weight = (allowed[:, :, None] - slow) / gap
    slope = (rewards[:, :, None] - rewards[:, None, :]) / gap
    mixed = np.where(straddle, rewards[:, None, :] + weight * slope * gap, 0)

    first, second = np.divmod(mixed.reshape(len(rows), -1).argmax(axis=1), count)
    single = alone.argmax(axis=1)
    mixes = mixed[rows, first, second] > alone[rows, single]
    share = np.where(mixes, weight[rows, first, second], 0)
    shares = np.zeros_like(units)
    shares[rows, np.where(mixes, second, single)] = 1 - share
    shares[rows, first] += share
    # If even the best single price sells out, a unit is worth nearly that price.
    sells_out = units[rows, single] > stock_per_buyer
    scarcity = np.where(mixes, slope[rows, first, second], sells_out * 0.95 * margins[single])
    return Pace(shares, scarcity[:, None].clip(0))
