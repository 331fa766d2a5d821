"""The longest that a buyer waits when one of three workers stops.

scripts/with-servers python -m benchmarks.failover
"""

import asyncio
import time

from benchmarks.deployment import deployment, list_products, timed_quote
from pricer.storefront import Storefront

PRODUCTS = 60  # enough to reach every partition


async def longest_wait(live, stop):
    async with Storefront.connect(live.catalog, live.settings) as shop:
        waits = []
        for tick in range(30):
            if tick == 5:
                stop()
            waits += [
                asyncio.create_task(timed_quote(shop, f"p{n}", deadline=40))
                for n in range(PRODUCTS)
            ]
            await asyncio.sleep(0.1)
        return max(await asyncio.gather(*waits))


if __name__ == "__main__":
    with deployment() as live:
        list_products(live, PRODUCTS)
        workers = [live.worker() for _ in range(3)]
        for name, signal in {"SIGTERM": "terminate", "kill -9": "kill"}.items():
            waits = []
            for worker in workers:
                time.sleep(2)
                waits.append(asyncio.run(longest_wait(live, getattr(worker.process, signal))))
                worker.process.wait()
                worker.start()
            print(f"{name}: {', '.join(f'{wait:.1f} s' for wait in waits)}")
