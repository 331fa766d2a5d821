"""Drives an engine by hand, with its state in memory or reloaded from Redis at every step."""

import asyncio
import secrets
from contextlib import AsyncExitStack

from pricer.catalog import parse_catalog
from pricer.engine.step import Batch, Engine
from pricer.engine.summarise import summarise
from pricer.events import Arrival, Outcome, Record
from pricer.settings import Settings
from pricer.storage.store import open_store

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000


def catalog(seed=0, **settings):
    return parse_catalog({"seed": seed, "products": {"tea": {"prices": [10, 20, 30], **settings}}})


def announcing(products, snapshot=None):
    engine = Engine(products, snapshot)
    engine.use(products, list(products.products))
    return engine


class InMemory:
    def __init__(self):
        self.now = 1_700_000_000_000
        self.dead_letters, self.prices, self.sent = [], [], 0
        self.engine = None

    def open(self, seed=0, **settings):
        self.engine = announcing(catalog(seed, **settings))
        return self

    def close(self):
        pass

    def step(self, arrivals=(), outcomes=(), waited=0, **progress):
        source = Record("topic", 0, self.sent, self.now - waited, b"key", b"value")
        self.sent += len(arrivals) + len(outcomes)
        batch = Batch(
            self.now, [(a, source) for a in arrivals], [(o, source) for o in outcomes], **progress
        )
        outputs = self.engine.step(batch)
        while self.engine.unannounced and not arrivals:
            outputs.prices += self.engine.announce_next()
        self.commit(self.engine.products.take_changes())
        self.dead_letters += outputs.dead_letters
        self.prices += outputs.prices
        return outputs.quotes

    def commit(self, changes):
        pass

    def arrive(self, id, waited=0, product="tea", **fields):
        quotes = self.step([Arrival(id, product, **fields)], waited=waited)
        return quotes[0] if quotes else None

    def answer(self, id, result, product="tea", **fields):
        self.step(outcomes=[Outcome(id, product, result, **fields)])

    def obey(self, command):
        self.step(commands=[(command, Record())])

    def wait(self, length):
        """Time passes, and every partition is read to its end."""
        self.now += length
        self.step(watermark=self.now, shop_watermark=self.now)

    @property
    def state(self):
        return self.engine.products.joins["tea"].state

    @property
    def counts(self):
        """Offers, sales and revenue in the evidence."""
        totals = self.state.totals()
        return totals.offers, totals.sales, totals.revenue / 100

    @property
    def inputs(self):
        return self.engine.progress.inputs

    def summary(self):
        return summarise(self.engine.catalog.products["tea"], self.state)


class InRedis(InMemory):
    def __init__(self, url):
        super().__init__()
        self.loop, self.stack = asyncio.new_event_loop(), AsyncExitStack()
        settings = Settings(redis=url, namespace=f"test-{secrets.token_hex(4)}")
        self.store = self.run(self.stack.enter_async_context(open_store(settings)))

    def run(self, job):
        return self.loop.run_until_complete(job)

    def open(self, seed=0, **settings):
        self.restart(catalog(seed, **settings))
        return self

    def restart(self, products):
        self.claim, stored = self.run(self.store.claim(0))
        self.engine = announcing(products, stored.snapshot)

    def commit(self, changes):
        self.run(self.claim.commit(self.claim.prepare(changes, {}, b"")))
        self.restart(self.engine.catalog)

    def close(self):
        self.run(self.stack.aclose())
        self.loop.close()
