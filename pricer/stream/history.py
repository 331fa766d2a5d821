"""What one partition's topics say happened between two sets of offsets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from aiokafka import TopicPartition

from pricer.engine.recorded import Log
from pricer.events import DeadLetter, Envelope, Quote, Refusal, Source
from pricer.stream import kafka
from pricer.stream.dead_letters import Identity, Letter, identity, read_letters
from pricer.stream.intake import Intake, quotes_in
from pricer.stream.publisher import Message
from pricer.stream.settings import Settings, Topics
from pricer.stream.store import Offsets

Event = TypeVar("Event")


@dataclass(slots=True)
class History:
    log: Log  # its arrivals are the ones that have a quote
    unanswered: list[Envelope]
    refused: list[DeadLetter]
    misplaced: dict[int, list[Message]]
    first_answered: int | None  # when the broker took the first quote for one of these arrivals


async def read_history(
    reader: Any,
    topics: Topics,
    number: int,
    partitions: int,
    starts: Offsets,
    ends: Offsets,
    letters: Mapping[Identity, Letter],
) -> History:
    """An event that the workers refused stays refused, though it might pass now."""
    intake = Intake(topics, number, partitions)
    quotes: dict[bytes, Quote] = {}
    published: dict[tuple[str, str], int] = {}
    for topic in (*topics.inputs, topics.quotes):
        tp = TopicPartition(topic, number)
        async for records in kafka.read_range(reader, tp, starts[topic], ends[topic]):
            if topic == topics.quotes:
                for quote, record in quotes_in(records):
                    quotes[record.value], published[quote.product, quote.id] = (
                        quote,
                        record.timestamp,
                    )
            else:
                intake.read(topic, records)

    def accepted(events: list[tuple[Event, Envelope]]) -> list[tuple[Event, Envelope]]:
        for _, envelope in events:
            if letter := letters.get(identity(envelope)):
                reason = cast(Refusal, letter.reason)
                intake.unreadable.append(DeadLetter(Source.of(envelope), reason, letter.message))
        return [event for event in events if identity(event[1]) not in letters]

    log = Log(quotes=list(quotes.values()), outcomes=accepted(intake.outcomes))
    log.commands = accepted(intake.commands)
    unanswered = []
    for arrival, envelope in accepted(intake.arrivals):
        if (arrival.product, arrival.id) in published:
            log.arrivals.append((arrival, envelope))
        else:
            unanswered.append(envelope)
    answered = (published[arrival.product, arrival.id] for arrival, _ in log.arrivals)
    return History(
        log, unanswered, intake.unreadable, intake.misplaced, min(answered, default=None)
    )


async def read_period(settings: Settings, since: int, until: int) -> list[Log]:
    """Each partition's log between two broker times."""
    topics, logs = settings.topics, []
    async with kafka.reader(settings) as reader:
        tps = await kafka.partitions_of(reader, [*topics.inputs, topics.quotes])
        letters, last = await read_letters(reader, topics), await reader.end_offsets(tps)
        starts, ends = [
            await reader.offsets_for_times(dict.fromkeys(tps, t)) for t in (since, until)
        ]
        count = max(tp.partition for tp in tps) + 1
        for number in range(count):
            first, end = (
                {
                    tp.topic: at[tp].offset if at[tp] else last[tp]
                    for tp in tps
                    if tp.partition == number
                }
                for at in (starts, ends)
            )
            logs.append(
                (await read_history(reader, topics, number, count, first, end, letters)).log
            )
    return logs
