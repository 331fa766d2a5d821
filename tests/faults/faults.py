"""Each fault returns as its cause ends."""

import asyncio
import json
import random
import signal
import subprocess
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

from redis import Redis as RedisClient

from pricer.catalog.file import load_catalog
from pricer.storage.registry import Registry
from pricer.storage.store import open_store
from pricer.stream.app import SESSION_SECONDS
from pricer.times import wall_clock
from scripts.servers import Redis
from tests.admin import send_with_a_bad_header
from tests.faults import crashing_worker
from tests.faults.deployment import until


class Faults:
    def __init__(self, deployment, seed):
        self.live, self.random = deployment, random.Random(seed)
        self.workers, self.brokers = deployment.workers, deployment.cluster.brokers
        self.topics = deployment.settings.topics
        self.frozen_gaps = []

    def crashes(self):
        """With how often each comes in one round of a long run."""
        kills = {f"kill -9 {step}": (partial(self.kill, step), 1) for step in crashing_worker.STEPS}
        return kills | {
            "pause past the session": (self.pause, 2),
            "SIGTERM and restart": (self.terminate, 3),
            "worker leaves and joins": (partial(self.terminate, away=2), 2),
            "Redis killed": (lambda: self.restart(self.live.redis), 4),
            "commit reply lost": (self.lose_reply, 8),
            "Redis out of memory": (self.out_of_memory, 4),
            "broker killed": (lambda: self.restart(self.random.choice(self.brokers)), 1),
        }

    def outages(self):
        return {
            "Kafka down past the patience": (self.kafka_down, 1),
            "broker frozen": (self.freeze, 2),
            "write ACL denied": (self.deny_writes, 2),
            "group ACL denied": (self.deny_group, 1),
            "outcomes topic made again": (self.make_topic_again, 1),
            "header name not UTF-8": (self.bad_header, 2),
            "clock two days ahead": (self.jump_clock, 2),
            "catalog that cannot be loaded": (self.bad_catalog, 1),
            "Redis failover": (self.fail_over, 2),
            "Redis loses its last commits": (self.lose_commits, 3),
            "flood of unknown ids": (self.flood, 1),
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

    async def terminate(self, away=0):
        worker = self.random.choice(self.workers)
        self.live.surprise_exits += await asyncio.to_thread(worker.terminate) != 0
        await asyncio.sleep(away)
        worker.launch()

    async def restart(self, server):
        server.kill()
        await asyncio.sleep(self.random.uniform(0, 0.5))
        await asyncio.to_thread(server.start)

    async def lose_reply(self):
        self.live.proxy.armed = True
        await until(lambda: not self.live.proxy.armed)

    async def out_of_memory(self):
        with RedisClient(port=self.live.redis.port) as client:
            client.config_set("maxmemory", 1)
            await asyncio.sleep(0.7)
            client.config_set("maxmemory", 0)

    async def kafka_down(self):
        """Nobody stays healthy, SIGTERM still works, and the other workers exit by themselves."""
        self.live.exits_are_due, began = True, time.monotonic()
        for broker in self.brokers:
            broker.process.terminate()
            with suppress(subprocess.TimeoutExpired):  # the last has no quorum to say goodbye to
                await asyncio.to_thread(broker.process.wait, 3)
            broker.kill()
        await until(lambda: not any(process.ready() for process in self.live.processes))
        waiting = [worker.process for worker in self.workers]
        waiting[0].terminate()

        def over():
            self.live.supervise()
            exited = all(process.poll() is not None for process in waiting)
            return exited and time.monotonic() > began + self.live.patience + 10

        await until(over)
        await asyncio.to_thread(self.live.cluster.start)

    async def freeze(self):
        """The shop must be served while it lasts, and a worker must be able to start."""
        broker, shop = self.random.choice(self.brokers), self.live.shop
        await until(self._in_sync)
        shop.longest_silence = 0
        broker.process.send_signal(signal.SIGSTOP)
        gap, _ = await asyncio.gather(self.live.flowing(), asyncio.sleep(12))
        await self.live.flowing()
        self.frozen_gaps.append(max(gap, shop.longest_silence))
        await self.terminate()
        await until(self.live.all_healthy)
        broker.process.send_signal(signal.SIGCONT)
        await until(self._in_sync)

    def _in_sync(self):
        """Two brokers out at once would be another fault."""
        partitions = [p for t in self.live.admin.topics().values() for p in t.partitions.values()]
        return all(len(each.isrs) == len(each.replicas) for each in partitions)

    async def deny_writes(self):
        topic = self.random.choice([self.topics.arrivals, self.topics.inbox, self.topics.prices])
        async with (
            self._denying("WRITE", "TOPIC", self.topics.outcomes),
            self._denying("WRITE", "TOPIC", self.topics.quotes),
            self._denying("WRITE", "TOPIC", topic),
        ):
            await until(lambda: not any(process.ready() for process in self.live.processes))

    async def deny_group(self):
        self.live.exits_are_due = True
        async with self._denying("READ", "GROUP", self.live.settings.namespace):
            await until(lambda: all(w.process.poll() is not None for w in self.workers))
            self.live.supervise()
            await asyncio.sleep(3)

    @asynccontextmanager
    async def _denying(self, *rule):
        denial = self.live.admin.denying(*rule)
        await asyncio.to_thread(denial.__enter__)
        yield
        await asyncio.to_thread(denial.__exit__, None, None, None)

    async def make_topic_again(self):
        """Under running workers, which have read all of the old one."""
        live = self.live
        live.exits_are_due = True
        async with live.shop.answering, live.web.asking:
            await live.web.unreported.join()
            await live.shop.producer.flush()
            await live.read_up_to(wall_clock() + 2000)
            await live.count("outcomes")
            await asyncio.to_thread(live.admin.make_again, self.topics.outcomes)
        await until(lambda: all(worker.process.poll() is not None for worker in self.workers))

    async def bad_header(self):
        arrivals = [{"id": str(next(self.live.shop.ids)), "product": "p0"} for _ in range(20)]
        codec = self.random.randrange(5)
        await send_with_a_bad_header(self.live.settings, self.topics.arrivals, arrivals, codec)

    async def jump_clock(self):
        process = self.random.choice(self.workers).process
        process.send_signal(signal.SIGUSR1)
        await asyncio.sleep(4)
        process.send_signal(signal.SIGUSR1)

    async def bad_catalog(self):
        """Buyers are served meanwhile, even by a worker that restarts."""
        good = load_catalog(self.live.catalog)
        defaults = good.document["defaults"] | {"policy": "not_installed:Policy"}
        async with open_store(self.live.settings) as store:
            bad = replace(good, document=good.document | {"defaults": defaults})
            await Registry(store).install(bad, "")
            await self.terminate()
            await until(self.live.all_healthy)
            await self.live.flowing()
            await Registry(store).install(good, "")

    async def fail_over(self):
        """The old primary stays up as a replica, and holds on to its connections."""
        async with self._replica() as (primary, replica):
            primary.execute_command("FAILOVER")
            await until(lambda: replica.info()["role"] == "master")

    @asynccontextmanager
    async def _replica(self):
        """Afterwards, the endpoint leads to it."""
        live = self.live
        old, new = live.redis, await asyncio.to_thread(live.stack.enter_context, Redis())
        with RedisClient(port=old.port) as primary, RedisClient(port=new.port) as replica:
            primary.config_set("repl-diskless-sync-delay", 0)
            replica.replicaof("127.0.0.1", old.port)

            def has_a_copy():
                info = replica.info()
                saving = info["aof_rewrite_in_progress"] or info["aof_rewrite_scheduled"]
                online = primary.info().get("slave0", {}).get("state") == "online"
                return online and info["master_link_status"] == "up" and not saving

            await until(has_a_copy)
            yield primary, replica
        live.redis, live.proxy.redis_port = new, new.port
        live.retired = old

    async def lose_commits(self):
        """A replica that stopped following a few seconds ago takes the primary's place."""
        async with self._replica() as (_, replica):
            replica.replicaof("NO", "ONE")
            await asyncio.sleep(self.random.uniform(0.2, 4))
        self.live.retired.kill()

    async def flood(self):
        shop = self.live.shop
        for _ in range(12_000):
            ghost = {"id": f"ghost {next(shop.ids)}", "product": "p1", "result": "declined"}
            await shop.send_raw(self.topics.outcomes, json.dumps(ghost).encode(), b"p1")
