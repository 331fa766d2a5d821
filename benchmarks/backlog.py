"""CPU for each event on a backlog: the worker beside a bare relay.

    scripts/with-servers python -m benchmarks.backlog

Each round pauses the process, queues arrivals and the last round's outcomes, and lets it catch up.
"""

import argparse
import asyncio
import logging
import secrets
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from msgspec import json

from benchmarks.deployment import own_settings
from pricer.catalog.file import load_catalog
from pricer.partitions import partition_of
from pricer.settings import Settings
from pricer.stream import kafka
from pricer.stream.publisher import publish
from pricer.stream.status import read_status
from pricer.stream.topics import ensure_topics
from tests.admin import Admin
from tests.sources import shapes

PARTITIONS = 12
CONTENDERS = {
    "pricer": ["pricer", "worker", "--port", "0"],
    "relay": ["benchmarks.relay"],
    "quix": ["benchmarks.stream_peers.quix"],
    "bytewax": ["benchmarks.stream_peers.wax"],
    "faust": ["benchmarks.stream_peers.faust_per_event", "worker"],
}


class Shop:
    def __init__(self, settings, producer, consumer, options):
        self.settings, self.producer, self.consumer = settings, producer, consumer
        self.options, self.rng = options, np.random.default_rng(0)
        self.sent, self.outcomes = 0, []

    def arrivals(self, count):
        weights = np.arange(1, self.options.products + 1) ** -float(self.options.skew)
        products = self.rng.choice(len(weights), count, p=weights / weights.sum()).tolist()
        self.sent += count
        segments = self.options.segments
        return [
            {"id": f"{number:0{self.options.id_length}x}", "product": f"p{product}"}
            | ({"buyer": f"buyer-{number}"} if self.options.buyers else {})
            | ({"segment": segments[number % len(segments)]} if segments else {})
            for number, product in enumerate(products, self.sent)
        ]

    async def send(self, topic, events):
        by_partition = defaultdict(list)
        for event in events:
            message = event["product"].encode(), json.encode(event), []
            by_partition[partition_of(event["product"], PARTITIONS)].append(message)
        size = self.options.producer_batch
        parcels = [
            (topic, partition, messages[start : start + size])
            for start in range(0, max(map(len, by_partition.values()), default=0), size)
            for partition, messages in by_partition.items()
        ]
        await publish(self.producer, parcels)

    async def round(self, count, processes):
        """Returns the events queued, and the seconds taken to answer them."""
        topics, arrivals = self.settings.topics, self.arrivals(count)
        if self.options.sources:
            return await self.round_of_sources(arrivals, processes)
        tps = list(self.consumer.assignment())
        wanted = sum((await self.consumer.end_offsets(tps)).values()) + count
        events = count + len(self.outcomes)
        with paused(processes):
            await self.send(topics.outcomes, self.outcomes)
            await self.send(topics.arrivals, arrivals)
        began = time.perf_counter()
        async with asyncio.timeout(120):
            while sum((await self.consumer.end_offsets(tps)).values()) < wanted:
                await asyncio.sleep(0.02)
        await idle(processes)  # the outcomes may be read last
        seconds = time.perf_counter() - began
        await self.answer(count)
        return events, seconds

    async def round_of_sources(self, arrivals, processes):
        """Segment's views, and Shopify's orders of one line for one view in fifty."""
        views = [shapes.view(each["id"], each["product"], 20) for each in arrivals]
        orders = [shapes.order(a["id"], shapes.line(a["product"], 20)) for a in arrivals[::50]]
        tps, name = list(self.consumer.assignment()), self.settings.namespace
        wanted = sum((await self.consumer.end_offsets(tps)).values()) + len(views + orders)
        with paused(processes):
            await publish(self.producer, shapes.parcels(f"{name}.clicks", 6, views))
            await publish(self.producer, shapes.parcels(f"{name}.orders", 3, orders))
        began = time.perf_counter()
        async with asyncio.timeout(120):
            while sum((await self.consumer.end_offsets(tps)).values()) < wanted:
                await asyncio.sleep(0.02)
        await idle(processes)
        return len(views + orders), time.perf_counter() - began

    async def answer(self, count):
        self.consumer.resume(*self.consumer.assignment())
        quotes = []
        while len(quotes) < count:
            for records in (await self.consumer.getmany(timeout_ms=1000)).values():
                quotes += [json.decode(record.value) for record in records]
        self.consumer.pause(*self.consumer.assignment())
        if any(quote.get("reason") == "stale" for quote in quotes):
            sys.exit("A quote was stale, so this run does not count.")
        valuations = self.rng.lognormal(np.log(18), 0.5, len(quotes))
        self.outcomes = [
            {"id": quote["id"], "product": quote["product"], "result": result}
            for quote, valuation in zip(quotes, valuations, strict=True)
            for result in ["bought" if valuation >= quote.get("price", 20) else "declined"]
            if result == "bought" or not self.options.silent
        ]


@contextmanager
def paused(processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            process.resume()


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


async def idle(processes):
    while processes:
        before = cpu_seconds(processes)
        await asyncio.sleep(0.1)
        if cpu_seconds(processes) - before < 0.035:
            return


def write_catalog(path, options):
    prices = np.linspace(10, 48, options.prices).round(2).tolist()
    settings = "".join(f"{line}\n" for line in options.set)
    products = "".join(f"[products.p{number}]\n" for number in range(options.products))
    if options.distinct:
        products = "".join(own_settings(options.products, options.prices))
    path.write_text(f"[defaults]\nprices = {prices}\n{settings}{products}")


@contextmanager
def running(name, settings, catalog, count):
    variables = psutil.Process().environ() | {
        "PRICER_NAMESPACE": settings.namespace,
        "PRICER_CATALOG": str(catalog),
        "BENCHMARK_FOLDER": str(catalog.parent),
    }
    with (catalog.parent / "log").open("w") as log:
        processes = [
            psutil.Popen(
                [sys.executable, "-m", *CONTENDERS[name]],
                env=variables,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
            for _ in range(count)
        ]
    try:
        yield processes
    except BaseException:
        print((catalog.parent / "log").read_text()[-2000:], file=sys.stderr)
        raise
    finally:
        for process in processes:
            process.kill()
            process.wait()


async def all_learned(settings, catalog, offers):
    async with asyncio.timeout(60):
        while True:
            states = (await read_status(settings, catalog)).states.values()
            if sum(each.learned for state in states for each in state.family()) == offers:
                return
            await asyncio.sleep(0.3)


async def measure(name, options, folder):
    """Microseconds of CPU for each event, and events for each second of wall time."""
    settings, catalog = Settings.from_variables(), folder / "catalog.toml"
    settings = Settings(settings.kafka, settings.redis, f"bench-{secrets.token_hex(4)}")
    write_catalog(catalog, options)
    if options.sources:
        catalog.write_text(catalog.read_text() + shapes.SOURCES.format(settings.namespace))
        for topic, count in (("clicks", 6), ("orders", 3)):
            Admin(settings.kafka).create(f"{settings.namespace}.{topic}", count)
    async with (
        kafka.admin_client(settings) as admin,
        kafka.producer(settings) as producer,
        kafka.consumer(settings, auto_offset_reset="earliest", fetch_max_wait_ms=10) as consumer,
    ):
        await ensure_topics(admin, settings.topics, PARTITIONS)
        consumer.assign(await kafka.partitions_of(consumer, [settings.topics.quotes]))
        shop = Shop(settings, producer, consumer, options)
        with running(name, settings, catalog, options.workers) as processes:
            await asyncio.sleep(2 * options.workers)
            await shop.round(200, [])  # start-up is not counted; the products are still cold
            began = cpu_seconds(processes)
            size = options.round // 20 if name == "faust" else options.round  # or it takes minutes
            rounds = [await shop.round(size, processes) for _ in range(options.rounds)]
            spent = cpu_seconds(processes) - began
            if name == "pricer" and not options.sources:
                await shop.round(0, [])
                await all_learned(settings, load_catalog(catalog), shop.sent)
        await admin.delete_topics(list(settings.topics))
    events, seconds = np.sum(rounds, axis=0)
    return 1e6 * spent / events, events / seconds


def parser():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "contenders", nargs="*", default=["pricer", "relay"], help=", ".join(CONTENDERS)
    )
    parser.add_argument("--products", type=int, default=100)
    parser.add_argument("--prices", type=int, default=20)
    parser.add_argument("--distinct", action="store_true", help="each has its own cost and prices")
    parser.add_argument("--skew", type=float, default=0, help="Zipf exponent of the traffic")
    parser.add_argument("--round", type=int, default=100_000, help="arrivals in a round")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--id-length", type=int, default=16)
    parser.add_argument("--producer-batch", type=int, default=2000)
    parser.add_argument("--segments", type=lambda text: text.split(","), help="to send in turn")
    parser.add_argument("--buyers", action="store_true", help="send buyer ids")
    parser.add_argument("--silent", action="store_true", help="report purchases only")
    parser.add_argument("--sources", action="store_true", help="events come in a shop's shapes")
    parser.add_argument("--set", action="append", default=[], help="a line for [defaults]")
    return parser


def run(name, options):
    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(measure(name, options, Path(folder)))


if __name__ == "__main__":
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    options = parser().parse_args()
    for name in options.contenders:
        cpu, rate = run(name, options)
        print(f"{name:8} {cpu:7.2f} µs of CPU an event {rate:10,.0f} events a second", flush=True)
