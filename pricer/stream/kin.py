"""Keeps each category's shared prior fresh, from its products' counts on every worker."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial

from pricer.catalog import Catalog, Product
from pricer.demand.evidence import Kinship
from pricer.demand.sharing import MOST_MEMBERS, worth_learning_again
from pricer.engine.evidence import kinship_of
from pricer.stream.kafka import partition_of
from pricer.stream.services import Services

_REST = 20  # times as long as the work took


class Kin:
    def __init__(self, services: Services) -> None:
        self.kinships: dict[str, Kinship] = {}
        self._services = services
        self._families: dict[str, list[Product]] = {}
        self._homes: dict[str, set[int]] = {}
        self._learned_from: dict[str, int] = {}

    def use(self, catalog: Catalog) -> None:
        self._families, self._homes = defaultdict(list), defaultdict(set)
        for product in catalog.products.values():
            if product.category:
                self._families[product.category].append(product)
                self._homes[product.category].add(
                    partition_of(product.name, self._services.partitions)
                )
        self._learned_from.clear()

    async def keep_fresh(self, owned: Callable[[], Collection[int]]) -> None:
        while True:
            await asyncio.sleep(1)
            for category, homes in list(self._homes.items()):
                if not homes.isdisjoint(owned()):
                    began = time.perf_counter()
                    refresh = partial(self._refresh, category)
                    await self._services.outages.retry("read a category", refresh)
                    await asyncio.sleep(min(_REST * (time.perf_counter() - began), 10))

    async def _refresh(self, category: str) -> None:
        products = {each.name: each for each in self._families.get(category, [])[:MOST_MEMBERS]}
        accounts = await self._services.store.counts_of(products, self._services.partitions)
        offers = sum(each.learned for account in accounts.values() for each in account.family())
        if worth_learning_again(self._learned_from.get(category, 0), offers):
            self._learned_from[category] = offers
            members = [(products[name], account) for name, account in accounts.items()]
            if kinship := await asyncio.to_thread(kinship_of, members):
                self.kinships[category] = kinship
