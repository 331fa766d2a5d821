"""What remembered quotes cost in a worker and in Redis, and how long they take to load.

    scripts/with-servers python -m benchmarks.memory

It drives the engines of one worker directly, in simulated time.
"""

import argparse
import asyncio
import gc
import time
import uuid
from collections import defaultdict

import numpy as np
import psutil

from benchmarks.deployment import deployment, list_products
from pricer.catalog.file import load_catalog
from pricer.engine.step import Batch, Engine
from pricer.events import Arrival, Outcome, Record
from pricer.partitions import partition_of
from pricer.storage.store import open_store

PARTITIONS, STEP = 12, 12_000


async def main(live, options):
    catalog, rng, me = load_catalog(live.catalog), np.random.default_rng(0), psutil.Process()
    gc.disable()
    async with open_store(live.settings) as store:

        async def sizes():
            return np.array(
                [me.memory_info().rss, (await store.client.info("memory"))["used_memory"]]
            )

        began = halfway = await sizes()
        claims = [(await store.claim(number))[0] for number in range(PARTITIONS)]
        engines = [Engine(catalog) for _ in claims]
        for first in range(0, options.quotes, STEP):
            if first <= options.quotes // 2 < first + STEP:
                halfway, rest = await sizes(), options.quotes - first
            now = 1_800_000_000_000 + first * 1000 // options.rate
            sent, arrivals = Record(timestamp=now), defaultdict(list)
            for number in rng.integers(options.products, size=STEP).tolist():
                id, product = str(uuid.uuid4()), f"p{number}"
                arrival = Arrival(id, product, buyer=id if options.buyers else None)
                arrivals[partition_of(product, PARTITIONS)].append((arrival, sent))
            for number, engine in enumerate(engines):
                bought = [
                    (Outcome(a.id, a.product, "bought"), sent)
                    for a, _ in arrivals[number][::10]
                    if not options.silent
                ]
                engine.step(Batch(now, arrivals[number], bought, now, now))
                changes = engine.products.take_changes()
                await claims[number].commit(claims[number].prepare(changes, {}, b""))
        whole = await sizes()
        mean, further = (whole - began) / options.quotes, (whole - halfway) / rest
        print(f"{options.quotes:,} quotes of {options.products:,} products")
        for name, total, *each in zip(
            ("Worker", "Redis"), (whole[0], whole[1] - began[1]), mean, further, strict=True
        ):
            print(
                f"{name:6} {total / 1e6:5,.0f} MB, {each[0]:.0f} bytes a quote,",
                f"{each[1]:.0f} late on",
            )
        began = time.perf_counter()
        Engine(catalog, (await store.claim(0))[1].snapshot)
        print(f"One partition loads in {time.perf_counter() - began:.2f} s")
        for number in range(PARTITIONS):
            await store.client.delete(*store.keys(number))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quotes", type=int, default=2_400_000)
    parser.add_argument("--products", type=int, default=100)
    parser.add_argument("--rate", type=int, default=200, help="arrivals a second")
    parser.add_argument("--buyers", action="store_true", help="a new buyer id on every arrival")
    parser.add_argument("--silent", action="store_true", help="nobody buys, not one in ten")
    options = parser.parse_args()
    with deployment() as live:
        list_products(live, options.products)
        asyncio.run(main(live, options))
