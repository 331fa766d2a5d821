"""From an arrival to its quote: the worker and the gateway beside a bare relay.

scripts/with-servers python -m benchmarks.latency
"""

import asyncio
import subprocess
import sys
import time

import aiohttp
import numpy as np
import uvloop
from msgspec import json

from benchmarks.deployment import deployment, list_products
from pricer.partitions import partition_of
from pricer.stream import kafka
from scripts.workers import Worker

SECONDS, WARM_UP = 12, 2
PRODUCTS = np.random.default_rng(0).integers(100, size=100_000).tolist()


async def at_rate(rate, ask):
    """Milliseconds that each took. The next is sent on time, however slow the last was."""

    async def timed(number):
        began = time.perf_counter()
        await ask(number)
        return 1000 * (time.perf_counter() - began)

    began, waits = time.perf_counter(), []
    for number in range(rate * (SECONDS + WARM_UP)):
        if (early := began + number / rate - time.perf_counter()) > 0:
            await asyncio.sleep(early)
        waits.append(asyncio.create_task(timed(number)))
    return (await asyncio.gather(*waits))[rate * WARM_UP :]


async def through_kafka(live, rate):
    run = time.time()
    topics, asked, rng = live.topics, {}, np.random.default_rng(0)
    async with kafka.producer(live.settings) as producer, kafka.consumer(live.settings) as consumer:
        consumer.assign(partitions := await kafka.partitions_of(consumer, [topics.quotes]))
        for tp, end in (await consumer.end_offsets(partitions)).items():
            consumer.seek(tp, end)

        async def listen():
            while True:
                for records in (await consumer.getmany(timeout_ms=1000)).values():
                    for quote in (json.decode(record.value) for record in records):
                        if answer := asked.pop(quote["id"], None):
                            answer.set_result(None)
                            if rng.lognormal(3, 0.5) >= quote.get("price", 20):
                                await send(topics.outcomes, quote | {"result": "bought"})

        async def send(topic, event):
            await producer.send(
                topic, json.encode(event), partition=partition_of(event["product"], 12)
            )

        async def ask(number):
            event = {"id": f"{run} {number}", "product": f"p{PRODUCTS[number]}"}
            answer = asked[event["id"]] = asyncio.Future()
            await send(topics.arrivals, event)
            await answer

        listening = asyncio.create_task(listen())
        waits = await at_rate(rate, ask)
        listening.cancel()
        return waits


async def through_gateway(port, rate):
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:

        async def ask(number):
            async with session.post(
                "/quotes", json={"product": f"p{PRODUCTS[number]}", "deadline_ms": 5000}
            ) as reply:
                assert (await reply.json())["reason"] == "policy"

        return await at_rate(rate, ask)


async def while_scraped(worker, job):
    async def scrape():
        while True:
            await asyncio.to_thread(worker.get, "/metrics")
            await asyncio.sleep(5)

    scraping = asyncio.create_task(scrape())
    waits = await job
    scraping.cancel()
    return waits


def show(name, rate, waits):
    p50, p99 = np.quantile(waits, [0.5, 0.99])
    print(f"{name:8} {rate:5,} a second  p50 {p50:6.1f} ms  p99 {p99:6.1f} ms", flush=True)


with deployment() as live:
    list_products(live, 100, 'window = "2s"')
    worker = live.worker()
    for rate in (50, 2000):
        show("worker", rate, uvloop.run(while_scraped(worker, through_kafka(live, rate))))
    gateway = live.enter_context(Worker(live.catalog, live.variables, role="gateway"))
    show("gateway", 500, uvloop.run(while_scraped(worker, through_gateway(gateway.port, 500))))
    gateway.terminate()
    worker.terminate()
    relay = subprocess.Popen([sys.executable, "-m", "benchmarks.relay"], env=worker.variables)
    live.callback(relay.kill)
    for rate in (50, 500, 2000):
        show("relay", rate, uvloop.run(through_kafka(live, rate)))
