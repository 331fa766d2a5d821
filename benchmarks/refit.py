"""How long the shop's model takes to refit a large catalog, and whether quotes wait for it.

python -m benchmarks.refit [--products 100000] [--days 30] [--worker]

With --worker, run it through scripts/with-servers.
"""

import argparse
import asyncio
import time

import numpy as np

from benchmarks.deployment import as_toml, deployment, timed_quote
from pricer import Shop
from pricer.engine import daily
from pricer.evaluate.shop.play import made_up_catalog
from pricer.storefront import Storefront
from pricer.times import DAY, wall_clock


def traded(products, days):
    """A shop with that history. As in real ones, most products are not seen on most days."""
    shop, luck = Shop(made_up_catalog(products)), np.random.default_rng(0)
    today = wall_clock() // DAY
    for (product, state), views in zip(
        shop._all(), luck.lognormal(-1, 1.55, products), strict=True
    ):
        rows = np.zeros(days, daily.ROW)
        rows["start"], rows["views"] = (
            (today + np.arange(-days, 0)) * DAY,
            luck.poisson(views, days),
        )
        rows["price"] = luck.choice(product.prices, days)
        rows["list_price"], rows["cost"] = product.list_price, product.cost
        appeal = (rows["price"] / product.list_price) ** -3
        rows["sales"] = rows["units"] = luck.poisson(0.02 * rows["views"] * appeal)
        state.days, state.began = rows[rows["views"] > 0].tobytes(), (today - days) * DAY
    return shop


async def waits(live, shop, worker):
    async with Storefront.connect(shop.catalog, live.settings) as client:
        began = time.monotonic()
        while time.monotonic() < began + 90:
            asked, fitted = (
                [],
                "pricer_shop_lift{" in await asyncio.to_thread(worker.get, "/metrics"),
            )
            for number in range(1, 251):
                asked.append(asyncio.create_task(timed_quote(client, f"product {number}", 60)))
                await asyncio.sleep(0.02)
            p50, p99, most = 1000 * np.quantile(await asyncio.gather(*asked), [0.5, 0.99, 1])
            state = "Fitted " if fitted else "Fitting"
            print(f"{state} p50 {p50:5.1f} ms, p99 {p99:5.1f} ms, at most {most:5.1f} ms")
            if fitted:
                return


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--products", type=int, default=100_000)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--worker", action="store_true", help="time its quotes while it fits")
    options = parser.parse_args()
    shop = traded(options.products, options.days)
    for _ in range(5):  # the first also reads the catalog
        began = time.perf_counter()
        shop._engine.progress.clock, shop._engine.progress.refit.at = wall_clock(), 0
        shop._engine.refit_if_due()
        print(f"A refit took {time.perf_counter() - began:.2f} s", flush=True)
    if options.worker:
        with deployment(partitions=1) as live:
            shop.save(export := live.folder / "export")
            assert (done := live.run("import", export)).returncode == 0, done.stderr
            live.catalog.write_text(as_toml(shop.catalog.document))
            asyncio.run(waits(live, shop, live.worker()))


if __name__ == "__main__":
    main()
