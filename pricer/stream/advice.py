"""Each worker fits the shop's model to every partition's sales, and advises its own products."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from pricer.catalog import Product
from pricer.engine.advising import advise, take
from pricer.engine.shop_lift import gains
from pricer.engine.shop_sales import ShopSales
from pricer.engine.state import Advice, ProductState
from pricer.engine.summary import Gains
from pricer.partitions import partition_of
from pricer.stream.partition import Context, Partition
from pricer.times import wall_clock

_AT_ONCE = 200  # products, between quotes
_REST = 30  # times as long as the work took
_SWITCH_SECONDS = 2e-5  # a batch has to get the GIL back from the fit hundreds of times
_GROWTH = 0.05  # in the sales, that is worth a new fit
_LOOK_SECONDS, _STALE_SECONDS = 0.1, 60

Item = TypeVar("Item")


async def keep_advising(context: Context, owned: Mapping[int, Partition]) -> None:
    """Again each day, on an edit or a takeover, and in between as sales come and time allows."""
    sold = patience = 0.0
    while True:
        assortment, numbers, began = context.assortment, set(owned), time.monotonic()
        sales_before, day = _sales(owned), assortment.day
        today, earlier = wall_clock() // day, sold
        if owned and any(assortment.listed):
            sold = await _advise(context, owned)
        else:
            context.metrics.gains = Gains()
        # Other workers' sales show only when it looks.
        patience = 1 if sold > earlier * (1 + _GROWTH) else min(2 * patience + 1, _STALE_SECONDS)
        rested = time.monotonic() + _REST * (time.monotonic() - began)
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            grown = _sales(owned) - sales_before
            is_stale = grown > sold * _GROWTH or time.monotonic() > began + patience
            is_new = context.assortment is not assortment or not owned.keys() <= numbers
            if is_new or wall_clock() // day != today or (is_stale and time.monotonic() > rested):
                break


def _sales(owned: Mapping[int, Partition]) -> int:
    """From no particular start."""
    return -sum(partition.engine.progress.refit.sales_left for partition in owned.values())


async def _advise(context: Context, owned: Mapping[int, Partition]) -> float:
    """Returns the shop's sales so far."""
    services, assortment = context.services, context.assortment
    states: dict[str, ProductState] = {}
    for number, names in enumerate(assortment.listed):
        async for some in _in_slices(names):
            read = partial(services.store.states_of, number, some)
            states |= await services.outages.retry("read the shop's sales", read)
    now = await services.outages.retry("trust the clock", services.clock.now)

    def fit() -> tuple[Iterator[tuple[Product, Advice]], Gains, float]:
        products, unseen = assortment.catalog.products, ProductState()
        listed = [(products[name], states.get(name, unseen)) for name in chain(*assortment.listed)]
        shop = ShopSales(listed, assortment.listing)
        assortment.listing, advice = shop.listing, advise(shop, now)
        return (
            zip(shop.products, advice, strict=False),
            gains(shop),
            float(shop.rows["sales"].sum()),
        )

    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        advice, context.metrics.gains, sold = await asyncio.to_thread(fit)
    finally:
        sys.setswitchinterval(usual)
    async for part in _in_slices(advice):
        for product, own in part:
            if partition := owned.get(partition_of(name := product.name, services.partitions)):
                state = partition.engine.products.join(name).state
                if take(state, own) or (state.plan and state.plan.until_time <= now):
                    partition.engine.unannounced.append(name)
    return sold


async def _in_slices(items: Iterable[Item]) -> AsyncIterator[list[Item]]:
    rest = iter(items)
    while some := list(islice(rest, _AT_ONCE)):
        yield some
        await asyncio.sleep(0)
