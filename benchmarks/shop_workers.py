"""Two real workers learn one shop whose days last seconds, beside `Shop` on the same buyers.

scripts/with-servers python -m benchmarks.shop_workers [--runs 3] [--per-buyer]
"""

import argparse
import asyncio
import time
from contextlib import AsyncExitStack, contextmanager

import numpy as np

from benchmarks.deployment import as_toml, deployment
from pricer import Shop
from pricer.catalog import parse_catalog
from pricer.evaluate.shop.buyers import Trade
from pricer.evaluate.shop.play import Play, made_up_catalog
from pricer.storefront import Storefront
from pricer.times import wall_clock

TRADE = Trade(views=2400, conversion=0.15, shop_mistake=0.3)


class OverKafka:
    """Sells as `Shop` does. Each day's buyers come in the next day of the real clock."""

    def __init__(self, client, run):
        self._client, self._run, self._ahead = client, run, None
        self.revenue = self.late = 0

    def quote_many(self, products, *, ts):
        day = self._client.catalog.products[products[0]].day
        if self._ahead is None:
            self._ahead = (wall_clock() // day + 1) * day - ts + day // 10
        time.sleep(max(wait := ts + self._ahead - wall_clock(), 0) / 1000)
        self.late += wait < -day / 4
        self._quotes = self._all(self._client.quote(name, 60) for name in products.tolist())
        return np.arange(len(products)), np.array([quote.price for quote in self._quotes]), None

    def record_many(self, ids, bought, *, ts):
        sold = [self._quotes[id] for id in ids[bought]]
        self.revenue += sum(round(100 * quote.price) for quote in sold)
        self._all(self._client.report(quote, "bought") for quote in sold)

    def _all(self, jobs):
        async def together():
            return await asyncio.gather(*jobs)

        return self._run(together())


def shortened(products, day, seed, on_shelf):
    interval = f"{day * 3 // 4}ms" if on_shelf else None
    document = made_up_catalog(
        products, seed, min_interval=interval, window=f"{day // 2}ms"
    ).document
    return parse_catalog({**document, "day": f"{day}ms"})


@contextmanager
def two_workers(live, catalog):
    live.catalog.write_text(as_toml(catalog.document))
    live.worker(), live.worker()
    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        client = runner.run(stack.enter_async_context(Storefront.connect(catalog, live.settings)))
        try:
            yield OverKafka(client, runner.run)
        finally:
            runner.run(stack.aclose())


def lift(catalog, seller, trade, seed, days):
    play = Play(catalog, seller, trade, seed)
    play.on_shelf[:] = False  # every view asks for a quote
    earned = play.run(days)
    return earned.ours / earned.at_list - 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--days", type=int, default=40)
    parser.add_argument("--per-buyer", action="store_true", help="not one price for everyone")
    options = parser.parse_args()
    for seed in range(options.runs):
        catalog = shortened(200, 2000, seed, not options.per_buyer)
        with deployment() as live, two_workers(live, catalog) as seller:
            theirs = lift(catalog, seller, TRADE, seed, options.days)
            time.sleep(1)
            shop = live.status()["shop"]
        assert round(100 * shop["total_revenue"]) == seller.revenue
        ours = [lift(catalog, Shop(catalog, seed=n), TRADE, seed, options.days) for n in range(4)]
        print(
            f"Workers {theirs:+.2%}, claiming {shop['lift']['low']:+.1%} to "
            f"{shop['lift']['high']:+.1%}, with {seller.late} late batches. "
            f"Shop {np.mean(ours):+.2%}, from {min(ours):+.2%} to {max(ours):+.2%} by its seed.",
            flush=True,
        )


if __name__ == "__main__":
    main()
