"""A simulated shop. Valuations stay here: the worker sees only who bought."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from msgspec import Struct

from pricer.events import Outcome
from pricer.offline.markets import Market, Panel
from pricer.storefront.client import Storefront

_MOST_IN_SHOP = 50_000
_CHUNK = 10_000

Buyer = tuple[str, float]  # the product and the valuation


class Tally(Struct):
    """The shop's own books, to hold the pricer's against."""

    product: str
    offers: int = 0
    sales: int = 0
    revenue: float = 0
    unanswered: int = 0  # the buyer left before a usable quote came


def queue_up(
    markets: Mapping[str, Market], buyers: int | None, rng: np.random.Generator
) -> Iterator[Buyer]:
    """Recorded buyers come once each, unless a number of buyers is set. Others never run out."""
    names = list(markets)
    sizes = np.array([len(m.recorded) if isinstance(m, Panel) else 0 for m in markets.values()])
    if buyers is None and sizes.all():
        turns: Iterable[np.ndarray] = [rng.permutation(np.repeat(np.arange(len(names)), sizes))]
    elif buyers is None:
        turns = (rng.integers(len(names), size=_CHUNK) for _ in count())
    else:
        turns = [rng.choice(len(names), buyers, p=sizes / sizes.sum() if sizes.all() else None)]
    for turn in turns:
        valuations = {
            index: iter(markets[names[index]].valuations(needed, rng).tolist())
            for index, needed in zip(*np.unique(turn, return_counts=True), strict=True)
        }
        yield from ((names[index], next(valuations[index])) for index in turn.tolist())


@dataclass
class Shop:
    client: Storefront
    rng: np.random.Generator
    rate: float  # buyers a second
    delay: float  # mean seconds from a quote to its outcome
    silent: float  # the share of refusals that are never reported
    deadline: float
    on_served: Callable[[], object] = lambda: None
    closing: bool = False
    tallies: dict[str, Tally] = field(default_factory=dict)

    async def run(self, buyers: Iterable[Buyer]) -> None:
        room, began = asyncio.Semaphore(_MOST_IN_SHOP), time.monotonic()
        async with asyncio.TaskGroup() as visits:
            for number, buyer in enumerate(buyers):
                if self.closing:
                    break
                await asyncio.sleep(max(began + number / self.rate - time.monotonic(), 0))
                await room.acquire()
                visits.create_task(self._visit(*buyer)).add_done_callback(lambda _: room.release())

    def close(self) -> None:
        """Let no more buyers in. Those inside finish."""
        self.closing = True

    async def _visit(self, product: str, valuation: float) -> None:
        tally = self.tallies.setdefault(product, Tally(product))
        quote = await self.client.quote(product, self.deadline)
        if quote is None or quote.price is None or quote.reason == "stale":
            tally.unanswered += 1
        else:
            buys = valuation >= quote.price
            if buys or self.rng.random() >= self.silent:
                await asyncio.sleep(self.rng.exponential(self.delay))
                await self.client.report(
                    Outcome(quote.id, product, "bought" if buys else "declined")
                )
            tally.offers += 1
            if buys:
                tally.sales += 1
                tally.revenue = round(tally.revenue + quote.price, 6)
        self.on_served()
