"""A product's counts as the arrays that policies and estimates take."""

from collections.abc import Mapping, Sequence
from itertools import chain, repeat

import numpy as np
from msgspec.structs import astuple

from pricer.catalog import Product
from pricer.demand.evidence import Evidence, Periods, Season
from pricer.engine.state import Arm, ProductState

_WARM_START_LASTS = 4  # it counts half once there are this many live offers for each of its own
_UNTRIED = Arm()
_flat = chain.from_iterable


def of_arms(arms: Mapping[int, Arm], prices: Sequence[int], cost: int, scale: int) -> Evidence:
    table = np.array([astuple(arms.get(price, _UNTRIED)) for price in prices], float).T[:, None]
    offers, sales, revenue, units, pending, squares, weighted_revenue, weighted_units, *_ = table
    if (sales > offers).any():  # orders that came with no views, or ahead of them
        table[[1, 2, 3, 5, 6, 7]] *= np.minimum(offers / np.maximum(sales, 1), 1)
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


def of_state(
    state: ProductState, prices: Sequence[int], cost: int, scale: int, now: int | None = None
) -> Evidence:
    """What has been learned since any reset, with any warm start. Given `now`, it has periods."""
    arms = state.arms
    if state.forgotten:
        arms = {
            price: Arm(*np.subtract(astuple(arm), astuple(state.forgotten.get(price, _UNTRIED))))
            for price, arm in arms.items()
        }
    evidence = of_arms(arms, prices, cost, scale)
    if state.pinned:
        evidence.pinned = of_arms(state.pinned, prices, cost, scale)
    if now is not None:
        evidence.periods = _periods(state, prices, evidence.unpinned(), now)
    if state.warm_start:
        offers, sales, size = np.array(
            [state.warm_start.get(price, (0, 0, 1)) for price in prices]
        ).T
        # It fades as live offers come, so a biased log cannot mislead for good.
        weight = _WARM_START_LASTS * offers.sum() + 1e-9
        kept = weight / (weight + max(state.learned - state.forgot_at, 0))
        evidence.add(kept * offers, kept * sales, size)
    return evidence


def _periods(state: ProductState, prices: Sequence[int], totals: Evidence, now: int) -> Periods:
    column = {price: index for index, price in enumerate(prices)}
    counts = np.zeros((len(state.periods) + 1, len(prices), 2))
    closed = [period.counts for period in state.periods]
    columns = np.fromiter(map(column.get, _flat(closed), repeat(-1)), int)
    rows = np.arange(len(closed)).repeat([len(each) for each in closed] or 0)
    found = np.fromiter(_flat(_flat(map(dict.values, closed))), float).reshape(-1, 2)
    listed = columns >= 0
    counts[rows[listed], columns[listed]] = found[listed]
    counts[-1] = np.stack([totals.offers[0], totals.sales[0]], axis=1) - counts.sum(axis=0)
    counts[..., 1] = counts[..., 1].clip(0, counts[..., 0])
    began = now if state.began is None else state.began
    edges = np.maximum.accumulate([began, *(period.ended for period in state.periods), now])
    return Periods(counts[None, :, :, 0], counts[None, :, :, 1], edges)


def stock_left(product: Product, state: ProductState) -> int | None:
    if product.stock is None:
        return None
    return max(
        product.stock
        + state.stock_offset(product.stock_count)
        + state.restocked
        - state.units_sold,
        0,
    )


def season_of(product: Product, state: ProductState, now: int) -> Season | None:
    """None with no stock, no end to the season, or once that end has passed."""
    left, began = stock_left(product, state), now if state.began is None else state.began
    if left is None or product.stock is None or not (product.season_end or product.season):
        return None
    end = product.season_end or began + (product.season or 0)
    if now >= end:
        return None
    return Season(np.array([left]), product.stock + state.restocked, (now - began) / (end - began))
