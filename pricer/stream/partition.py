"""One owned partition: its engine, its offsets and its commit."""

import time
from collections import deque
from copy import copy
from functools import partial

from aiokafka import TopicPartition

from pricer.catalog import Catalog
from pricer.engine.core import Batch, Engine
from pricer.stream import recovery
from pricer.stream.intake import Intake
from pricer.stream.kafka import partition_of
from pricer.stream.kin import Kin
from pricer.stream.metrics import Metrics
from pricer.stream.outbox import Outbox
from pricer.stream.probe import Probe
from pricer.stream.services import Services, ride_out
from pricer.stream.store import Claim, Offsets
from pricer.stream.transport import Span
from pricer.times import wall_clock

_ANNOUNCE_EVERY = 500  # milliseconds; a busy product's next price changes with every quote


class Context:
    """What all of a worker's partitions share."""

    def __init__(self, services: Services, catalog: Catalog, accept_loss: bool) -> None:
        self.services, self.kin = services, Kin(services)
        self.metrics = Metrics(catalog, services.partitions)
        # Partitions whose next takeover goes on whatever has been lost.
        self.forgiven = set(range(services.partitions)) if accept_loss else set()
        self.use(catalog)

    def use(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.soonest_stale = min(product.stale_after for product in catalog.products.values())
        self.kin.use(catalog)
        self.metrics.scoreboard.use(catalog)


class Partition:
    def __init__(
        self, number: int, context: Context, claim: Claim, engine: Engine, offsets: Offsets
    ) -> None:
        self.number, self.engine = number, engine
        self.probes: deque[Probe] = deque()
        self._context, self._claim = context, claim
        self._services, self._topics = context.services, context.services.topics
        self._published = offsets.pop(self._topics.quotes)  # later quotes lie beyond this offset
        self._offsets, self._announce_at = offsets, 0

    @classmethod
    async def take_over(cls, number: int, context: Context) -> "Partition":
        services, catalog = context.services, context.catalog
        claim, stored = await services.store.claim(number)
        offsets = await recovery.resume_offsets(
            services, number, stored, number in context.forgiven
        )
        outbox, clock = Outbox.unpack(stored.outbox), stored.snapshot.progress.clock
        start = offsets[services.topics.quotes]
        await recovery.finish_outbox(services, catalog, number, outbox, start, clock)
        context.forgiven.discard(number)
        engine = Engine(
            catalog,
            stored.snapshot,
            lambda name: partition_of(name, services.partitions) == number,
            kinships=context.kin.kinships,
        )
        context.metrics.scoreboard.open(number, engine.books.by_name)
        return cls(number, context, claim, engine, offsets)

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
                await ride_out(
                    "check offsets", partial(recovery.check_in_log, self._services, here)
                )
            if not span.start <= at <= span.end:
                moves[TopicPartition(topic, self.number)] = at
        return moves

    async def process(self, spans: dict[str, Span]) -> None:
        """Each event changes state exactly once. An output may repeat, but it never differs."""
        intake, offsets = self._read(spans)
        probe = self._last_probe_reached(offsets)
        if probe is None and offsets == self._offsets:
            return

        # 1. Re-route first. A crash before the commit sends these twice, and ids catch that.
        if intake.misplaced:
            parcels = [(self._topics.inbox, *sent) for sent in intake.misplaced.items()]
            await ride_out("re-route events", lambda: self._services.send(parcels))

        # 2. Price.
        batch = Batch(wall_clock(), intake.arrivals, intake.outcomes, unreadable=intake.unreadable)
        batch.commands = intake.commands
        batch.rerouted = sum(map(len, intake.misplaced.values()))
        if probe:
            batch.watermark, batch.horizon = probe.time, probe.horizon
        batch.announces = bool(probe or intake.commands) or batch.now >= self._announce_at
        if batch.announces:
            self._announce_at = batch.now + _ANNOUNCE_EVERY
        inputs_before = copy(self.engine.progress.inputs)
        self._context.metrics.scoreboard.sheets[self.number].committed = False
        outputs, changes = self.engine.step(batch)
        outbox = Outbox.of(outputs)

        # 3. Commit the state, the offsets and the outbox in one fenced call.
        stored_offsets = offsets | {self._topics.quotes: self._published}
        commit = self._claim.prepare(changes, stored_offsets, outbox.pack())
        metrics, began = self._context.metrics, time.perf_counter()
        await ride_out("commit to Redis", lambda: self._claim.commit(commit))
        self._offsets = offsets
        metrics.commit_seconds.observe(time.perf_counter() - began)
        metrics.scoreboard.changed(self.number, changes.accounts)
        metrics.count(batch, outputs, inputs_before, changes.progress.inputs)
        metrics.watermarks[self.number] = changes.progress.watermark

        # 4. Publish. Until the next commit replaces the outbox, a new owner would finish this.
        await ride_out("publish to Kafka", lambda: self._publish(outbox))
        if batch.arrivals:
            waited = wall_clock() - batch.arrivals[0][1].timestamp
            metrics.quote_latency.observe(max(waited, 0) / 1000)

    def _read(self, spans: dict[str, Span]) -> tuple[Intake, Offsets]:
        intake = Intake(self._topics, self.number, self._services.partitions)
        offsets = dict(self._offsets)
        for topic, span in spans.items():
            if span.start <= (at := offsets[topic]) < span.end:
                fresh = span.start == at
                intake.read(
                    topic, span.records if fresh else [r for r in span.records if r.offset >= at]
                )
                offsets[topic] = span.end
        return intake, offsets

    def _last_probe_reached(self, offsets: Offsets) -> Probe | None:
        reached = None
        while self.probes and all(
            self.probes[0].ends[topic, self.number] <= at for topic, at in offsets.items()
        ):
            reached = self.probes.popleft()
        return reached

    async def _publish(self, outbox: Outbox) -> None:
        ends = await self._services.send(outbox.parcels(self._topics, self.number))
        clock, context = self.engine.progress.clock, self._context
        if outbox.quotes and wall_clock() - clock > context.soonest_stale:
            await recovery.void_late_quotes(
                self._services, context.catalog, self.number, self._published, clock
            )
        self._published = max(self._published, ends.get(self._topics.quotes, 0))
