"""Kafka clients that fail with a name and a deadline."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from aiokafka.partitioner import murmur2

from pricer.errors import ServiceError
from pricer.stream.settings import Settings

CONNECT_SECONDS = 5
READ_SECONDS = 30


@lru_cache(maxsize=1 << 18)
def partition_of(product: str, partitions: int) -> int:
    """Where Java's and aiokafka's default partitioners put this key."""
    hashed: int = murmur2(product.encode())
    return (hashed & 0x7FFFFFFF) % partitions


@asynccontextmanager
async def _started(
    client: Any, stop: Callable[[], Awaitable[None]], settings: Settings
) -> AsyncIterator[Any]:
    try:
        try:
            await asyncio.wait_for(client.start(), CONNECT_SECONDS)
        except (KafkaError, OSError) as error:
            raise ServiceError(
                f"Cannot reach Kafka at {settings.kafka}: {str(error) or 'no answer'}. "
                "Check --kafka (PRICER_KAFKA) and the credentials."
            ) from None
        yield client
    finally:
        # Stopping waits for ever on a broker that is down.
        with suppress(KafkaError, TimeoutError):
            await asyncio.wait_for(stop(), 2)


def admin_client(settings: Settings) -> Any:
    client = AIOKafkaAdminClient(**settings.kafka_client())
    return _started(client, client.close, settings)


def producer(settings: Settings, **options: Any) -> Any:
    client = AIOKafkaProducer(
        **settings.kafka_client(), enable_idempotence=True, max_batch_size=1 << 18, **options
    )
    return _started(client, client.stop, settings)


def consumer(settings: Settings, **options: Any) -> Any:
    """Outside the workers' group, so it never disturbs them."""
    client = AIOKafkaConsumer(**settings.kafka_client(), enable_auto_commit=False, **options)
    return _started(client, client.stop, settings)


def reader(settings: Settings) -> Any:
    """For offsets and stretches of a log: it never waits long for more."""
    return consumer(
        settings, fetch_max_wait_ms=10, request_timeout_ms=5000, isolation_level="read_committed"
    )


async def ranges(client: Any, tps: list[TopicPartition]) -> dict[TopicPartition, tuple[int, int]]:
    """The first offset that each partition holds, and the one after its last committed record."""
    starts, ends = await client.beginning_offsets(tps), await client.end_offsets(tps)
    return {tp: (starts[tp], ends[tp]) for tp in tps}


async def partitions_of(
    client: Any, topics: Sequence[str], wait: float = 0
) -> list[TopicPartition]:
    """Asks for all topics, since asking for a missing one by name would create it."""
    deadline = time.monotonic() + wait
    while True:
        cluster = await client._client.fetch_all_metadata()
        found = {topic: sorted(cluster.partitions_for_topic(topic) or ()) for topic in topics}
        if all(found.values()):
            return [TopicPartition(topic, number) for topic in topics for number in found[topic]]
        if time.monotonic() > deadline:
            missing = next(topic for topic in topics if not found[topic])
            raise ServiceError(f"Kafka has no topic {missing}. Start `pricer worker` to create it.")
        await asyncio.sleep(0.2)


async def read_range(client: Any, tp: TopicPartition, start: int, end: int) -> AsyncIterator[Any]:
    """Lists of the records from `start` up to `end`. The client reads nothing else meanwhile."""
    if start >= end:
        return
    client.assign([tp])
    client.seek(tp, start)
    try:
        while start < end:
            async with asyncio.timeout(READ_SECONDS):
                fetched: dict[TopicPartition, list[Any]] = {}
                while await client.position(tp) == start:
                    fetched = await client.getmany(tp, timeout_ms=200)
            start = await client.position(tp)
            yield [record for record in fetched.get(tp, ()) if record.offset < end]
    finally:
        client.unsubscribe()


async def read_topic(client: Any, topic: str) -> AsyncIterator[Any]:
    """Every record that it holds now."""
    for tp, (start, end) in (await ranges(client, await partitions_of(client, [topic]))).items():
        async for records in read_range(client, tp, start, end):
            for record in records:
                yield record
