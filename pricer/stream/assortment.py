"""A catalog as a worker needs it, and the priors that its categories share across workers."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from functools import partial

from pricer.catalog import Catalog, Product
from pricer.demand.sharing import MOST_MEMBERS
from pricer.engine.listing import Listing
from pricer.engine.priors import CategoryPriors
from pricer.partitions import partition_of
from pricer.stream.services import Services

_REST = 20  # times as long as the work took


class Assortment:
    """A catalog, sorted out for a worker. That takes a while, so it is made in a thread."""

    def __init__(self, catalog: Catalog, partitions: int) -> None:
        self.catalog = catalog
        self.soonest_stale = min(product.stale_after for product in catalog.products.values())
        self.by_partition: list[list[str]] = [[] for _ in range(partitions)]
        self.listed: list[list[str]] = [[] for _ in range(partitions)]  # those with a list price
        self.listing: Listing | None = None  # made by the first fit
        self.day = next(iter(catalog.products.values())).day
        self.by_category: defaultdict[str, list[Product]] = defaultdict(list)
        self.homes: defaultdict[str, set[int]] = defaultdict(set)  # of its lone learners
        for name, product in catalog.products.items():
            self.by_partition[home := partition_of(name, partitions)].append(name)
            if product.list_price:
                self.listed[home].append(name)
            if product.category:
                self.by_category[product.category].append(product)
                if not product.can_follow_shop:
                    self.homes[product.category].add(home)


async def refresh_priors(
    services: Services, assortment: Assortment, priors: CategoryPriors, owned: Mapping[int, object]
) -> None:
    for category, homes in assortment.homes.items():
        if not homes.isdisjoint(owned):
            began = time.perf_counter()
            products = {each.name: each for each in assortment.by_category[category][:MOST_MEMBERS]}
            read = partial(services.store.counts_of, products, services.partitions)
            states = await services.outages.retry("read a category", read)
            members = [(products[name], state) for name, state in states.items()]
            await asyncio.to_thread(priors.learn, category, members)
            await asyncio.sleep(min(_REST * (time.perf_counter() - began), 10))
