"""The processes under test, their supervisor, and the shops that load them."""

import asyncio
import sys
import time
from contextlib import suppress

from pricer.errors import ServiceError
from pricer.outages import OUTAGES
from pricer.settings import Settings
from pricer.stream import kafka
from pricer.stream.status import read_status
from pricer.times import wall_clock
from scripts.servers import Redis
from scripts.workers import Worker
from tests.admin import Admin
from tests.faults import crashing_worker
from tests.faults.proxy import LossyProxy
from tests.faults.recount import Recount


async def until(check, seconds=120):
    async with asyncio.timeout(seconds):
        while not await asyncio.to_thread(check):
            await asyncio.sleep(0.1)


class Deployment:
    def __init__(self, stack, cluster, catalog, patience):
        self.stack, self.cluster, self.catalog, self.patience = stack, cluster, catalog, patience
        self.admin, self.recount = Admin(cluster.address), Recount()
        self.redis = stack.enter_context(Redis())
        self.proxy = LossyProxy(self.redis.port)
        variables = {
            "PRICER_KAFKA": cluster.address,
            "PRICER_REDIS": f"redis://127.0.0.1:{self.proxy.port}",
            "PRICER_PARTITIONS": "6",
            "PRICER_PATIENCE": str(patience),
        }
        launcher = sys.executable, crashing_worker.__file__
        self.workers = [Worker(catalog, variables, launcher=launcher) for _ in range(3)]
        self.gateway = Worker(catalog, variables, role="gateway")
        self.processes = [*self.workers, self.gateway]
        self.exits_are_due, self.surprise_exits = False, 0
        self.shop = self.web = self.retired = None

    @property
    def settings(self):
        return Settings(self.cluster.address, self.redis.url)

    async def start(self):
        self.stack.callback((await self.proxy.start()).close)
        for process in self.processes:
            self.stack.push(process).launch()
        await until(self.all_healthy)

    def supervise(self):
        ended = [process for process in self.processes if process.process.poll() is not None]
        for process in ended:
            if not self.exits_are_due or process is self.gateway:
                self.surprise_exits += 1
                print(process.log()[-1500:], file=sys.stderr)
            process.launch()

    def tidy(self):
        """Once a fault is over."""
        if self.retired:
            self.retired.kill()
        self.exits_are_due, self.retired = False, None

    def all_healthy(self):
        self.supervise()
        return all(process.ready() for process in self.processes)

    async def flowing(self):
        """Seconds until every product is quoted, outcomes are taken, and all is read again."""
        began, first, now = time.monotonic(), next(self.shop.ids), wall_clock()

        def check():
            self.supervise()
            quoted = min(self.shop.newest_quoted.values()) > first
            return quoted and min(self.web.asked_at, self.web.reported_at) > began

        await until(check)
        await self.read_up_to(now)
        return time.monotonic() - began

    async def read_up_to(self, moment):
        """The status, once the workers have read everything sent before then."""
        async with asyncio.timeout(90):
            while True:
                self.supervise()
                with suppress(ServiceError, *OUTAGES):
                    if (status := await read_status(self.settings, None)).watermark > moment:
                        return status
                await asyncio.sleep(0.2)

    async def count(self, *roles):
        async with kafka.reader(self.settings) as reader:
            for role in roles:
                async for record in kafka.read_topic(reader, getattr(self.settings.topics, role)):
                    self.recount.read(role, record)
