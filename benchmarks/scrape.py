"""Scrapes of a worker with 100,000 products, and what they do to quotes.

scripts/with-servers python -m benchmarks.scrape
"""

import asyncio
import re
import time

import numpy as np

from benchmarks.deployment import deployment, list_products, timed_quote
from pricer.storefront import Storefront

PRODUCTS = 100_000


async def main(live, worker):
    async with Storefront.connect(live.catalog, live.settings) as shop:

        async def scrape():
            began = time.perf_counter()
            page = await asyncio.to_thread(worker.get, "/metrics")
            return time.perf_counter() - began, len(re.findall(r"^\w", page, re.M))

        async def quotes(scraping):
            waits, scrapes = [], []
            for tick in range(1000):
                waits.append(
                    asyncio.create_task(timed_quote(shop, f"p{tick * 97 % PRODUCTS}", deadline=30))
                )
                if scraping and tick % 100 == 0:
                    scrapes.append(asyncio.create_task(scrape()))
                await asyncio.sleep(0.01)
            p50, p99 = 1000 * np.quantile(await asyncio.gather(*waits), [0.5, 0.99])
            print(f"Quotes, {scraping=}: p50 {p50:.1f} ms, p99 {p99:.1f} ms")
            return await asyncio.gather(*scrapes)

        await quotes(scraping=False)
        seconds, series = np.array(await quotes(scraping=True)).T
        usual, worst = 1000 * np.quantile(seconds, [0.5, 1])
        print(f"{series.max():.0f} series; a scrape takes {usual:.0f} ms, at most {worst:.0f}")


with deployment() as live:
    list_products(live, PRODUCTS)
    worker = live.worker()
    events = [{"id": "a", "product": f"p{n}", "result": "bought"} for n in range(PRODUCTS)]
    live.send(live.topics.arrivals, *events)
    live.send(live.topics.outcomes, *events)
    while 'pricer_events_total{result="applied"} 200000' not in worker.get("/metrics"):
        time.sleep(1)
    asyncio.run(main(live, worker))
