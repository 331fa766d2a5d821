"""Fits the shop's model to the sales in Redis: in a thread, or for a large shop in a process.

A thread that fits for seconds holds the GIL for long enough to delay quotes.
"""

import asyncio
import gc
import os
import pickle
import sys
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest
from typing import TypeVar

from msgspec import Struct, msgpack

from pricer.engine.advising import advise
from pricer.engine.at_list import bank, between
from pricer.engine.shop_lift import gains
from pricer.engine.shop_sales import ShopSales
from pricer.engine.state import Advice, Banked, ProductState
from pricer.engine.summary import Gains
from pricer.errors import ServiceError, Unavailable
from pricer.outages import OUTAGES, explain
from pricer.settings import Settings
from pricer.storage.registry import Registry
from pricer.storage.store import Store, open_store
from pricer.stream.assortment import Assortment

_MOST_IN_A_THREAD = 2000  # products
_AT_ONCE = 200  # products, between quotes

Item = TypeVar("Item")
News = tuple[str, Advice | None, Advice | None, Banked | None]  # for plans, then for metrics


class Fit(Struct):
    gains: Gains
    sold: float
    packed: list[bytes]  # a few products' news in each

    async def news(self) -> AsyncIterator[list[News]]:
        for some in self.packed:
            yield msgpack.decode(some, type=list[News])
            await asyncio.sleep(0.002)  # a batch needs many turns of the loop, not just one


class Fitter:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store
        self._process: asyncio.subprocess.Process | None = None

    async def fit(self, assortment: Assortment, now: int) -> Fit:
        if sum(map(len, assortment.listed)) <= _MOST_IN_A_THREAD:
            return await _fit(self._store, assortment, now)
        if self._process is None:
            pipe = asyncio.subprocess.PIPE
            self._process = await asyncio.create_subprocess_exec(
                sys.executable, "-m", __name__, stdin=pipe, stdout=pipe, start_new_session=True
            )
        asking, hearing = self._process.stdin, self._process.stdout
        assert asking
        assert hearing
        settings = {name: getattr(self._settings, name) for name in Settings.names()}
        asking.write(pickle.dumps((settings, len(assortment.listed), now)))
        try:
            size = int.from_bytes(await hearing.readexactly(8))
            answer: Fit | str = msgpack.decode(await hearing.readexactly(size), type=Fit | str)
        except asyncio.IncompleteReadError:
            raise ServiceError("The process that fits the shop's model has stopped.") from None
        if isinstance(answer, str):
            raise Unavailable(answer)
        return answer


async def _fit(store: Store, assortment: Assortment, now: int) -> Fit:
    states: dict[str, ProductState] = {}
    for number, names in enumerate(assortment.listed):
        for some in _in_slices(names):
            states |= await store.states_of(number, some)

    def fit() -> Fit:
        products, unseen = assortment.catalog.products, ProductState()
        listed = [(products[name], states.get(name, unseen)) for name in chain(*assortment.listed)]
        if not listed:
            return Fit(Gains(), 0, [])
        shop = ShopSales(listed, assortment.listing)
        assortment.listing, names = shop.listing, (product.name for product in shop.products)
        news = zip_longest(names, advise(shop, now), advise(shop, shop.end), bank(shop))
        packed = list(map(msgpack.encode, _in_slices(news)))
        return Fit(gains(shop, between(shop)), float(shop.rows["sales"].sum()), packed)

    return await asyncio.to_thread(fit)


def _in_slices(items: Iterable[Item]) -> Iterator[list[Item]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, _AT_ONCE)), [])


async def _serve() -> None:
    """Ends with the worker, however that ends, since its pipe then closes."""
    assortment, version = None, None
    while True:
        settings, partitions, now = pickle.load(sys.stdin.buffer)
        try:
            async with open_store(Settings(**settings)) as store:
                registry = Registry(store)
                if (latest := await registry.version()) != version or assortment is None:
                    if (catalog := await registry.in_force()) is None:
                        raise Unavailable("Redis holds no catalog")
                    assortment, version = Assortment(catalog, partitions), latest
                answer = msgpack.encode(await _fit(store, assortment, now))
        except OUTAGES as error:
            answer = msgpack.encode(explain(error))
        sys.stdout.buffer.write(len(answer).to_bytes(8) + answer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    gc.set_threshold(200_000, 20, 100)
    if sys.platform != "win32":
        os.nice(10)
    with suppress(EOFError, BrokenPipeError):
        asyncio.run(_serve())
