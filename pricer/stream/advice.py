"""Each worker fits the shop's model to every partition's sales, and advises its own products."""

import asyncio
import time
from collections.abc import Mapping
from functools import partial

from pricer.engine.advising import take
from pricer.engine.summary import Gains
from pricer.partitions import partition_of
from pricer.stream.fitting import Fitter
from pricer.stream.partition import Context, Partition
from pricer.times import wall_clock

_REST = 30  # times as long as the work took
_GROWTH = 0.05  # in the sales, that is worth a new fit
_LOOK_SECONDS, _TRAILING_SECONDS, _STALE_SECONDS = 0.1, 5, 60


async def keep_advising(context: Context, owned: Mapping[int, Partition]) -> None:
    """Again each day, on an edit or a takeover, and in between as sales come and time allows."""
    sold, patience, today = 0.0, 0.0, 0
    fitter = Fitter(context.services.settings, context.services.store)
    while True:
        assortment, numbers, began = context.assortment, set(owned), time.monotonic()
        (inputs, sales), day, board = _heard(owned), assortment.day, context.metrics.scoreboard
        last_day, today, earlier = today, wall_clock() // day, sold
        if has_work := bool(owned and any(assortment.listed)):
            sold = await _advise(context, fitter, owned, today != last_day)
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


async def _advise(
    context: Context, fitter: Fitter, owned: Mapping[int, Partition], is_new_day: bool
) -> float:
    """Returns the shop's sales so far."""
    services, assortment = context.services, context.assortment
    now = await services.outages.retry("trust the clock", services.clock.now)
    fit = await services.outages.retry(
        "read the shop's sales", partial(fitter.fit, assortment, now)
    )
    context.metrics.gains = fit.gains
    async for some in fit.news():
        for name, advice, appraisal, banked in some:
            product = assortment.catalog.products.get(name)
            if product and (partition := owned.get(partition_of(name, services.partitions))):
                context.metrics.scoreboard.appraise(partition.number, name, appraisal)
                state = partition.engine.products.join(name).state
                state.banked, plan = banked or state.banked, state.plan
                is_over = (advice and take(state, advice)) or (plan and plan.until_time <= now)
                # That stores the state too. A held-out turn may have ended, and it needs no plan.
                if is_over or banked or (product.holdout and is_new_day):
                    partition.engine.unannounced.append(name)
    return fit.sold
