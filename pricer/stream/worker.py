"""A worker: owns the partitions that Kafka assigns it, and prices what arrives on them."""

import asyncio
import logging
import time
from functools import partial
from typing import Any

from pricer.stream.app import HEARTBEAT_SECONDS, App
from pricer.stream.partition import Context, Partition
from pricer.stream.probe import take_probe
from pricer.stream.registry import Registry
from pricer.stream.services import ride_out
from pricer.stream.store import Fenced
from pricer.stream.transport import Fetch, Span

PROBE_SECONDS = 1.0
_CATALOG_SECONDS = 0.5
UNHEALTHY_SECONDS = 10.0

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, context: Context, registry: Registry) -> None:
        self.metrics, services = context.metrics, context.services
        self._context, self._registry, self._catalog_checked_at = context, registry, 0.0
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.app = App(services.settings, self._handle)
        self.app.on_partitions_assigned.connect(self._on_assigned)  # type: ignore[arg-type]
        self.busy = asyncio.Lock()  # Faust does not wait for the batch in flight
        self._services = services
        self._partitions: dict[int, Partition] = {}
        self._assigned: set[int] | None = None
        self._claim_after: dict[int, float] = {}
        self._probed_at = self._handled_at = time.monotonic()

    def silence(self) -> float:
        """Seconds since the worker last proved that it can do its whole job."""
        if self._assigned == set() and not self.app.rebalancing:
            self._handled_at = time.monotonic()  # a spare worker has nothing to handle
        return time.monotonic() - min(self._probed_at, self._handled_at)

    def trouble(self) -> str | None:
        if self._assigned is None or self._assigned - self._partitions.keys():
            return "taking over partitions"
        if (silence := self.silence()) > UNHEALTHY_SECONDS:
            return f"no progress for {silence:.0f} s"
        return None

    async def keep_time(self) -> None:
        while True:
            owned = list(self._partitions.values())
            numbers = [partition.number for partition in owned]
            probe = await ride_out(
                "read the topics' ends", partial(take_probe, self._services, numbers)
            )
            for partition in owned:
                partition.probes.append(probe)
                for tp, offset in partition.positions().items():
                    self.metrics.lag[tp] = max(probe.ends[tp] - offset, 0)
            self._probed_at = time.monotonic()
            await asyncio.sleep(PROBE_SECONDS)

    async def keep_kinships(self) -> None:
        await self._context.kin.keep_fresh(self._partitions.keys)

    async def keep_score(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self.metrics.scoreboard.count_all()
            await self.metrics.scoreboard.refresh(0.09)

    async def keep_group_informed(self) -> None:
        while True:
            await asyncio.sleep(2)
            await self.tell_group()

    async def tell_group(self) -> None:
        owned = self._partitions.values()
        if offsets := {tp: at for partition in owned for tp, at in partition.positions().items()}:
            await self._consumer.tell_group(offsets)

    async def leave_group(self) -> None:
        await self._consumer.leave_group()

    @property
    def _consumer(self) -> Any:
        return self.app.consumer

    async def _on_assigned(self, app: App, assigned: set[Any], **_: Any) -> None:
        self._assigned = {tp.partition for tp in assigned}
        log.info("Assigned partitions %s", sorted(self._assigned))
        if not self.busy.locked():
            self._release_unassigned()

    def _release_unassigned(self) -> None:
        """Those that stay keep their state. If another worker had one meanwhile, we are fenced."""
        for number in self._partitions.keys() - (self._assigned or set()):
            self._release(number)

    def _release(self, number: int) -> None:
        del self._partitions[number]
        self.metrics.scoreboard.close(number)

    async def _handle(self, fetch: Fetch) -> None:
        try:
            async with self.busy:
                await self._follow_catalog()
                if fetch.rebalance == self.app.rebalancing_count:
                    await asyncio.gather(*map(self._serve, fetch.spans, fetch.spans.values()))
                    self._handled_at = time.monotonic()
                self._release_unassigned()
        except Exception as error:
            # Memory may now be ahead of Redis, so nothing more can be committed.
            self.failure.set_exception(error)
            await asyncio.Future()

    async def _follow_catalog(self) -> None:
        """Before a batch, so that even a worker that was paused never prices by an old one."""
        if time.monotonic() < self._catalog_checked_at + _CATALOG_SECONDS:
            return
        if catalog := await ride_out("read the catalog", self._registry.newer):
            log.info("Taking up an edited catalog of %d products", len(catalog.products))
            self._context.use(catalog)
            for partition in self._partitions.values():
                partition.engine.use(catalog)
        self._catalog_checked_at = time.monotonic()

    async def _serve(self, number: int, spans: dict[str, Span]) -> None:
        partition = self._partitions.get(number)
        if partition is None:
            if time.monotonic() < self._claim_after.get(number, 0):
                return
            take_over = partial(Partition.take_over, number, self._context)
            partition = await ride_out(f"take over partition {number}", take_over)
            self._partitions[number] = partition
        if moves := await partition.out_of_step(spans):
            await self._consumer.move(moves)
        try:
            await partition.process(spans)
        except Fenced:
            # If the partition is no longer ours, a heartbeat says so before we claim it again.
            log.warning("Partition %d was claimed by another worker, or Redis lost it", number)
            self._release(number)
            self._claim_after[number] = time.monotonic() + 3 * HEARTBEAT_SECONDS
