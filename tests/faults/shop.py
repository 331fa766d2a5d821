"""An untidy shop: repeats, strays, returning buyers, refunds, voids and garbage."""

import asyncio
import itertools
import json
import random
import time
from contextlib import suppress

import aiohttp
from aiokafka.errors import KafkaError

PRODUCTS = [f"p{number}" for number in range(12)]
WEB_PRODUCTS = [f"web{number}" for number in range(4)]
CATALOG = """
[defaults]
prices = [9.99, 14.99, 19.99, 24.99, 29.99]
list_price = 19.99
window = "4s"
stale_after = "8s"
""" + "".join(f"[products.{name}]\n" for name in PRODUCTS)
# A fallback's purchase waits one window for its arrival, so these keep the usual one.
CATALOG += "".join(f'[products.{name}]\nwindow = "30m"\n' for name in WEB_PRODUCTS)


class UntidyShop:
    def __init__(self, topics, producer, consumer, seed):
        self.topics, self.producer, self.consumer = topics, producer, consumer
        self.random, self.ids = random.Random(seed), itertools.count()
        self.sent = 0
        self.answering = asyncio.Lock()
        self.newest_quoted = dict.fromkeys(PRODUCTS, -1)  # arrival numbers
        self.quoted_at, self.longest_silence = {}, 0

    async def send_raw(self, topic, value, key):
        """The recount reads the topics, so it does not matter whether this gets there."""
        with suppress(KafkaError):
            delivery = await self.producer.send(topic, value, key)
            delivery.add_done_callback(lambda done: done.cancelled() or done.exception())
            self.sent += 1

    async def send(self, topic, event):
        key = self.random.choices([event["product"].encode(), b"stray", None], [8, 1, 1])[0]
        value = json.dumps(event).encode()
        for _ in range(2 if self.random.random() < 0.02 else 1):
            await self.send_raw(topic, value, key)
        if self.random.random() < 0.002:
            await self.send_raw(topic, value[:-1], key)

    async def arrive(self, rate, until):
        while not until():
            for _ in range(rate // 20):
                arrival = {"id": str(next(self.ids)), "product": self.random.choice(PRODUCTS)}
                if self.random.random() < 0.3:
                    arrival["buyer"] = f"buyer-{self.random.randrange(3000)}"
                await self.send(self.topics.arrivals, arrival)
            await asyncio.sleep(0.05)

    async def answer(self, until):
        answered = set()
        while not until():
            fetched = await self.consumer.getmany(timeout_ms=200)
            async with self.answering:
                for quote in (json.loads(r.value) for records in fetched.values() for r in records):
                    if quote["product"] in PRODUCTS and quote["id"] not in answered:
                        answered.add(quote["id"])
                        self._note(quote)
                        for result in self._results(quote):
                            about = {"id": quote["id"], "product": quote["product"]}
                            await self.send(self.topics.outcomes, about | result)
            await asyncio.sleep(0.02)

    def _note(self, quote):
        product, now = quote["product"], time.monotonic()
        self.longest_silence = max(self.longest_silence, now - self.quoted_at.get(product, now))
        self.quoted_at[product] = now
        if quote["reason"] != "stale":
            self.newest_quoted[product] = max(self.newest_quoted[product], int(quote["id"]))

    def _results(self, quote):
        luck = self.random.random
        results = [{"result": "void"}] if luck() < 0.02 else []
        if self.random.uniform(0, 40) >= quote["price"]:
            results.append({"result": "bought", "quantity": self.random.choice([1, 1, 1, 3])})
            results += [{"result": "refunded"}] * (luck() < 0.05)
        if luck() < 0.4:
            results.append({"result": "declined"})
        self.random.shuffle(results)
        return results


class WebShop:
    """Asks the gateway, and sends each outcome until it is acknowledged."""

    def __init__(self, port, seed):
        self.url, self.random = f"http://127.0.0.1:{port}", random.Random(seed)
        self.asking = asyncio.Lock()
        self.unreported = asyncio.Queue()
        self.fallbacks, self.acknowledged = set(), set()
        self.asked_at = self.reported_at = 0  # of the latest that succeeded

    async def run(self, until):
        async with aiohttp.ClientSession(self.url) as self.http:
            reporters = [asyncio.create_task(self._report()) for _ in range(20)]
            while not until():
                async with self.asking:
                    await self._ask()
                await asyncio.sleep(0.1)
            await self.unreported.join()
            for reporter in reporters:
                reporter.cancel()

    async def _ask(self):
        began, page = time.monotonic(), {"products": WEB_PRODUCTS, "deadline_ms": 1000}
        async with self.http.post("/quotes", json=page) as reply:
            quotes = (await reply.json())["quotes"]
        fallbacks = {quote["id"] for quote in quotes if quote["reason"] == "fallback"}
        self.fallbacks |= fallbacks
        self.asked_at = self.asked_at if fallbacks else began
        for quote in quotes:
            bought = self.random.uniform(0, 40) >= quote["price"]
            result = {"result": "bought", "quantity": 1} if bought else {"result": "declined"}
            self.unreported.put_nowait({"id": quote["id"], "product": quote["product"]} | result)

    async def _report(self):
        while outcome := await self.unreported.get():
            while True:
                began = time.monotonic()
                async with self.http.post("/outcomes", json=outcome) as reply:
                    if reply.status == 200:
                        break
                await asyncio.sleep(0.5)
            self.reported_at = max(self.reported_at, began)
            self.acknowledged.add((outcome["id"], outcome["result"]))
            self.unreported.task_done()
