"""Each worker fits the shop's model to every partition's sales, and advises its own products."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice, zip_longest
from typing import TypeVar

from pricer.catalog import Product
from pricer.engine.advising import advise, take
from pricer.engine.at_list import bank
from pricer.engine.shop_lift import gains
from pricer.engine.shop_sales import ShopSales
from pricer.engine.state import Advice, Banked, ProductState
from pricer.engine.summary import Gains
from pricer.partitions import partition_of
from pricer.stream.partition import Context, Partition
from pricer.times import wall_clock

_AT_ONCE = 200  # products, between quotes
_REST = 30  # times as long as the work took
_SWITCH_SECONDS = 2e-5  # a batch has to get the GIL back from the fit hundreds of times
_GROWTH = 0.05  # in the sales, that is worth a new fit
_LOOK_SECONDS, _TRAILING_SECONDS, _STALE_SECONDS = 0.1, 5, 60

Item = TypeVar("Item")
News = tuple[Product, Advice | None, Advice | None, Banked | None]  # for plans, then for metrics


async def keep_advising(context: Context, owned: Mapping[int, Partition]) -> None:
    """Again each day, on an edit or a takeover, and in between as sales come and time allows."""
    sold, patience, today = 0.0, 0.0, 0
    while True:
        assortment, numbers, began = context.assortment, set(owned), time.monotonic()
        (inputs, sales), day, board = _heard(owned), assortment.day, context.metrics.scoreboard
        last_day, today, earlier = today, wall_clock() // day, sold
        if has_work := bool(owned and any(assortment.listed)):
            sold = await _advise(context, owned, today != last_day)
        else:
            context.metrics.gains = Gains()
        # Other workers' sales show only when it looks.
        patience = 1 if sold > earlier * (1 + _GROWTH) else min(2 * patience + 1, _STALE_SECONDS)
        rest = _REST * (time.monotonic() - began)
        while True:
            (heard, sales_now), waited = _heard(owned), time.monotonic() - began
            board.is_fit_due = has_work and heard != inputs
            is_stale = sales_now - sales > sold * _GROWTH or waited > patience
            is_stale |= board.is_fit_due and waited > _TRAILING_SECONDS
            is_new = context.assortment is not assortment or not owned.keys() <= numbers
            await asyncio.sleep(_LOOK_SECONDS)
            if is_new or wall_clock() // day != today or (is_stale and waited > rest):
                break


def _heard(owned: Mapping[int, Partition]) -> tuple[int, int]:
    """Inputs and sales, from no particular start."""
    each = [partition.engine.progress for partition in owned.values()]
    return sum(p.inputs.applied for p in each), -sum(p.refit.sales_left for p in each)


async def _advise(context: Context, owned: Mapping[int, Partition], is_new_day: bool) -> float:
    """Returns the shop's sales so far."""
    services, assortment = context.services, context.assortment
    states: dict[str, ProductState] = {}
    for number, names in enumerate(assortment.listed):
        async for some in _in_slices(names):
            read = partial(services.store.states_of, number, some)
            states |= await services.outages.retry("read the shop's sales", read)
    now = await services.outages.retry("trust the clock", services.clock.now)

    def fit() -> tuple[Iterator[News], Gains, float]:
        products, unseen = assortment.catalog.products, ProductState()
        listed = [(products[name], states.get(name, unseen)) for name in chain(*assortment.listed)]
        shop = ShopSales(listed, assortment.listing)
        assortment.listing = shop.listing
        news = zip_longest(shop.products, advise(shop, now), advise(shop, shop.end), bank(shop))
        return news, gains(shop), float(shop.rows["sales"].sum())

    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        news, context.metrics.gains, sold = await asyncio.to_thread(fit)
    finally:
        sys.setswitchinterval(usual)
    async for part in _in_slices(news):
        for product, advice, appraisal, banked in part:
            if partition := owned.get(partition_of(product.name, services.partitions)):
                context.metrics.scoreboard.appraise(partition.number, product.name, appraisal)
                join = partition.engine.products.join(product.name)
                state, plan = join.state, join.state.plan
                state.banked = banked or state.banked
                is_over = (advice and take(state, advice)) or (plan and plan.until_time <= now)
                # That stores the state too. A held-out turn may have ended, and it needs no plan.
                if is_over or banked or (product.holdout and is_new_day):
                    partition.engine.unannounced.append(product.name)
    return sold


async def _in_slices(items: Iterable[Item]) -> AsyncIterator[list[Item]]:
    rest = iter(items)
    while some := list(islice(rest, _AT_ONCE)):
        yield some
        await asyncio.sleep(0)
