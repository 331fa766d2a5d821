"""Checks that Redis and the topics tell one story, and finishes an interrupted commit."""

import logging
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

from aiokafka import TopicPartition
from msgspec import json

from pricer.catalog import Catalog
from pricer.errors import ServiceError
from pricer.events import Outcome, Quote, Source
from pricer.stream.bookmarks import digest
from pricer.stream.intake import quotes_in, to_inbox
from pricer.stream.outbox import Outbox
from pricer.stream.services import Services
from pricer.stream.store import Offsets, Stored

_MADE_AGAIN = (
    "%s was deleted and made again, so partition %d is read from its start. "
    "Any records that the old topic held from offset %d on are lost."
)

log = logging.getLogger(__name__)


class LostInput(ServiceError):
    def __init__(self, tp: TopicPartition, wanted: int, start: int, end: int) -> None:
        super().__init__(
            f"{tp.topic} partition {tp.partition} must be read from offset {wanted}, but Kafka "
            f"holds only {start} to {end}: events were deleted, or the topic was made again. "
            "To go on without them, start once with --accept-loss."
        )


class LostState(ServiceError):
    def __init__(self, partition: int, proof: str) -> None:
        super().__init__(
            f"Redis is empty or behind for partition {partition}: {proof}. Restore it with "
            "`pricer rebuild`, or start once with --accept-loss to go on from what it holds."
        )


class CopiedInput(ServiceError):
    def __init__(self, tp: TopicPartition, offset: int) -> None:
        super().__init__(
            f"{tp.topic} was made again, and seems to be a copy with other offsets: a recent "
            f"record from partition {tp.partition} is now at {offset}. To go on from there, start "
            "once with --accept-loss."
        )


async def check_in_log(services: Services, offsets: Mapping[TopicPartition, int]) -> None:
    """Kafka would move an offset that has left the log, and say nothing."""
    for tp, (start, end) in (await services.ranges(list(offsets))).items():
        if not start <= offsets[tp] <= end:
            raise LostInput(tp, offsets[tp], start, end)


async def resume_offsets(
    services: Services, number: int, stored: Stored, accept_loss: bool
) -> Offsets:
    """Where to go on reading, and where the outbox's quotes begin. Refuses if anything is lost.

    It brings the stored bookmarks up to date.
    """
    inputs, quotes = services.inputs(number), TopicPartition(services.topics.quotes, number)
    ranges = await services.ranges([*inputs, quotes])
    ids = await services.topic_ids()
    told = await services.group_offsets(inputs, ids)
    offsets = {tp.topic: stored.offsets.get(tp.topic, start) for tp, (start, _) in ranges.items()}
    marks = stored.bookmarks
    for tp in inputs:
        if marks.ids.get(tp.topic, id := ids.get(tp.topic)) != id and id:
            offsets[tp.topic] = await _resume_in_new_topic(services, tp, stored, accept_loss)
            told.pop(tp, None)
        if tp.topic not in marks.last_read and offsets[tp.topic] > ranges[tp][0]:
            async with aclosing(services.read(tp, offsets[tp.topic] - 1)) as fetches:
                for record in (await anext(fetches, []))[:1]:
                    marks.note(record)
    if marks.ids.get(prices := services.topics.prices, ids.get(prices)) != ids.get(prices):
        for account in stored.snapshot.accounts.values():
            account.announced = 0
    marks.ids |= ids
    start, end = ranges[quotes]
    offsets[quotes.topic] = (
        offsets[quotes.topic] if start <= offsets[quotes.topic] <= end else start
    )
    if accept_loss:
        offsets[quotes.topic] = max(offsets[quotes.topic], start if stored.outbox else end)
        for tp in inputs:
            start, end = ranges[tp]
            furthest = max(offsets[tp.topic], told.get(tp, 0))
            offsets[tp.topic] = furthest if start <= furthest <= end else start
        return offsets

    for tp in inputs:
        if told.get(tp, 0) > offsets[tp.topic]:
            raise LostState(number, f"workers have read {tp.topic} up to offset {told[tp]}")
    await check_in_log(services, {tp: offsets[tp.topic] for tp in inputs})
    async with aclosing(published(services, number, offsets[quotes.topic])) as quoted:
        async for quote, record in quoted:
            if quote.ts > stored.snapshot.progress.clock:
                raise LostState(number, f"it lacks the quote at offset {record.offset}")
    return offsets


async def _resume_in_new_topic(
    services: Services, tp: TopicPartition, stored: Stored, accept_loss: bool
) -> int:
    """It has taken the name of the one that was read. A copy holds the last record read."""
    last = stored.bookmarks.last_read.pop(tp.topic, (None, None))
    offset, wanted = stored.bookmarks.confirmed.pop(tp.topic, last)
    copies: list[int] = []
    for start in () if offset is None else (offset, 0):
        async with aclosing(services.read(tp, start)) as fetches:
            async for records in fetches:
                if copies := [record.offset for record in records if digest(record) == wanted]:
                    break
        if offset in copies:
            return stored.offsets[tp.topic]
    if not copies:
        log.warning(_MADE_AGAIN, tp.topic, tp.partition, stored.offsets.get(tp.topic, 0))
        return (await services.ranges([tp]))[tp][0]
    if not accept_loss:
        raise CopiedInput(tp, copies[0])
    return copies[0] + 1


async def published(
    services: Services, number: int, start: int
) -> AsyncGenerator[tuple[Quote, Any]]:
    tp = TopicPartition(services.topics.quotes, number)
    async with aclosing(services.read(tp, start)) as fetches:
        async for records in fetches:
            for quote, record in quotes_in(records):
                yield quote, record


async def finish_outbox(
    services: Services, catalog: Catalog, number: int, outbox: Outbox, start: int, clock: int
) -> int:
    """Publish what a crash left unpublished, then void the quotes that came too late to be seen.

    Returns the offset beyond which later quotes will lie.
    """
    sent = (
        {record.value async for _, record in published(services, number, start)}
        if outbox.quotes
        else set()
    )
    unsent = [message for message in outbox.quotes if message[1] not in sent]
    await services.send(
        Outbox(unsent, outbox.prices, outbox.dead_letters).parcels(services.topics, number)
    )
    if outbox.quotes:
        await void_late_quotes(services, catalog, number, start, clock)
    tp = TopicPartition(services.topics.quotes, number)
    return (await services.ranges([tp]))[tp][1]


async def void_late_quotes(
    services: Services, catalog: Catalog, number: int, start: int, clock: int
) -> None:
    """Their buyers had left, so their silence is no refusal. The inbox keeps this on record."""
    first_copies: dict[bytes, tuple[Quote, Any]] = {}
    async for quote, record in published(services, number, start):
        if quote.ts == clock:  # an older one was in time when it was first published
            first_copies.setdefault(record.value, (quote, record))
    voids = []
    for quote, record in first_copies.values():
        product = catalog.products.get(quote.product)
        if product and record.timestamp - quote.ts > product.stale_after:
            void = Source.of(record)
            void.value = json.encode(Outcome(quote.id, quote.product, "void"))
            voids.append(to_inbox("outcome", void))
    await services.send([(services.topics.inbox, number, voids)])
