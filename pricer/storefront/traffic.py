"""A simulated shop. Valuations stay here: the worker sees only who bought."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct

from pricer.errors import ServiceError
from pricer.events import Outcome, Result
from pricer.storefront.client import Storefront
from pricer.storefront.visits import Visit

_TRIES = 12  # for an outcome: about a minute
_MOST_WAITING = 2000  # for a quote; past this the shop slows down rather than make quotes stale


class Tally(Struct):
    """The shop's own books, to hold the pricer's against."""

    product: str
    offers: int = 0
    sales: int = 0
    revenue: float = 0
    unanswered: int = 0  # the buyer left before a usable quote came


@dataclass
class Shop:
    client: Storefront
    rng: np.random.Generator
    delay: float  # mean seconds from a quote to its outcome
    silent: float  # the share of refusals that are never reported
    deadline: float
    on_served: Callable[[], object] = lambda: None
    closing: asyncio.Event = field(default_factory=asyncio.Event)  # those inside still finish
    tallies: dict[str, Tally] = field(default_factory=dict)
    _room: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_MOST_WAITING))

    async def run(self, visits: Iterable[Visit]) -> None:
        began = time.monotonic()
        async with asyncio.TaskGroup() as inside:
            for visit in visits:
                while (
                    early := began + visit.at - time.monotonic()
                ) > 0 and not self.closing.is_set():
                    await asyncio.sleep(min(early, 0.2))
                if self.closing.is_set():
                    break
                await self._room.acquire()
                inside.create_task(self._serve(visit))

    async def _serve(self, visit: Visit) -> None:
        tally = self.tallies.setdefault(visit.product, Tally(visit.product))
        quote = await self.client.quote(visit.product, self.deadline)
        self._room.release()
        if quote.price is None or quote.reason in ("stale", "fallback"):
            tally.unanswered += 1
        else:
            price = visit.shown or quote.price
            buys = visit.valuation >= price
            # Silence would pass for a refusal of the quote, so another price is always reported.
            if buys or price != quote.price or self.rng.random() >= self.silent:
                await asyncio.sleep(self.rng.exponential(self.delay))
                result: Result = "bought" if buys else "declined"
                await self._report(Outcome(quote.id, visit.product, result, price=visit.shown))
            tally.offers += 1
            if buys:
                tally.sales += 1
                tally.revenue = round(tally.revenue + price, 6)
        self.on_served()

    async def _report(self, outcome: Outcome) -> None:
        for _ in range(_TRIES - 1):
            with suppress(ServiceError):
                return await self.client.send(outcome)
        return await self.client.send(outcome)
