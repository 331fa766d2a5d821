"""What one partition's topics say happened between two sets of offsets."""

from collections.abc import AsyncIterator, Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from aiokafka import TopicPartition
from msgspec import DecodeError, json

from pricer.engine.recorded import Log, Note
from pricer.events import DeadLetter, Envelope, Record, Refusal, Unquoted
from pricer.settings import Settings, Topics
from pricer.storage.bookmarks import digest
from pricer.storage.outbox import NOTE, Message
from pricer.storage.stored import Offsets
from pricer.stream import kafka
from pricer.stream.dead_letters import Identity, Letter, Place, identity, place_of, read_letters
from pricer.stream.intake import Intake, quotes_in, to_inbox

Sighting = tuple[Place, str]  # where an event was first read, and its digest
Read = Callable[[TopicPartition, int, int], AsyncIterator[list[Any]]]


@dataclass(slots=True)
class Past:
    log: Log  # its arrivals are the ones that have a quote
    unanswered: list[Message]  # for the inbox
    refused: list[DeadLetter]
    misplaced: dict[int, list[Message]]  # and not yet passed on
    passed_on: int
    first_answered: int | None  # when the broker took the first quote for one of these arrivals


async def reread(
    read: Read,
    topics: Topics,
    number: int,
    partitions: int,
    starts: Offsets,
    ends: Offsets,
    letters: Mapping[Identity, Letter],
    rerouted: Container[Sighting] = (),
    variants: Container[str] = (),
) -> Past:
    """An event that the workers refused stays refused, though it might pass now.

    One that they `rerouted` is read where it went. Any left that name `variants` go back to them.
    """
    intake, log, seen = Intake(topics, number, partitions, {}), Log(), set[bytes]()
    published: dict[tuple[str, str], int] = {}
    passed_on = 0
    for topic in topics.inputs:
        async for records in read(TopicPartition(topic, number), starts[topic], ends[topic]):
            own = records
            if rerouted and topic != topics.inbox:
                own = [each for each in records if (place_of(each), digest(each)) not in rerouted]
            intake.read(topic, own)
            passed_on += len(records) - len(own)
    tp = TopicPartition(topics.quotes, number)
    async for records in read(tp, starts[tp.topic], ends[tp.topic]):
        for quote, record in quotes_in(records):
            published[quote.product, quote.id] = record.timestamp
            if record.headers:
                with suppress(KeyError, TypeError, DecodeError):
                    log.note(json.decode(dict(record.headers)[NOTE], type=Note))
            if record.value not in seen:
                seen.add(record.value)
                log.quotes.append(quote)

    def accepted(envelope: Envelope) -> bool:
        if letter := letters.get(identity(envelope)):
            reason = cast(Refusal, letter.reason)
            intake.unreadable.append(DeadLetter(Record.of(envelope), reason, letter.message))
        return letter is None

    unanswered = []
    for outcome, envelope in (each for each in intake.outcomes if accepted(each[1])):
        needs_quote = isinstance(outcome, Unquoted) and outcome.result == "bought"
        if (needs_quote or outcome.product in variants) and (
            outcome.product,
            outcome.id,
        ) not in published:
            unanswered.append(to_inbox("outcome", envelope))
        else:
            log.outcomes.append((outcome, envelope))
    log.commands = [each for each in intake.commands if accepted(each[1])]
    for arrival, envelope in (each for each in intake.arrivals if accepted(each[1])):
        if (arrival.product, arrival.id) in published:
            log.arrivals.append((arrival, envelope))
        else:
            unanswered.append(to_inbox("arrival", envelope))
    answered = (published[arrival.product, arrival.id] for arrival, _ in log.arrivals)
    return Past(
        log, unanswered, intake.unreadable, intake.misplaced, passed_on, min(answered, default=None)
    )


async def read_period(settings: Settings, since: int, until: int) -> list[Log]:
    """Each partition's log between two broker times."""
    topics, logs = settings.topics, []
    async with kafka.reader(settings) as reader:
        tps = await kafka.partitions_of(reader, [*topics.inputs, topics.quotes])
        letters, last = await read_letters(reader, topics), await reader.end_offsets(tps)
        times = [await reader.offsets_for_times(dict.fromkeys(tps, t)) for t in (since, until)]
        count, read = max(tp.partition for tp in tps) + 1, partial(kafka.read_range, reader)
        for number in range(count):
            own = [tp for tp in tps if tp.partition == number]
            first, end = (
                {tp.topic: at[tp].offset if at[tp] else last[tp] for tp in own} for at in times
            )
            logs.append((await reread(read, topics, number, count, first, end, letters)).log)
    return logs
