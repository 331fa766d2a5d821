import asyncio
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from redis.asyncio import Redis as RedisClient

from pricer.catalog_file import load_catalog
from pricer.stream import kafka
from pricer.stream.app import SESSION_SECONDS
from pricer.stream.settings import Settings
from pricer.stream.status import read_status
from pricer.stream.topics import ensure_topics
from pricer.times import wall_clock
from scripts.servers import Kafka, Redis
from scripts.workers import Worker
from tests.faults import crashing_worker
from tests.faults.proxy import LossyProxy
from tests.faults.recount import Recount
from tests.faults.shop import CATALOG, UntidyShop


class Cluster:
    """Each fault returns once it has struck and the workers are ready for the next."""

    def __init__(self, broker, redis, proxy, workers, seed):
        self.broker, self.redis, self.proxy, self.workers = broker, redis, proxy, workers
        self.random = random.Random(seed)
        self.surprise_exits = 0

    def faults(self):
        """With how often each comes in one round of a long run."""
        kills = {f"kill -9 {step}": (partial(self.kill, step), 1) for step in crashing_worker.STEPS}
        return kills | {
            "pause past the session": (self.pause, 2),
            "SIGTERM and restart": (self.terminate, 3),
            "worker leaves and joins": (self.leave_and_join, 2),
            "Redis killed": (partial(self.restart, self.redis), 4),
            "commit reply lost": (self.lose_reply, 8),
            "Redis out of memory": (self.out_of_memory, 4),
            "broker killed": (partial(self.restart, self.broker), 1),
        }

    async def rig(self, step, signal_name):
        worker = self.random.choice(self.workers)
        order, draft = worker.folder / "fault", worker.folder / "draft"
        draft.write_text(f"{step} {signal_name}")
        draft.rename(order)
        await until(lambda: not order.exists())
        return worker

    async def kill(self, step):
        worker = await self.rig(step, "SIGKILL")
        await asyncio.to_thread(worker.process.wait)
        worker.launch()

    async def pause(self):
        worker = await self.rig("before-commit", "SIGSTOP")
        await asyncio.sleep(SESSION_SECONDS + 3)
        worker.process.send_signal(signal.SIGCONT)
        await asyncio.sleep(1)

    async def terminate(self, away=0):
        worker = self.random.choice(self.workers)
        self.surprise_exits += await asyncio.to_thread(worker.terminate) != 0
        await asyncio.sleep(away)
        worker.launch()

    async def leave_and_join(self):
        await self.terminate(away=2)

    async def restart(self, server):
        server.kill()
        await asyncio.sleep(self.random.uniform(0, 0.5))
        await asyncio.to_thread(server.start)
        await asyncio.sleep(1)

    async def lose_reply(self):
        self.proxy.armed = True
        await until(lambda: not self.proxy.armed)

    async def out_of_memory(self):
        async with RedisClient.from_url(self.redis.url) as client:
            await client.config_set("maxmemory", 1)
            await asyncio.sleep(0.7)
            await client.config_set("maxmemory", 0)

    async def recovered(self):
        def supervise():
            for worker in self.workers:
                if worker.process.poll() is not None:
                    self.surprise_exits += 1
                    print(worker.log()[-1500:], file=sys.stderr)
                    worker.launch()
            return all(worker.ready() for worker in self.workers)

        await until(supervise)


async def until(check, seconds=90):
    async with asyncio.timeout(seconds):
        while not await asyncio.to_thread(check):
            await asyncio.sleep(0.1)


async def _run(broker, redis, folder, stack, count, events, rate, seed, only):
    settings, proxy = Settings(broker.address, redis.url), LossyProxy(redis.port)
    (catalog := folder / "catalog.toml").write_text(CATALOG)
    async with kafka.admin_client(settings) as admin:
        await ensure_topics(admin, settings.topics, 6)
    variables = {"PRICER_KAFKA": broker.address, "PRICER_REDIS": f"redis://127.0.0.1:{proxy.port}"}
    launcher = sys.executable, crashing_worker.__file__
    workers = [Worker(catalog, variables, launcher=launcher) for _ in range(3)]
    stack.callback((await proxy.start()).close)
    for worker in workers:
        stack.push(worker).launch()
    cluster = Cluster(broker, redis, proxy, workers, seed)
    await cluster.recovered()

    faults = {name: fault for name, fault in cluster.faults().items() if only in name}
    schedule = cluster.random.sample(list(faults), len(faults))
    while len(schedule) < count:
        round_ = [name for name, (_, times) in faults.items() for _ in range(times)]
        schedule += cluster.random.sample(round_, len(round_))
    schedule, finished = schedule[:count], False
    async with (
        kafka.producer(settings, linger_ms=10, request_timeout_ms=120_000) as producer,
        kafka.consumer(settings, auto_offset_reset="earliest") as consumer,
    ):
        consumer.assign(await kafka.partitions_of(consumer, [settings.topics.quotes]))
        shop = UntidyShop(settings.topics, producer, consumer, seed)

        def done():
            return finished and shop.sent >= events

        load = asyncio.gather(shop.arrive(rate, done), shop.answer(done))
        for number, name in enumerate(schedule, 1):
            print(f"{number}/{count} {name} ({shop.sent:,} events)", file=sys.stderr, flush=True)
            await asyncio.sleep(cluster.random.uniform(0.1, 0.5))
            await faults[name][0]()
            await cluster.recovered()
        finished = True
        await load
        await producer.flush()

    status, recount = await _drained(settings, load_catalog(catalog)), Recount()
    async with kafka.reader(settings) as reader:
        for role in ("arrivals", "outcomes", "inbox", "quotes", "dead_letters"):
            async for record in kafka.read_topic(reader, getattr(settings.topics, role)):
                recount.read(role, record)
    return {
        "faults": Counter(schedule),
        "events": shop.sent,
        "offers": sum(n for (_, _, measure), n in recount.books().items() if measure == "offers"),
        "workers that exited by themselves": cluster.surprise_exits,
        "mismatches": recount.faults(status),
    }


async def _drained(settings, catalog):
    """Once the workers have read past the last event's window."""
    await asyncio.sleep(2)
    settled_at, deadline = wall_clock() + 5000, time.monotonic() + 90
    while (status := await read_status(settings, catalog)).watermark < settled_at:
        assert time.monotonic() < deadline, "the workers never caught up"
        await asyncio.sleep(0.5)
    return status


def run(faults, events=0, rate=400, seed=0, only=""):
    """The first faults are one of each kind."""
    with ExitStack() as stack:
        broker, redis = stack.enter_context(Kafka()), stack.enter_context(Redis())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        async def whole():
            with ExitStack() as inner:
                return await _run(broker, redis, folder, inner, faults, events, rate, seed, only)

        return asyncio.run(whole())
