"""The connections that a worker's parts share."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from redis.exceptions import RedisClusterException, RedisError

from pricer.money import Currency
from pricer.stream import kafka
from pricer.stream.publisher import Parcel, publish
from pricer.stream.settings import Settings, Topics
from pricer.stream.store import Offsets, Store, open_store
from pricer.stream.topics import ensure_topics

OUTAGES = (RedisError, RedisClusterException, KafkaError, OSError)

log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass
class Services:
    settings: Settings
    topics: Topics
    partitions: int
    store: Store
    admin: Any
    producer: Any
    # These have connections of their own, so they never queue behind a fetch that is waiting.
    reader: Any
    prober: Any  # sees past open transactions, behind which purchases may be waiting
    _reading: asyncio.Lock = field(default_factory=asyncio.Lock)

    def inputs(self, partition: int) -> list[TopicPartition]:
        return [TopicPartition(topic, partition) for topic in self.topics.inputs]

    async def send(self, parcels: Iterable[Parcel]) -> Offsets:
        return await publish(self.producer, parcels)

    async def ranges(self, tps: list[TopicPartition]) -> dict[TopicPartition, tuple[int, int]]:
        return await kafka.ranges(self.reader, tps)

    async def read(self, tp: TopicPartition, start: int) -> AsyncGenerator[list[Any]]:
        """Up to the partition's present end."""
        first, end = (await self.ranges([tp]))[tp]
        async with self._reading:
            async for records in kafka.read_range(self.reader, tp, max(start, first), end):
                yield records

    async def group_offsets(self, tps: list[TopicPartition]) -> dict[TopicPartition, int]:
        found = await self.admin.list_consumer_group_offsets(
            self.settings.namespace, partitions=tps
        )
        return {tp: committed.offset for tp, committed in found.items()}

    async def workers_running(self) -> int:
        [reply] = await self.admin.describe_consumer_groups([self.settings.namespace])
        return len(reply.to_object()["groups"][0]["members"])


@asynccontextmanager
async def open_services(
    settings: Settings, currency: Currency, partitions: int | None = None
) -> AsyncIterator[Services]:
    async with open_store(settings) as store, kafka.admin_client(settings) as admin:
        store.check_durability()
        layout = await store.layout(currency)
        wanted = partitions or (layout.partitions if layout else None)
        count = await ensure_topics(admin, settings.topics, wanted)
        await store.ensure_layout(count, currency)
        async with (
            kafka.producer(settings) as producer,
            kafka.reader(settings) as reader,
            kafka.consumer(settings, request_timeout_ms=5000) as prober,
        ):
            yield Services(settings, settings.topics, count, store, admin, producer, reader, prober)


async def ride_out(what: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Try until it works. The watchdog ends a worker whose outage lasts too long."""
    pause = 0.05
    while True:
        try:
            return await attempt()
        except OUTAGES as error:
            if pause > 0.3:  # a blip, such as a new topic finding its leader, is not news
                log.warning("Cannot %s yet: %s: %s", what, type(error).__name__, error)
        await asyncio.sleep(pause)
        pause = min(2 * pause, 1)
