"""An account's counts as the arrays that policies and estimates take."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import astuple

from pricer.catalog import Product
from pricer.demand.evidence import Evidence, Kinship, Periods, Season
from pricer.demand.sharing import learn_kinship
from pricer.engine.account import Account, Arm

_HISTORY_LASTS = 4  # it counts half once there are this many live offers for each of its own
_UNTRIED = Arm()


def of_arms(arms: Mapping[int, Arm], prices: Sequence[int], cost: int, scale: int) -> Evidence:
    table = np.array([astuple(arms.get(price, _UNTRIED)) for price in prices], float).T[:, None]
    offers, sales, revenue, units, pending, squares, weighted_revenue, weighted_units = table
    listed = np.array(prices)
    return Evidence(
        prices=listed / scale,
        margins=(listed - cost) / scale,
        offers=offers,
        sales=sales,
        reward=(revenue - cost * units) / scale,
        squares=squares,
        weighted=(weighted_revenue - cost * weighted_units) / scale,
        pending=pending,
    )


def of_account(
    account: Account, prices: Sequence[int], cost: int, scale: int, now: int | None = None
) -> Evidence:
    """What has been learned since any reset, with any warm start. Given `now`, it has periods."""
    arms = account.arms
    if account.forgotten:
        arms = {
            price: Arm(*np.subtract(astuple(arm), astuple(account.forgotten.get(price, _UNTRIED))))
            for price, arm in arms.items()
        }
    evidence = of_arms(arms, prices, cost, scale)
    if now is not None:
        evidence.periods = _periods(account, prices, evidence, now)
    if account.history:
        offers, sales, size = np.array(
            [account.history.get(price, (0, 0, 1)) for price in prices]
        ).T
        # It fades as live offers come, so a biased history cannot mislead for good.
        weight = _HISTORY_LASTS * offers.sum() + 1e-9
        kept = weight / (weight + account.learned)
        evidence.add(kept * offers, kept * sales, size)
    return evidence


def _periods(account: Account, prices: Sequence[int], totals: Evidence, now: int) -> Periods:
    column = {price: index for index, price in enumerate(prices)}
    counts = np.zeros((len(account.periods) + 1, len(prices), 2))
    cells = [
        number
        for row, period in enumerate(account.periods)
        for price, (offers, sales) in period.counts.items()
        if price in column
        for number in (row, column[price], offers, sales)
    ]
    table = np.array(cells, int).reshape(-1, 4)
    counts[table[:, 0], table[:, 1]] = table[:, 2:]
    counts[-1] = np.stack([totals.offers[0], totals.sales[0]], axis=1) - counts.sum(axis=0)
    began = now if account.began is None else account.began
    edges = np.maximum.accumulate([began, *(period.ended for period in account.periods), now])
    return Periods(counts[None, :, :, 0], counts[None, :, :, 1], edges)


def stock_left(product: Product, account: Account) -> int | None:
    if product.stock is None:
        return None
    return max(product.stock + account.restocked - account.units_sold, 0)


def season_of(product: Product, account: Account, now: int) -> Season | None:
    """None with no stock, no end to the season, or once that end has passed."""
    left, began = stock_left(product, account), now if account.began is None else account.began
    if left is None or product.stock is None or not (product.season_end or product.season):
        return None
    end = product.season_end or began + (product.season or 0)
    if now >= end:
        return None
    return Season(
        np.array([left]), product.stock + account.restocked, (now - began) / (end - began)
    )


def kinship_of(members: Sequence[tuple[Product, Account]]) -> Kinship | None:
    """Each product and each of its segments is one member of the family."""
    return learn_kinship(
        of_account(each, product.prices, product.cost, product.currency.scale)
        for product, account in members
        for each in account.family()
        if each.learned or each.history
    )
