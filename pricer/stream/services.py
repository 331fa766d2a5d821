"""The connections that a worker's parts share."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from redis.exceptions import RedisClusterException, RedisError

from pricer.money import Currency
from pricer.stream import kafka
from pricer.stream.settings import Settings
from pricer.stream.store import Store, open_store
from pricer.stream.topics import ensure_topics

OUTAGES = (RedisError, RedisClusterException, KafkaError, OSError)

log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass
class Services:
    settings: Settings
    partitions: int
    store: Store
    producer: Any
    reader: Any  # has its own connection, so it never queues behind a fetch that is waiting
    _reading: asyncio.Lock = field(default_factory=asyncio.Lock)

    def inputs(self, partition: int) -> list[TopicPartition]:
        return [TopicPartition(topic, partition) for topic in self.settings.topics.inputs]

    async def last_records(self, tp: TopicPartition, count: int) -> list[Any]:
        end = (await self.reader.end_offsets([tp]))[tp]
        start = max(end - count, (await self.reader.beginning_offsets([tp]))[tp])
        async with self._reading:
            chunks = kafka.read_range(self.reader, tp, start, end)
            return [record async for chunk in chunks for record in chunk]


@asynccontextmanager
async def open_services(
    settings: Settings, currency: Currency, partitions: int | None = None
) -> AsyncIterator[Services]:
    async with open_store(settings) as store:
        async with kafka.admin_client(settings) as admin:
            layout = await store.layout(currency)
            wanted = partitions or (layout.partitions if layout else None)
            count = await ensure_topics(admin, settings.topics, wanted)
        await store.ensure_layout(count, currency)
        async with (
            kafka.producer(settings) as producer,
            kafka.consumer(settings, fetch_max_wait_ms=10, request_timeout_ms=5000) as reader,
        ):
            yield Services(settings, count, store, producer, reader)


async def ride_out(what: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Try until it works. The watchdog ends a worker whose outage lasts too long."""
    pause = 0.05
    while True:
        try:
            return await attempt()
        except OUTAGES as error:
            log.warning("Cannot %s yet: %s: %s", what, type(error).__name__, error)
        await asyncio.sleep(pause)
        pause = min(2 * pause, 1)
