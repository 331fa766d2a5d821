"""A Faust transport that hands the agent each whole fetch as one event.

Faust spends four asyncio tasks on every event, some fifty times what pricing one costs.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from aiokafka import TopicPartition
from aiokafka.errors import IllegalStateError, KafkaError
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from faust.types.tuples import ConsumerMessage

from pricer.stream import kafka

T = TypeVar("T")
GroupOffsets = Mapping[TopicPartition, int | tuple[int, str]]  # with a note, if need be

_IDLE_SECONDS = 0.5  # an empty fetch this often lets the agent keep time
_MOST_JOINED_RECORDS = 5000
_FETCH_BYTES = 1 << 18  # for each partition


@dataclass(slots=True)
class Span:
    """What a fetch covered of one topic partition. Transaction markers leave holes in it."""

    start: int
    end: int
    records: list[Any]


@dataclass(slots=True)
class Fetch:
    rebalance: int  # how many rebalances had begun when it was made
    spans: dict[int, dict[str, Span]]  # by partition, then topic
    open_until: float = 0  # until then, or until the agent takes it, later fetches may join it

    def absorb(self, later: "Fetch") -> bool:
        """Otherwise small fetches would queue, each waiting for a commit of its own."""
        pairs = [
            (self.spans.get(number, {}).get(topic), span)
            for number, spans in later.spans.items()
            for topic, span in spans.items()
        ]
        joined = [(ours, span) for ours, span in pairs if ours and ours.end == span.start]
        if (
            time.monotonic() > self.open_until
            or later.rebalance != self.rebalance
            or len(joined) < len(pairs)
            # A hole may be lost input, which the agent looks for only at the start of a span.
            or any(span.end - span.start != len(span.records) for _, span in joined)
            or sum(span.end - ours.start for ours, span in joined) > _MOST_JOINED_RECORDS
        ):
            return False
        for ours, span in joined:
            ours.end = span.end
            ours.records += span.records
        return True


class ConsumerThread(driver.AIOKafkaConsumerThread):
    mundane_level = "debug"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._starts: dict[TopicPartition, int] = {}  # of the fetch under way

    def _create_worker_consumer(self, transport: Any) -> kafka.Consumer:
        """Faust has no settings for the isolation level or the fetch wait."""
        app: Any = self.app
        return kafka.Consumer(
            app.kafka_client,
            group_id=app.conf.id,
            partition_assignment_strategy=[app.assignor],
            # A request to join the group waits out the whole rebalance.
            request_timeout_ms=int(app.conf.broker_rebalance_timeout * 1000) + 3000,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            max_partition_fetch_bytes=_FETCH_BYTES,
            fetch_max_wait_ms=250,
            session_timeout_ms=int(app.conf.broker_session_timeout * 1000),
            heartbeat_interval_ms=int(app.conf.broker_heartbeat_interval * 1000),
            rebalance_timeout_ms=int(app.conf.broker_rebalance_timeout * 1000),
        )

    async def on_start(self) -> None:
        await self.reporting(super().on_start())

    async def reporting(self, job: Awaitable[T]) -> T:
        """Faust would print a traceback, and might then live on without its consumer."""
        try:
            return await job
        except KafkaError as error:
            app: Any = self.app
            self.parent_loop.call_soon_threadsafe(app.fail, error)
            return await asyncio.Future[T]()

    async def fetch(self) -> Fetch:
        consumer, rebalance = self._ensure_consumer(), self.app.rebalancing_count
        consumer._coordinator.check_errors()
        self._starts = self._positions()
        records = await self._fetch_records(consumer, set(), timeout=_IDLE_SECONDS)
        spans: dict[int, dict[str, Span]] = {}
        for tp, end in self._positions().items():
            found = records.get(tp, [])
            start = self._starts.get(tp, found[0].offset if found else end)
            spans.setdefault(tp.partition, {})[tp.topic] = Span(start, end, found)
        return Fetch(rebalance, spans)

    async def move(self, offsets: Mapping[TopicPartition, int]) -> None:
        for tp, offset in offsets.items():
            with suppress(IllegalStateError, AssertionError):  # revoked since it was asked for
                self._ensure_consumer().seek(tp, offset)
                self._starts[tp] = offset

    async def tell_group(self, offsets: GroupOffsets) -> None:
        with suppress(KafkaError, TimeoutError):
            await asyncio.wait_for(self._ensure_consumer().commit(offsets), 2)

    def _positions(self) -> dict[TopicPartition, int]:
        subscription = self._ensure_consumer()._subscription.subscription
        assignment = subscription and subscription.assignment
        if not (assignment and assignment.active):
            return {}
        states = ((tp, assignment.state_value(tp)) for tp in assignment.tps)
        return {tp: state.position for tp, state in states if state.has_valid_position}


class Consumer(driver.Consumer):
    mundane_level = "debug"
    _thread: ConsumerThread
    _fetches = 0
    _queued = Fetch(0, {})

    def _new_consumer_thread(self) -> ConsumerThread:
        return ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Any]]:
        if not self.flow_active:
            await self.wait(self.can_resume_flow.wait())
        generation = self.app.consumer_generation_id
        fetch = await self._in_thread(self._thread.reporting(self._thread.fetch()))
        if fetch.spans and self.flow_active and fetch.rebalance == self.app.rebalancing_count:
            if self._queued.absorb(fetch):
                return
            self._queued, fetch.open_until = fetch, time.monotonic() + _IDLE_SECONDS / 2
            # Faust routes by partition, and drops an event whose offset does not rise.
            tp = next(iter(self._active_partitions))
            self._fetches += 1
            message = ConsumerMessage(*tp, self._fetches, 0, 0, None, None, None, None, 0, 0, tp)
            message.value = fetch  # type: ignore[assignment]
            message.generation_id = generation
            yield tp, message

    async def move(self, offsets: Mapping[TopicPartition, int]) -> None:
        await self._in_thread(self._thread.move(offsets))

    async def tell_group(self, offsets: GroupOffsets) -> None:
        """Commit offsets to Kafka, for lag tools. The ones that count are in Redis."""
        await self._in_thread(self._thread.tell_group(offsets))

    async def leave_group(self) -> None:
        self.stop_flow()
        if self._thread._consumer is not None:
            await self._in_thread(self._thread._consumer.stop())

    async def _in_thread(self, job: Coroutine[Any, Any, T]) -> T:
        """`call_thread` runs two calls at most, so a slow commit would hold up the rest."""
        return await asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(job, self._thread.thread_loop)
        )

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """The agent moves each partition itself, when a fetch is out of step with Redis."""
        return {}

    def on_buffer_full(self, tp: TP) -> None:
        """The full queue already holds the fetcher back. Faust would also pause for a second."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's check expects acknowledgements. The worker has a watchdog of its own."""


class Transport(driver.Transport):
    Consumer = Consumer
