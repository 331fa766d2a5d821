"""Two real workers learn one shop whose days last seconds, beside `Shop` on the same buyers.

scripts/with-servers python -m benchmarks.shop_workers [--runs 3] [--per-buyer | --sources]
"""

import argparse
import asyncio
import itertools
import time
from contextlib import AsyncExitStack, contextmanager
from functools import partial

import numpy as np

from benchmarks.deployment import as_toml, deployment
from pricer import Shop
from pricer.catalog import parse_catalog
from pricer.evaluate.shop.buyers import Trade
from pricer.evaluate.shop.play import Play, made_up_catalog
from pricer.storefront import Storefront
from pricer.stream.status import read_status
from pricer.times import wall_clock
from tests.sources import shapes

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


class OverSources:
    """Takes its prices from the feed, and tells of each day in Segment's and Shopify's shapes.

    Some records come twice, some orders a day late, and a worker is killed halfway.
    """

    def __init__(self, live, catalog, days):
        self._live, self._day, self._ahead = live, next(iter(catalog.products.values())).day, None
        self._ids, self._held, self._days_to_kill = itertools.count(), [], days // 2
        self._name = name = live.settings.namespace
        live.admin.create(f"{name}.clicks", 6)
        live.admin.create(f"{name}.orders", 3)
        live.catalog.write_text(as_toml(catalog.document) + shapes.SOURCES.format(name))
        self._workers, self.revenue, self.late = [live.worker(), live.worker()], 0, 0

    def prices(self, *, ts):
        if self._ahead is None:
            self._ahead = (wall_clock() // self._day + 1) * self._day - ts + self._day // 2
        time.sleep(max(wait := ts + self._ahead - wall_clock(), 0) / 1000)
        self.late += wait < -self._day / 4
        states = asyncio.run(read_status(self._live.settings, None)).states
        return {name: state.shelf_price / 100 for name, state in states.items()}

    def observe(self, products, prices, *, sales, views, ts):
        seen, sold = (
            list(zip(products.repeat(n).tolist(), prices.repeat(n).tolist(), strict=True))
            for n in (views, sales)
        )
        clicks = [shapes.view(next(self._ids), *each) for each in seen]
        orders = [shapes.order(next(self._ids), shapes.line(*each)) for each in sold]
        self.revenue += sum(round(100 * price) for _, price in sold)
        shapes.send(self._live, f"{self._name}.clicks", 6, clicks + clicks[::20])
        late, self._held = self._held, orders[::10]
        del orders[::10]
        shapes.send(self._live, f"{self._name}.orders", 3, orders + late + orders[::20])
        self._days_to_kill -= 1
        if not self._days_to_kill:
            self._workers[0].process.kill()

    def finish(self):
        shapes.send(self._live, f"{self._name}.orders", 3, self._held)


@contextmanager
def on_sources(live, catalog, days):
    yield (seller := OverSources(live, catalog, days))
    seller.finish()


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


def lift(catalog, seller, seed, options):
    play = Play(catalog, seller, TRADE, seed)
    play.on_shelf[:] = options.sources  # or else every view asks for a quote
    earned = play.run(options.days)
    return earned.ours / earned.at_list - 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--days", type=int, default=40)
    parser.add_argument("--per-buyer", action="store_true", help="not one price for everyone")
    parser.add_argument("--sources", action="store_true", help="the shop asks for no quotes")
    options = parser.parse_args()
    selling = partial(on_sources, days=options.days) if options.sources else two_workers
    for seed in range(options.runs):
        catalog = shortened(200, 2000, seed, not options.per_buyer)
        with deployment() as live:
            with selling(live, catalog) as seller:
                theirs = lift(catalog, seller, seed, options)
            time.sleep(2)
            shop = live.status()["shop"]
        assert round(100 * shop["total_revenue"]) == seller.revenue
        ours = [lift(catalog, Shop(catalog, seed=n), seed, options) for n in range(4)]
        print(
            f"Workers {theirs:+.2%}, claiming {shop['lift']['low']:+.1%} to "
            f"{shop['lift']['high']:+.1%}, with {seller.late} late batches. "
            f"Shop {np.mean(ours):+.2%}, from {min(ours):+.2%} to {max(ours):+.2%} by its seed.",
            flush=True,
        )


if __name__ == "__main__":
    main()
