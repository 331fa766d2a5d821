"""Reads a worker's share of the sources, and passes their events on to the pricer's own topics.

A source's partition goes with one of the pricer's, so it needs no group to share it out.
"""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from aiokafka import TopicPartition
from msgspec import json

from pricer.engine.receipts import Refused
from pricer.errors import ServiceError
from pricer.events import Arrival, DeadLetter, Order, Record
from pricer.partitions import partition_of
from pricer.settings import Settings, Topics
from pricer.storage.outbox import Message, Parcel, dead_letter
from pricer.storage.registry import Registry
from pricer.storage.sources import Position
from pricer.storage.store import open_store
from pricer.stream import kafka
from pricer.stream.dead_letters import Letter
from pricer.stream.kafka.topic_ids import topic_ids
from pricer.stream.partition import Context, Partition
from pricer.stream.sources import positions
from pricer.stream.sources.translate import Translator

_MOST_AT_ONCE, _BETWEEN_QUOTES = 20_000, 1000  # records
_SAVE_SECONDS, _IDLE_SAVE_SECONDS, _LOOK_SECONDS = 1, 60, 2

_encode = json.Encoder().encode


@dataclass
class Fetched:
    records: dict[TopicPartition, list[Any]]
    is_taken: bool = False
    forwarded: asyncio.Future[None] = field(default_factory=asyncio.Future)


def parcels_of(events: Iterable[Arrival | Order], topics: Topics, partitions: int) -> list[Parcel]:
    messages: defaultdict[tuple[bool, int], list[Message]] = defaultdict(list)
    for event in events:
        to = type(event) is Arrival, partition_of(event.product, partitions)
        messages[to].append((None, _encode(event), []))
    return [
        (topics.arrivals if is_view else topics.outcomes, number, sent)
        for (is_view, number), sent in messages.items()
    ]


async def translate_again(
    settings: Settings, letters: list[Letter]
) -> tuple[list[Letter], list[Parcel]]:
    """Leaves out those from a source that the catalog in force still cannot read."""
    async with open_store(settings) as store:
        catalog, layout = await Registry(store).in_force(), await store.layout()
    if not (catalog and layout):
        raise ServiceError(f"No catalog is in force in the namespace {settings.namespace}.")
    translators = {source.topic: Translator(catalog, source.topic) for source in catalog.sources}
    readable, events = [], []
    for letter in letters:
        with suppress(Refused, KeyError):
            if letter.source.topic not in settings.topics:
                events += translators[letter.source.topic].events(letter.source, Counter())
            readable.append(letter)
    return readable, parcels_of(events, settings.topics, layout.partitions)


class Sources:
    def __init__(self, context: Context, owned: Mapping[int, Partition]) -> None:
        self._context, self._services, self._owned = context, context.services, owned
        self._retry = context.services.outages.retry
        self._translators: dict[str, Translator] = {}
        self._positions: dict[TopicPartition, Position] = {}

    async def keep_reading(self, to_agent: Callable[[Fetched], Awaitable[None]]) -> None:
        while not self._context.assortment.catalog.sources:
            await asyncio.sleep(0.25)
        options = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
        consumer = kafka.Consumer(self._services.settings.kafka_client(), **options)
        await self._retry("read the sources", consumer.start)
        fetch = partial(consumer.getmany, timeout_ms=250, max_records=_MOST_AT_ONCE)
        share, saved, looked_at, saved_at = None, dict[TopicPartition, int](), 0.0, 0.0
        while True:
            now, latest = time.monotonic(), (self._context.assortment, set(self._owned))
            if latest != share or now > looked_at + _LOOK_SECONDS:
                await self._retry("find the sources", partial(self._take_share, consumer))
                share, looked_at = latest, now
            offsets = {tp: position.offset for tp, position in self._positions.items()}
            pause = _SAVE_SECONDS if offsets != saved else _IDLE_SAVE_SECONDS
            if offsets and (now > saved_at + pause or offsets.keys() != saved.keys()):
                save = partial(positions.save, self._services, self._positions)
                await self._retry("note how far the sources are read", save)
                saved, saved_at = offsets, now
            if not offsets:
                await asyncio.sleep(0.1)
            elif records := await self._retry("read the sources", fetch):
                fetched = Fetched(records)
                while not fetched.forwarded.done():  # Faust empties its queues in a rebalance
                    if not fetched.is_taken:
                        await to_agent(fetched)
                    await asyncio.wait([fetched.forwarded], timeout=1)

    async def forward(self, fetched: Fetched) -> None:
        if fetched.is_taken:
            return
        fetched.is_taken, services = True, self._services
        events: list[Arrival | Order] = []
        letters: list[Parcel] = []
        counts = {tp: Counter[str]() for tp in fetched.records}
        for tp, records in fetched.records.items():
            translate, own, refusals = self._translators[tp.topic].events, counts[tp], []
            for number, record in enumerate(records):
                if not number % _BETWEEN_QUOTES:
                    await asyncio.sleep(0)
                try:
                    events += translate(record, own)
                except Refused as refused:
                    own["dead_lettered"] += 1
                    source = Record.of(record)
                    source.timestamp = source.timestamp or 0
                    refusals.append(DeadLetter(source, refused.reason, str(refused)))
            for letter in refusals[:1]:
                place = f"{tp.topic} partition {tp.partition} offset {letter.source.offset}"
                services.outages.warn(tp.topic, f"A dead letter at {place}: {letter.message!r}")
            self._context.metrics.count_source(tp.topic, own, refusals)
            letters.append(
                (services.topics.dead_letters, self._home(tp), [*map(dead_letter, refusals)])
            )
        parcels = parcels_of(events, services.topics, services.partitions) + letters
        await self._retry("pass the sources' events on", partial(services.send, parcels))
        for tp, records in fetched.records.items():
            position = self._positions[tp]
            position.offset = records[-1].offset + 1
            position.counts = dict(counts[tp] + Counter(position.counts))
        fetched.forwarded.set_result(None)

    async def _take_share(self, consumer: Any) -> None:
        services, catalog = self._services, self._context.assortment.catalog
        names = {source.topic for source in catalog.sources}
        found = await kafka.describe(services.admin, [*names - {*services.topics}]) if names else {}
        for name in names - found.keys():
            why = "it is the pricer's own" if name in services.topics else "Kafka has no such topic"
            services.outages.warn(name, f"The source {name} is not read: {why}.")
        ids, share = await topic_ids(services.admin, [*found]) if found else {}, {}
        for tp in (TopicPartition(name, n) for name in found for n in range(len(found[name]))):
            if partition := self._owned.get(self._home(tp)):
                id, position = ids.get(tp.topic, ""), self._positions.get(tp)
                if position is None or position.topic_id != id:
                    position = await positions.resume(services, tp, id, partition.unseen_since())
                share[tp] = position
        if share != self._positions:
            consumer.unsubscribe()
            if share:
                kafka.follow(consumer, {tp: position.offset for tp, position in share.items()})
        if any(each.catalog is not catalog for each in self._translators.values()):
            self._translators = {}
        for name in found.keys() - self._translators.keys():
            self._translators[name] = Translator(catalog, name)
        self._positions = share
        self._context.metrics.source_lag = {
            tp: max((consumer.last_stable_offset(tp) or 0) - position.offset, 0)
            for tp, position in share.items()
        }

    def _home(self, tp: TopicPartition) -> int:
        count = self._services.partitions
        return int((partition_of(tp.topic, count) + tp.partition) % count)
