"""How long quotes wait while a worker takes up 100,000 products, each with its own cost and prices.

scripts/with-servers python -m benchmarks.apply
"""

import asyncio
import time

import numpy as np

from benchmarks.deployment import deployment, list_products, own_settings, timed_quote
from pricer.storefront import Storefront

PRODUCTS, RATE = 100_000, 100


async def main(live, worker):
    (edited := live.folder / "edited.toml").write_text("".join(own_settings(PRODUCTS, 9)))
    async with Storefront.connect(live.catalog, live.settings) as shop:

        async def quotes(title, until):
            waits = []
            while not until():
                ask = timed_quote(shop, f"p{len(waits) % 100}", deadline=60)
                waits.append(asyncio.create_task(ask))
                await asyncio.sleep(1 / RATE)
            p50, p99, most = 1000 * np.quantile(await asyncio.gather(*waits), [0.5, 0.99, 1])
            print(f"{title:22} p50 {p50:5.1f} ms, p99 {p99:5.1f} ms, at most {most:5.1f} ms")

        def after(seconds):
            end = time.monotonic() + seconds
            return lambda: time.monotonic() > end

        await quotes("Warming up", after(3))
        await quotes("Before", after(5))
        live.spawn("apply", "--catalog", edited, "--json")
        await quotes("Applying and loading", lambda: "edited catalog" in worker.log())
        await quotes("Announcing, for 20 s", after(20))


with deployment() as live:
    list_products(live, 100)
    asyncio.run(main(live, live.worker()))
