"""A worker: owns the partitions that Kafka assigns it, and prices what arrives on them."""

import asyncio
import gc
import logging
import time
from collections.abc import Awaitable
from functools import partial
from typing import Any

from aiokafka import TopicPartition

from pricer.partitions import partition_of
from pricer.storage.bulk import paced
from pricer.storage.registry import Registry
from pricer.storage.store import Fenced
from pricer.stream.advice import keep_advising
from pricer.stream.app import HEARTBEAT_SECONDS, App
from pricer.stream.assortment import Assortment, refresh_priors
from pricer.stream.earners import keep_naming
from pricer.stream.partition import Context, Partition
from pricer.stream.probe import Probe, take_probe
from pricer.stream.sources.forward import Sources
from pricer.stream.transport import Fetch, Span

PROBE_SECONDS = 1.0
_TOPICS_SECONDS = 3.0
_CATALOG_SECONDS = 0.5
_SLICE_SECONDS = 0.01
_LOADING_SECONDS = 0.03  # a batch waits this long for an edited catalog, then goes on without
_YOUNG_OBJECTS = 20_000
UNHEALTHY_SECONDS = 10.0

_PROBING = "the topics' ends cannot be read"
_CHECKING = "Kafka does not describe the topics"
_HANDLING = "no batch has been finished"

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, context: Context, registry: Registry) -> None:
        self.metrics, services = context.metrics, context.services
        self._context, self._registry, self._catalog_checked_at = context, registry, 0.0
        self.metrics.catalog_refused = bool(registry.refusal)
        self._partitions: dict[int, Partition] = {}
        self._sources = Sources(context, self._partitions)
        self.app = App(services.settings, self._handle, self._sources.forward)
        self.app.on_partitions_assigned.connect(self._on_assigned)  # type: ignore[arg-type]
        self.busy = asyncio.Lock()  # Faust does not wait for the batch in flight
        self._services, self._retry = services, services.outages.retry
        self._assigned: set[int] | None = None
        self._loading: asyncio.Task[Assortment | None] | None = None
        self._claim_after: dict[int, float] = {}
        self._done_at = dict.fromkeys((_PROBING, _CHECKING, _HANDLING), time.monotonic())
        # Each input's offset, and when it last moved or had nothing to read.
        self._read_at: dict[TopicPartition, tuple[int, float]] = {}

    def silence(self) -> tuple[float, str]:
        """Seconds since the worker last proved that it can do its whole job, and what it lacks."""
        if self._assigned == set() and not self.app.rebalancing:
            self._done_at[_HANDLING] = time.monotonic()  # a spare worker has nothing to handle
        since, lack = min((at, lack) for lack, at in self._done_at.items())
        for tp, (_, at) in self._read_at.items():
            if at < since - 2 * PROBE_SECONDS:
                since, lack = at, f"{tp.topic} partition {tp.partition} has records that never come"
        return time.monotonic() - since, self._services.outages.cause() or lack

    def trouble(self) -> str | None:
        silence, cause = self.silence()
        if silence > UNHEALTHY_SECONDS:
            return f"no progress for {silence:.0f} s: {cause}"
        if self._assigned is None or self._assigned - self._partitions.keys():
            return "taking over partitions"
        return self._services.outages.cause()

    def chores(self) -> list[Awaitable[None]]:
        return [
            self.keep_time(),
            self.keep_topics_checked(),
            self.keep_priors_fresh(),
            keep_advising(self._context, self._partitions),
            self._sources.keep_reading(self.app.sources.put),  # type: ignore[arg-type]
            self.keep_announcing(),
            self.keep_score(),
            keep_naming(self._services, self.metrics.scoreboard),
            self.keep_collecting(),
            self.keep_group_informed(),
        ]

    async def keep_time(self) -> None:
        while True:
            await self._retry("read the topics' ends", self._probe)
            self._done_at[_PROBING] = time.monotonic()
            await asyncio.sleep(PROBE_SECONDS)

    async def _probe(self) -> None:
        owned = list(self._partitions.values())
        probe = await take_probe(self._services, [partition.number for partition in owned])
        for partition in owned:
            partition.probes.append(probe)
        await self._note_reading(owned, probe)

    async def _note_reading(self, owned: list[Partition], probe: Probe) -> None:
        """One broker can fail us while the others keep the batches coming."""
        before, now, read_at, still = self._read_at, time.monotonic(), {}, []
        for partition in owned:
            for tp, offset in partition.positions().items():
                self.metrics.lag[tp] = max(probe.ends[tp] - offset, 0)
                read_at[tp] = offset, now
                waits = tp.topic == self._services.topics.outcomes and partition.holds_outcomes
                if self.metrics.lag[tp] and tp in before and before[tp][0] == offset and not waits:
                    still.append(tp)
        # Records behind a producer's open transaction are not ours to read yet.
        for tp, (_, end) in (await self._services.ranges(still) if still else {}).items():
            if read_at[tp][0] < end:
                read_at[tp] = before[tp]
        self._read_at = read_at

    async def keep_topics_checked(self) -> None:
        while True:
            read = [(p.bookmarks, dict(p.bookmarks.last_read)) for p in self._partitions.values()]
            await self._retry("find the topics", self._services.topic_ids)
            for bookmarks, before_the_check in read:
                bookmarks.confirmed = before_the_check
            self._done_at[_CHECKING] = time.monotonic()
            await asyncio.sleep(_TOPICS_SECONDS)

    async def keep_priors_fresh(self) -> None:
        context = self._context
        while True:
            await asyncio.sleep(1)
            await refresh_priors(
                self._services, context.assortment, context.priors, self._partitions
            )

    async def keep_announcing(self) -> None:
        """In slices between batches, since each product may need a plan."""
        while True:
            due = [number for number, each in self._partitions.items() if each.engine.unannounced]
            for number in due:
                async with self.busy:
                    if number in self._partitions and not self.app.rebalancing:
                        await self._serve(number, {}, _SLICE_SECONDS)
                await asyncio.sleep(_SLICE_SECONDS)
            await asyncio.sleep(0 if due else 0.1)

    async def keep_score(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self.metrics.scoreboard.count_all()
            await self.metrics.scoreboard.refresh(0.09)

    async def keep_collecting(self) -> None:
        """Between batches, so that a large catalog's objects never add up to one long pause."""
        while True:
            await asyncio.sleep(0.1)
            if gc.get_count()[0] > _YOUNG_OBJECTS:
                async with self.busy:
                    if gc.get_count()[0] > _YOUNG_OBJECTS:  # and not just that batch's own
                        gc.collect(1)

    async def keep_group_informed(self) -> None:
        while True:
            await asyncio.sleep(2)
            await self.tell_group()

    async def tell_group(self) -> None:
        offsets = {
            tp: (at, partition.bookmarks.ids.get(tp.topic, ""))
            for partition in self._partitions.values()
            for tp, at in partition.positions().items()
        }
        if offsets:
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
                    self._done_at[_HANDLING] = time.monotonic()
                self._release_unassigned()
        except Exception as error:
            # Memory may now be ahead of Redis, so nothing more can be committed.
            self.app.fail(error)
            await asyncio.Future()

    async def _follow_catalog(self) -> None:
        """Before a batch, so that a worker that was paused soon stops pricing by an old one."""
        if not self._loading and time.monotonic() > self._catalog_checked_at + _CATALOG_SECONDS:
            if await self._retry("read the catalog", self._registry.keep_up):
                self._loading = asyncio.create_task(self._load_catalog())
                await asyncio.wait([self._loading], timeout=_LOADING_SECONDS)
            self._catalog_checked_at = time.monotonic()
        if self._loading and self._loading.done():
            assortment, self._loading = self._loading.result(), None
            if assortment:
                log.info(
                    "Taking up an edited catalog of %d products", len(assortment.catalog.products)
                )
                self._context.assortment = assortment
                self.metrics.scoreboard.use(assortment.catalog)
        # Dropping a large catalog's rules takes a while, so some partitions wait for a later batch.
        assortment, deadline = self._context.assortment, time.thread_time() + _SLICE_SECONDS
        for number, partition in self._partitions.items():
            if partition.engine.catalog is not assortment.catalog and time.thread_time() < deadline:
                partition.engine.use(assortment.catalog, assortment.by_partition[number])

    async def _load_catalog(self) -> Assortment | None:
        take_up = partial(self._registry.take_up, keeping=self._context.assortment.catalog)
        catalog = await self._retry("read the catalog", take_up)
        self.metrics.catalog_refused = bool(self._registry.refusal)
        if self._registry.refusal:
            return None

        def sort_out(partitions: int) -> Assortment:
            for name in paced(catalog.products):  # most of the work, and it is cached
                partition_of(name, partitions)
            return Assortment(catalog, partitions)

        return await asyncio.to_thread(sort_out, self._services.partitions)

    async def _serve(self, number: int, spans: dict[str, Span], spare_seconds: float = 0) -> None:
        partition = self._partitions.get(number)
        if partition is None:
            if time.monotonic() < self._claim_after.get(number, 0):
                return
            take_over = partial(Partition.take_over, number, self._context)
            partition = await self._retry("take over a partition", take_over)
            self._partitions[number] = partition
        if moves := await partition.out_of_step(spans):
            await self._consumer.move(moves)
        try:
            await partition.process(spans, spare_seconds)
        except Fenced:
            # If the partition is no longer ours, a heartbeat says so before we claim it again.
            log.warning("Partition %d was claimed by another worker, or Redis lost it", number)
            self._release(number)
            self._claim_after[number] = time.monotonic() + 3 * HEARTBEAT_SECONDS
