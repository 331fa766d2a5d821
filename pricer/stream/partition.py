"""One owned partition: its engine, its offsets and its commit."""

import logging
import time
from collections import deque
from copy import copy
from functools import partial
from typing import Any

from aiokafka import TopicPartition

from pricer.engine.priors import CategoryPriors
from pricer.engine.step import Batch, Engine
from pricer.monitoring.metrics import Metrics
from pricer.storage.outbox import Outbox
from pricer.storage.store import Claim
from pricer.storage.stored import Offsets
from pricer.stream import recovery
from pricer.stream.assortment import Assortment
from pricer.stream.clock import JUMP
from pricer.stream.intake import Intake
from pricer.stream.probe import Probe, take_probe
from pricer.stream.services import Services
from pricer.stream.transport import Span
from pricer.times import rfc3339, wall_clock

_ANNOUNCE_EVERY = 500  # milliseconds; a busy product's next price changes with every quote
_FIRST_READ = 3_600_000  # milliseconds
_PRODUCERS_TIME = 0  # Kafka's CreateTime

log = logging.getLogger(__name__)


class Context:
    """What all of a worker's partitions share."""

    def __init__(self, services: Services, assortment: Assortment, accept_loss: bool) -> None:
        self.services, self.assortment, self.priors = services, assortment, CategoryPriors()
        self.metrics = Metrics(assortment.catalog, services.partitions)
        # Partitions whose next takeover goes on whatever has been lost.
        self.forgiven = set(range(services.partitions)) if accept_loss else set()


class Partition:
    def __init__(
        self, number: int, context: Context, claim: Claim, engine: Engine, offsets: Offsets
    ) -> None:
        self.number, self.engine, self.bookmarks = number, engine, claim.bookmarks
        self.probes: deque[Probe] = deque()
        self.holds_outcomes = False  # until their arrivals have been read
        self._context, self._claim = context, claim
        self._services, self._topics = context.services, context.services.topics
        self._retry = context.services.outages.retry
        self._published = offsets.pop(self._topics.quotes)  # later quotes lie beyond this offset
        self._offsets, self._announce_at = offsets, 0
        self._stored_at, self._taken_at = engine.progress.clock, wall_clock()

    @classmethod
    async def take_over(cls, number: int, context: Context) -> "Partition":
        services, catalog = context.services, context.assortment.catalog
        await services.store.ensure_layout(services.partitions, catalog.currency, upgrade=True)
        claim, engine, offsets = await recovery.take_over(
            services, catalog, number, number in context.forgiven, context.priors
        )
        probe = await take_probe(services, [number])  # it tells the backlog from what comes next
        context.forgiven.discard(number)
        engine.use(catalog, context.assortment.by_partition[number])
        context.metrics.scoreboard.open(number, engine.products.joins)
        partition = cls(number, context, claim, engine, offsets)
        partition.probes.append(probe)
        return partition

    def unseen_since(self) -> int:
        """Where to start in a source that has never been read: imported state may be days old."""
        now = wall_clock()
        is_fresh = self._stored_at and now < self._taken_at + _FIRST_READ
        return min(self._stored_at if is_fresh else now, now - _FIRST_READ)

    def positions(self) -> dict[TopicPartition, int]:
        return {TopicPartition(topic, self.number): at for topic, at in self._offsets.items()}

    async def out_of_step(self, spans: dict[str, Span]) -> dict[TopicPartition, int]:
        """Where the consumer must move to. Faust drops fetches during a rebalance."""
        moves = {}
        for topic, span in spans.items():
            at = self._offsets[topic]
            if (span.records[0].offset if span.records else span.end) > at or span.end < span.start:
                # Transaction markers leave such a hole, but so does lost input.
                here = {TopicPartition(topic, self.number): at}
                await self._retry(
                    "check offsets", partial(recovery.check_in_log, self._services, here)
                )
            if not span.start <= at <= span.end:
                moves[TopicPartition(topic, self.number)] = at
        return moves

    async def process(self, spans: dict[str, Span], spare_seconds: float = 0) -> None:
        """Each event changes state exactly once. An output may repeat, but it never differs.

        Spare time goes on announcing the prices of products with no traffic.
        """
        now = await self._now()
        intake, offsets = self._read(spans, now)
        probe = self._last_probe_reached(offsets)
        if probe is None and offsets == self._offsets and not spare_seconds:
            return

        # 1. Re-route first. A crash before the commit sends these twice, and ids catch that.
        if intake.misplaced:
            parcels = [(self._topics.inbox, *sent) for sent in intake.misplaced.items()]
            await self._retry("re-route events", lambda: self._services.send(parcels))

        # 2. Price.
        batch = Batch(now, intake.arrivals, intake.outcomes, unreadable=intake.unreadable)
        batch.commands = intake.commands
        batch.rerouted = sum(map(len, intake.misplaced.values()))
        if probe:
            batch.watermark, batch.shop_watermark = probe.time, probe.shop_watermark
        batch.announces = bool(probe or intake.commands) or batch.now >= self._announce_at
        if batch.announces:
            self._announce_at = batch.now + _ANNOUNCE_EVERY
        inputs_before = copy(self.engine.progress.inputs)
        self._context.metrics.scoreboard.sheets[self.number].committed = False
        outputs, deadline = self.engine.step(batch), time.perf_counter() + spare_seconds
        while self.engine.unannounced and time.perf_counter() < deadline:
            outputs.prices += self.engine.announce_next()
        changes = self.engine.products.take_changes()
        outbox = Outbox.of(outputs, offsets[self._topics.inbox])

        # 3. Commit the state, the offsets and the outbox in one fenced call.
        stored_offsets = offsets | {self._topics.quotes: self._published}
        commit = self._claim.prepare(changes, stored_offsets, outbox.pack())
        metrics, began = self._context.metrics, time.perf_counter()
        await self._retry("commit to Redis", lambda: self._claim.commit(commit))
        self._offsets = offsets
        metrics.commit_seconds.observe(time.perf_counter() - began)
        metrics.scoreboard.changed(self.number, changes.states)
        metrics.count(batch, outputs, inputs_before, changes.progress.inputs)
        metrics.watermarks[self.number] = changes.progress.watermark

        # 4. Publish. Until the next commit replaces the outbox, a new owner would finish this.
        await self._retry("publish to Kafka", lambda: self._publish(outbox))
        if batch.arrivals:
            waited = wall_clock() - batch.arrivals[0][1].timestamp
            metrics.quote_latency.observe(max(waited, 0) / 1000)

    async def _now(self) -> int:
        now = await self._retry("trust the clock", self._services.clock.now)
        if (stored := self.engine.progress.clock) > now + JUMP:
            log.warning(
                "Partition %d goes back to the present from %s", self.number, rfc3339(stored)
            )
            self.engine.rewind(now)
        if self.probes and max(probe.time for probe in self.probes) > now + JUMP:
            self.probes.clear()
        return now

    def _read(self, spans: dict[str, Span], now: int) -> tuple[Intake, Offsets]:
        intake = Intake(
            self._topics, self.number, self._services.partitions, self.engine.catalog.items
        )
        offsets, self.holds_outcomes = dict(self._offsets), False
        for topic, span in spans.items():
            if not span.start <= (at := offsets[topic]) < span.end:
                continue
            records = (
                span.records if span.start == at else [r for r in span.records if r.offset >= at]
            )
            offsets[topic] = span.end
            if topic == self._topics.outcomes and self._arrivals_are_behind():
                # The rest are fetched again. They must not be refused for want of room to wait.
                fitting = self.engine.products.waiting.room_for(records)
                if fitting < len(records):
                    offsets[topic] = records[fitting].offset
                    records, self.holds_outcomes = records[:fitting], True
            if topic == self._topics.arrivals and records:
                self._bound_times(records, now)
            if records:
                self.bookmarks.note(records[-1])
            intake.read(topic, records)
        return intake, offsets

    def _arrivals_are_behind(self) -> bool:
        if not self.probes:
            return False
        ends, topics = self.probes[0].ends, (self._topics.arrivals, self._topics.inbox)
        return any(self._offsets[topic] < ends[topic, self.number] for topic in topics)

    def _bound_times(self, arrivals: list[Any], now: int) -> None:
        """A producer's clock is believed only within what our own probes allow."""
        if _PRODUCERS_TIME in (arrivals[0].timestamp_type, arrivals[-1].timestamp_type):
            tp, earliest = (self._topics.arrivals, self.number), self.engine.progress.watermark
            later = deque(self.probes)
            for record in arrivals:
                while later and later[0].ends[tp] <= record.offset:
                    earliest = later.popleft().time
                if not earliest <= (record.timestamp or 0) <= now + JUMP:
                    record.timestamp = earliest

    def _last_probe_reached(self, offsets: Offsets) -> Probe | None:
        reached = None
        while self.probes and all(
            self.probes[0].ends[topic, self.number] <= at for topic, at in offsets.items()
        ):
            reached = self.probes.popleft()
        return reached

    async def _publish(self, outbox: Outbox) -> None:
        ends = await self._services.send(outbox.parcels(self._topics, self.number))
        clock, assortment = self.engine.progress.clock, self._context.assortment
        if outbox.quotes and wall_clock() - clock > assortment.soonest_stale:
            await recovery.void_late_quotes(
                self._services, assortment.catalog, self.number, self._published, clock
            )
        self._published = max(self._published, ends.get(self._topics.quotes, 0))
