"""One owned partition: its engine, its offsets and its commit."""

import time
from collections import deque
from copy import copy

from aiokafka import TopicPartition

from pricer.catalog import Catalog
from pricer.engine.core import Batch, Engine
from pricer.stream.intake import Intake
from pricer.stream.kafka import partition_of
from pricer.stream.metrics import Metrics
from pricer.stream.outbox import Outbox
from pricer.stream.probe import Probe
from pricer.stream.publisher import Parcel, publish
from pricer.stream.services import Services, ride_out
from pricer.stream.store import Claim, Stored
from pricer.stream.transport import Span
from pricer.times import wall_clock


class Partition:
    def __init__(
        self,
        number: int,
        services: Services,
        catalog: Catalog,
        metrics: Metrics,
        claim: Claim,
        stored: Stored,
    ) -> None:
        self.number, self.offsets = number, stored.offsets
        self.probes: deque[Probe] = deque()
        self._services, self._metrics, self._claim = services, metrics, claim
        self._topics = services.settings.topics
        self.engine = Engine(
            catalog, stored.snapshot, lambda name: partition_of(name, services.partitions) == number
        )

    @classmethod
    async def take_over(
        cls, number: int, services: Services, catalog: Catalog, metrics: Metrics
    ) -> "Partition":
        claim, stored = await ride_out("claim a partition", lambda: services.store.claim(number))
        if not stored.offsets:
            inputs = services.inputs(number)
            starts = await ride_out(
                "read offsets", lambda: services.reader.beginning_offsets(inputs)
            )
            stored.offsets = {tp.topic: offset for tp, offset in starts.items()}
        partition = cls(number, services, catalog, metrics, claim, stored)
        await partition._send(Outbox.unpack(stored.outbox).parcels(partition._topics, number))
        metrics.scoreboard.open(number, stored.snapshot.accounts)
        return partition

    def positions(self) -> dict[TopicPartition, int]:
        return {TopicPartition(topic, self.number): at for topic, at in self.offsets.items()}

    def out_of_step(self, spans: dict[str, Span]) -> dict[TopicPartition, int]:
        """Where the consumer must move to. Faust drops fetches during a rebalance."""
        return {
            TopicPartition(topic, self.number): self.offsets[topic]
            for topic, span in spans.items()
            if not span.start <= self.offsets[topic] <= span.end
        }

    async def process(self, spans: dict[str, Span]) -> None:
        """Each event changes state exactly once. An output may repeat, but it never differs."""
        intake = Intake(self._topics, self.number, self._services.partitions)
        offsets = dict(self.offsets)
        for topic, span in spans.items():
            if span.start <= (at := offsets[topic]) < span.end:
                unread = span.records
                intake.read(
                    topic, unread if span.start == at else [r for r in unread if r.offset >= at]
                )
                offsets[topic] = span.end
        probe = self._last_probe_reached(offsets)
        if probe is None and offsets == self.offsets:
            return

        # 1. Re-route first. A crash before the commit sends these twice, and ids catch that.
        if intake.misplaced:
            await self._send([(self._topics.inbox, *sent) for sent in intake.misplaced.items()])

        # 2. Price.
        batch = Batch(wall_clock(), intake.arrivals, intake.outcomes, unreadable=intake.unreadable)
        batch.rerouted = sum(map(len, intake.misplaced.values()))
        if probe:
            batch.watermark, batch.horizon = probe.time, probe.horizon
        inputs_before = copy(self.engine.progress.inputs)
        outputs, changes = self.engine.step(batch)
        outbox = Outbox.of(outputs)

        # 3. Commit the state, the offsets and the outbox in one fenced call.
        commit, began = self._claim.prepare(changes, offsets, outbox.pack()), time.perf_counter()
        await ride_out("commit to Redis", lambda: self._claim.commit(commit))
        self.offsets = offsets
        self._metrics.commit_seconds.observe(time.perf_counter() - began)
        self._metrics.scoreboard.update(self.number, commit.accounts)
        self._metrics.count(batch, outputs, inputs_before, changes.progress.inputs)
        self._metrics.watermarks[self.number] = changes.progress.watermark

        # 4. Publish. Until the next commit replaces the outbox, a new owner would do this again.
        await self._send(outbox.parcels(self._topics, self.number))
        if batch.arrivals:
            waited = wall_clock() - batch.arrivals[0][1].timestamp
            self._metrics.quote_latency.observe(max(waited, 0) / 1000)

    def _last_probe_reached(self, offsets: dict[str, int]) -> Probe | None:
        reached = None
        while self.probes and all(
            self.probes[0].ends[topic, self.number] <= at for topic, at in offsets.items()
        ):
            reached = self.probes.popleft()
        return reached

    async def _send(self, parcels: list[Parcel]) -> None:
        await ride_out("publish to Kafka", lambda: publish(self._services.producer, parcels))
