"""Takes a partition over: makes Redis and the topics tell one story, and finishes its commit."""

import logging
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any

from aiokafka import TopicPartition
from msgspec import json

from pricer.catalog import Catalog
from pricer.engine.priors import CategoryPriors
from pricer.engine.step import Engine
from pricer.engine.waiting import MOST_WAITING_BYTES
from pricer.errors import ServiceError
from pricer.events import Outcome, Quote, Record
from pricer.storage.bookmarks import digest
from pricer.storage.outbox import Outbox
from pricer.storage.store import Claim
from pricer.storage.stored import Offsets, Stored
from pricer.stream.catch_up import CatchUp
from pricer.stream.clock import JUMP
from pricer.stream.intake import quotes_in, to_inbox
from pricer.stream.kafka.topic_ids import TopicIds
from pricer.stream.services import Services
from pricer.times import wall_clock

_MOST_TO_CATCH_UP = 500_000  # records of one partition, which are held in memory together
_MADE_AGAIN = (
    "%s was deleted and made again, so partition %d is read from its start. "
    "Any records that the old topic held from offset %d on are lost."
)
_CAUGHT_UP = "Redis was behind for partition %d. Caught up with %d quotes and %d outcomes."

log = logging.getLogger(__name__)


class LostInput(ServiceError):
    def __init__(self, tp: TopicPartition, wanted: int, start: int, end: int) -> None:
        super().__init__(
            f"{tp.topic} partition {tp.partition} must be read from offset {wanted}, but Kafka "
            f"holds only {start} to {end}: events were deleted, or the topic was made again. "
            "To go on without them, start once with --accept-loss."
        )


class LostState(ServiceError):
    def __init__(self, partition: int, obstacle: str) -> None:
        super().__init__(
            f"Redis is empty or behind for partition {partition}, and a worker cannot catch up: "
            f"{obstacle}. Restore it with `pricer rebuild`, or start once with --accept-loss to "
            "go on from what it holds."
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


async def take_over(
    services: Services,
    catalog: Catalog,
    number: int,
    accept_loss: bool,
    priors: CategoryPriors | None = None,
) -> tuple[Claim, Engine, Offsets]:
    """The offsets say where to go on reading, and where later quotes will lie."""
    claim, stored = await services.store.claim(number)
    quotes = services.topics.quotes
    offsets, is_behind = await _resume_offsets(services, number, stored, accept_loss)
    end = await finish_outbox(services, catalog, number, stored, offsets[quotes], is_behind)
    catch_up = CatchUp(services, believed_clock(stored))
    engine = Engine(catalog, stored.snapshot, priors, MOST_WAITING_BYTES, is_whole_shop=False)
    if not is_behind:
        return claim, engine, offsets | {quotes: end}
    done = await catch_up.apply(number, engine, offsets)
    claim.bookmarks.last_read, claim.bookmarks.confirmed = {}, {}
    await claim.commit(claim.prepare(engine.products.take_changes(), offsets, b""))
    log.warning(_CAUGHT_UP, number, done["quotes"], done["outcomes"])
    return claim, engine, offsets


def believed_clock(stored: Stored) -> int:
    """The stored one, or none if it lies in the future."""
    clock = stored.snapshot.progress.clock
    return clock if clock <= wall_clock() + JUMP else 0


async def gap(services: Services, number: int, stored: Stored, ids: TopicIds) -> str | None:
    """What Kafka lacks of the events since this state was stored."""
    tps = [*services.inputs(number), TopicPartition(services.topics.quotes, number)]
    for (topic, _), (first, end) in (await services.ranges(tps)).items():
        if stored.bookmarks.was_made_again(topic, ids):
            return f"{topic} was made again after the export"
        if not first <= (wanted := stored.offsets.get(topic, 0)) <= end:
            return (
                f"{topic} partition {number} is needed from offset {wanted}, but Kafka holds "
                f"{first} to {end}"
            )
    return None


async def _resume_offsets(
    services: Services, number: int, stored: Stored, accept_loss: bool
) -> tuple[Offsets, bool]:
    """Also whether the workers had got further. It brings the stored bookmarks up to date."""
    inputs, quotes = services.inputs(number), TopicPartition(services.topics.quotes, number)
    ranges, ids = await services.ranges([*inputs, quotes]), await services.topic_ids()
    told, marks = await services.group_offsets(inputs, ids), stored.bookmarks
    offsets = {tp.topic: stored.offsets.get(tp.topic, start) for tp, (start, _) in ranges.items()}
    for tp in inputs:
        if marks.was_made_again(tp.topic, ids):
            start = await _resume_in_new_topic(services, tp, stored, accept_loss)
            offsets[tp.topic] = stored.offsets[tp.topic] = start
            told.pop(tp, None)
        if tp.topic not in marks.last_read and offsets[tp.topic] > ranges[tp][0]:
            async with aclosing(services.read(tp, offsets[tp.topic] - 1)) as fetches:
                for record in (await anext(fetches, []))[:1]:
                    marks.note(record)
    if marks.ids.get(prices := services.topics.prices, ids.get(prices)) != ids.get(prices):
        for state in stored.snapshot.states.values():
            state.announced = 0
    marks.ids |= ids
    start, end = ranges[quotes]
    if not start <= offsets[quotes.topic] <= end:
        offsets[quotes.topic] = start
    if accept_loss:
        offsets[quotes.topic] = max(offsets[quotes.topic], start if stored.outbox else end)
        for tp in inputs:
            start, end = ranges[tp]
            furthest = max(offsets[tp.topic], told.get(tp, 0))
            offsets[tp.topic] = furthest if start <= furthest <= end else start
        return offsets, False

    is_behind = any(told.get(tp, 0) > offsets[tp.topic] for tp in inputs)
    if not (is_behind or await _lacks_a_quote(services, number, stored, offsets[quotes.topic])):
        await check_in_log(services, {tp: offsets[tp.topic] for tp in inputs})
        return offsets, False
    if missing := await gap(services, number, stored, ids):
        raise LostState(number, missing)
    count = sum(end - offsets[tp.topic] for tp, (_, end) in ranges.items())
    if count > _MOST_TO_CATCH_UP:
        raise LostState(number, f"that would take {count:,} records, over {_MOST_TO_CATCH_UP:,}")
    return offsets, True


async def _lacks_a_quote(services: Services, number: int, stored: Stored, start: int) -> bool:
    clock = stored.snapshot.progress.clock
    latest = {value for _, value, _ in Outbox.unpack(stored.outbox).quotes}
    async with aclosing(published(services, number, start)) as quoted:
        async for quote, record in quoted:
            if quote.ts > clock or (quote.ts == clock and record.value not in latest):
                return True
    return False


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
    services: Services, catalog: Catalog, number: int, stored: Stored, start: int, is_behind: bool
) -> int:
    """Publish what a crash left unpublished, then void the quotes that came too late to be seen.

    Returns the offset beyond which later quotes will lie.
    """
    outbox, clock = Outbox.unpack(stored.outbox), stored.snapshot.progress.clock
    sent = (
        {record.value async for _, record in published(services, number, start)}
        if outbox.quotes
        else set()
    )
    unsent = [message for message in outbox.quotes if message[1] not in sent]
    prices = [] if is_behind else outbox.prices  # later ones may be out, and catching up renews all
    await services.send(
        Outbox(unsent, prices, outbox.dead_letters).parcels(services.topics, number)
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
        # An older one was in time when it was first published, and a storefront's was shown.
        if quote.ts == clock and quote.kind in (None, "kept"):
            first_copies.setdefault(record.value, (quote, record))
    voids = []
    for quote, record in first_copies.values():
        product = catalog.products.get(quote.product)
        if product and record.timestamp - quote.ts > product.stale_after:
            void = Record.of(record)
            void.value = json.encode(Outcome(quote.id, quote.product, "void"))
            voids.append(to_inbox("outcome", void))
    await services.send([(services.topics.inbox, number, voids)])
