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
from pricer.stream.intake import quotes_in, to_inbox
from pricer.stream.kafka.topic_ids import TopicIds
from pricer.stream.outbox import Outbox
from pricer.stream.services import Services
from pricer.stream.store import Offsets, Stored
from pricer.times import wall_clock

_LEEWAY = 600_000  # milliseconds, for a producer's slow clock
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
            f"{tp.topic} is not the topic that was read before, yet it holds old records, as a "
            f"copy from another cluster would. If its offsets are the same ({offset} is next in "
            f"partition {tp.partition}), start once with --accept-loss."
        )


async def check_in_log(services: Services, offsets: Mapping[TopicPartition, int]) -> None:
    """Kafka would move an offset that has left the log, and say nothing."""
    for tp, (start, end) in (await services.ranges(list(offsets))).items():
        if not start <= offsets[tp] <= end:
            raise LostInput(tp, offsets[tp], start, end)


async def resume_offsets(
    services: Services, number: int, stored: Stored, ids: TopicIds, accept_loss: bool
) -> Offsets:
    """Where to go on reading, and where the outbox's quotes begin. Refuses if anything is lost."""
    inputs, quotes = services.inputs(number), TopicPartition(services.topics.quotes, number)
    ranges = await services.ranges([*inputs, quotes])
    told = await services.group_offsets(inputs, ids)
    offsets = {tp.topic: stored.offsets.get(tp.topic, start) for tp, (start, _) in ranges.items()}
    for tp, (start, _) in ranges.items():
        if stored.topic_ids.get(tp.topic, id := ids.get(tp.topic)) == id or id is None:
            continue
        if not await _is_a_copy(services, tp, stored.snapshot.progress.watermark):
            log.warning(_MADE_AGAIN, tp.topic, number, offsets[tp.topic])
            offsets[tp.topic] = start
            told.pop(tp, None)
        elif not accept_loss:
            raise CopiedInput(tp, offsets[tp.topic])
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


async def _is_a_copy(services: Services, tp: TopicPartition, watermark: int) -> bool:
    """Whether it starts well before the time up to which its namesake was read."""
    async with aclosing(services.read(tp, 0)) as fetches:
        async for records in fetches:
            if records:
                return 0 < (records[0].timestamp or 0) < min(watermark, wall_clock()) - _LEEWAY
    return False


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
