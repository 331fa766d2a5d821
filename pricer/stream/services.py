"""The connections that a worker's parts share."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import UnknownTopicOrPartitionError

from pricer.errors import ServiceError, Unavailable
from pricer.money import Currency
from pricer.outages import Outages
from pricer.settings import Settings, Topics
from pricer.storage.outbox import Parcel
from pricer.storage.store import Store, open_store
from pricer.storage.stored import Offsets
from pricer.stream import kafka
from pricer.stream.clock import Clock
from pricer.stream.kafka.topic_ids import TopicIds, topic_ids
from pricer.stream.publisher import publish
from pricer.stream.topics import ensure_topics

_GONE_SECONDS = 10  # for whoever deleted a topic to make it again, before a worker does


@dataclass
class Services:
    settings: Settings
    topics: Topics
    partitions: int
    store: Store
    clock: Clock
    admin: Any
    producer: Any
    # These have connections of their own, so they never queue behind a fetch that is waiting.
    reader: Any
    prober: Any  # sees past open transactions, behind which purchases may be waiting
    outages: Outages = field(default_factory=Outages)
    _topic_ids: TopicIds = field(default_factory=dict)
    _gone_since: float = 0
    _reading: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def topic_ids(self) -> TopicIds:
        """Raises if any has changed since the last call, or has been gone for a while."""
        try:
            found = await topic_ids(self.admin, self.topics)
        except UnknownTopicOrPartitionError as error:
            self._gone_since = self._gone_since or time.monotonic()
            if time.monotonic() > self._gone_since + _GONE_SECONDS:
                raise ServiceError(
                    f"{error.args[0]} was deleted. Exiting, to be restarted."
                ) from None
            raise Unavailable(f"Kafka has no topic {error.args[0]}.") from None
        self._gone_since = 0
        for name, id in found.items():
            if self._topic_ids.setdefault(name, id) != id:
                raise ServiceError(f"{name} was deleted and made again. Exiting, to be restarted.")
        return found

    def inputs(self, partition: int) -> list[TopicPartition]:
        return [TopicPartition(topic, partition) for topic in self.topics.inputs]

    async def send(self, parcels: Iterable[Parcel]) -> Offsets:
        return await publish(self.producer, parcels)

    async def ranges(self, tps: list[TopicPartition]) -> dict[TopicPartition, tuple[int, int]]:
        return await kafka.ranges(self.reader, tps)

    async def read(
        self, tp: TopicPartition, start: int, end: int | None = None
    ) -> AsyncGenerator[list[Any]]:
        """By default, up to the partition's present end."""
        first, last = (await self.ranges([tp]))[tp]
        async with self._reading:
            async for records in kafka.read_range(
                self.reader, tp, max(start, first), last if end is None else end
            ):
                yield records

    async def read_since(self, topic: str, partition: int, since: int) -> AsyncIterator[list[Any]]:
        tp = TopicPartition(topic, partition)
        if first := (await self.reader.offsets_for_times({tp: since}))[tp]:
            async for records in self.read(tp, first.offset):
                yield records

    async def group_offsets(
        self, tps: list[TopicPartition], ids: TopicIds
    ) -> dict[TopicPartition, int]:
        """Leaves out any that a worker had reached in an earlier topic of the same name."""
        found = await self.admin.list_consumer_group_offsets(
            self.settings.namespace, partitions=tps
        )
        return {tp: at for tp, (at, id) in found.items() if id in ("", ids.get(tp.topic))}

    async def workers_running(self) -> int:
        [reply] = await self.admin.describe_consumer_groups([self.settings.namespace])
        return len(reply.to_object()["groups"][0]["members"])


@asynccontextmanager
async def open_services(
    settings: Settings,
    currency: Currency | None,
    partitions: int | None = None,
    *,
    as_worker: bool = False,
    create: bool = True,
) -> AsyncIterator[Services]:
    """Whatever can refuse comes before the topics are created."""
    async with (
        open_store(settings) as store,
        kafka.admin_client(settings) as admin,
        # A command such as `restock` has no id, so it must not be sent twice.
        kafka.producer(settings, enable_idempotence=not as_worker) as producer,
        kafka.reader(settings) as reader,
        kafka.consumer(settings) as prober,
    ):
        store.check_durability()
        layout, clock = await store.layout(currency), Clock(store)
        if as_worker:
            await clock.now()
            await kafka.check_group_access(admin, settings.namespace)
        count = await ensure_topics(
            admin, settings.topics, partitions or (layout.partitions if layout else None), create
        )
        if currency:
            await store.ensure_layout(count, currency)
        clients = admin, producer, reader, prober
        yield Services(settings, settings.topics, count, store, clock, *clients)
