"""Kafka clients that fail with a name and a deadline."""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.protocol.group import HeartbeatRequest
from aiokafka.protocol.metadata import MetadataRequest

from pricer.errors import ServiceError, Unavailable
from pricer.outages import at_most, explain
from pricer.settings import Settings
from pricer.stream.kafka.connections import Connections
from pricer.stream.kafka.headers import Fetched

READ_SECONDS = 30

_REQUEST_MS = 10_000
_START_SECONDS = 20  # an idempotent producer would wait for its id for ever
_NOT_ADMITTED = (
    errors.SaslAuthenticationFailed,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
    ssl.SSLError,
)


class Consumer(AIOKafkaConsumer):  # type: ignore[misc]
    def __init__(self, client_options: dict[str, Any], **options: Any) -> None:
        super().__init__(**client_options, enable_auto_commit=False, **options)
        Connections.take_over(self._client, client_options)

    @property
    def _fetcher(self) -> Any:
        return self.__fetcher

    @_fetcher.setter
    def _fetcher(self, fetcher: Any) -> None:
        """`start` makes it, and may let it fetch before it returns."""
        self.__fetcher = fetcher
        if fetcher:
            fetcher._records = Fetched(self._client.to_mend)


@asynccontextmanager
async def _started(
    client: Any, stop: Callable[[], Awaitable[None]], settings: Settings
) -> AsyncIterator[Any]:
    try:
        try:
            await asyncio.wait_for(client.start(), _START_SECONDS)
        except (errors.KafkaError, OSError) as error:
            cause = f"Cannot reach Kafka at {settings.kafka}: {explain(error)}."
            if isinstance(error, _NOT_ADMITTED):
                raise ServiceError(f"{cause} Check the credentials and certificates.") from None
            raise Unavailable(f"{cause} Check --kafka (PRICER_KAFKA) and --kafka-tls.") from None
        yield client
    finally:
        await at_most(2, stop())  # it would wait for ever on a broker that is down


def admin_client(settings: Settings) -> Any:
    client = AIOKafkaAdminClient(**settings.kafka_client(), request_timeout_ms=_REQUEST_MS)
    Connections.take_over(client._client, settings.kafka_client())
    return _started(client, client.close, settings)


def producer(settings: Settings, **options: Any) -> Any:
    """It may send a record twice, which the ids in events make harmless.

    It is not idempotent by default: in aiokafka one failed batch leaves a gap in the sequence
    numbers, and the broker then refuses every later batch.
    """
    options = {"acks": "all", "request_timeout_ms": _REQUEST_MS} | options
    client = AIOKafkaProducer(**settings.kafka_client(), max_batch_size=1 << 18, **options)
    Connections.take_over(client.client, settings.kafka_client())
    return _started(client, client.stop, settings)


def consumer(settings: Settings, **options: Any) -> Any:
    """Outside the workers' group, so it never disturbs them."""
    client = Consumer(settings.kafka_client(), request_timeout_ms=_REQUEST_MS, **options)
    return _started(client, client.stop, settings)


def reader(settings: Settings) -> Any:
    """For offsets and stretches of a log: it never waits long for more."""
    return consumer(settings, fetch_max_wait_ms=10, isolation_level="read_committed")


def follow(client: Any, offsets: Mapping[TopicPartition, int]) -> None:
    client.assign(list(offsets))
    for tp, offset in offsets.items():
        client.seek(tp, offset)


async def ranges(client: Any, tps: list[TopicPartition]) -> dict[TopicPartition, tuple[int, int]]:
    """The first offset that each partition holds, and the one after its last committed record."""
    starts, ends = await client.beginning_offsets(tps), await client.end_offsets(tps)
    return {tp: (starts[tp], ends[tp]) for tp in tps}


async def check_group_access(client: Any, group: str) -> None:
    """A stranger's heartbeat changes nothing, and takes the same permission as joining."""
    answer = await client._client.ask_any(HeartbeatRequest(group, -1, "pricer-check"))
    if answer.error_code == errors.GroupAuthorizationFailedError.errno:
        raise errors.GroupAuthorizationFailedError(group)


async def describe(client: Any, topics: Sequence[str]) -> dict[str, list[Any]]:
    """The partitions of each of these topics that exists."""
    described = (await client._client.ask_any(MetadataRequest(list(topics), False))).topics
    for code, name, *_ in described:
        if code == errors.TopicAuthorizationFailedError.errno:
            raise errors.TopicAuthorizationFailedError(name)
    return {name: partitions for _, name, _, partitions in described if partitions}


async def partitions_of(
    client: Any, topics: Sequence[str], wait: float = 0
) -> list[TopicPartition]:
    deadline = time.monotonic() + wait
    while True:
        found = await describe(client, topics)
        if len(found) == len(topics):
            return [TopicPartition(topic, n) for topic in topics for n in range(len(found[topic]))]
        if time.monotonic() > deadline:
            missing = next(topic for topic in topics if topic not in found)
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
