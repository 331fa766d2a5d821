"""An untidy shop: repeats, strays, returning buyers, refunds, voids and garbage."""

import asyncio
import itertools
import json
import random

PRODUCTS = [f"p{number}" for number in range(12)]
CATALOG = """
[defaults]
prices = [9.99, 14.99, 19.99, 24.99, 29.99]
list_price = 19.99
window = "4s"
stale_after = "8s"
""" + "".join(f"[products.{name}]\n" for name in PRODUCTS)


class UntidyShop:
    def __init__(self, topics, producer, consumer, seed):
        self.topics, self.producer, self.consumer = topics, producer, consumer
        self.random, self.ids = random.Random(seed), itertools.count()
        self.sent = 0

    async def send(self, topic, event):
        key = self.random.choices([event["product"].encode(), b"stray", None], [8, 1, 1])[0]
        value = json.dumps(event).encode()
        for _ in range(2 if self.random.random() < 0.02 else 1):
            await self.producer.send(topic, value, key)
            self.sent += 1
        if self.random.random() < 0.002:
            await self.producer.send(topic, value[:-1], key)
            self.sent += 1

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
            for records in (await self.consumer.getmany(timeout_ms=200)).values():
                for quote in (json.loads(record.value) for record in records):
                    if quote["id"] not in answered:
                        answered.add(quote["id"])
                        for result in self._results(quote):
                            about = {"id": quote["id"], "product": quote["product"]}
                            await self.send(self.topics.outcomes, about | result)
            await asyncio.sleep(0.02)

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
