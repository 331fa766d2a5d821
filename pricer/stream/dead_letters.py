"""Reads the dead-letter topic, and sends its events in again."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from pricer.events import Envelope, Record
from pricer.settings import Topics
from pricer.storage.outbox import Message, Parcel
from pricer.stream import kafka
from pricer.stream.intake import to_inbox
from pricer.stream.publisher import publish

Place = tuple[str, int, int]  # topic, partition, offset
Identity = tuple[Place, bytes]

_TELLING_BYTES = 1000  # fewer than a letter that is cut short keeps
_RESENT = "resent"  # the reason on a marker that retires a letter


class Letter(Struct):
    reason: str
    message: str
    source: Record  # where the event was first read
    truncated: bool
    copies: list[Place]  # in the dead-letter topic; a crash can publish a letter twice
    resent: bool = False


def place_of(record: Any) -> Place:
    return record.topic, record.partition, record.offset


def identity(event: Envelope) -> Identity:
    """Its place is not enough: a topic that is made again uses the same offsets."""
    return place_of(event), (event.value or b"")[:_TELLING_BYTES]


async def read_letters(reader: Any, topics: Topics) -> dict[Identity, Letter]:
    return letters_in([record async for record in kafka.read_topic(reader, topics.dead_letters)])


def letters_in(records: Iterable[Any]) -> dict[Identity, Letter]:
    letters: dict[Identity, Letter] = {}
    retired: set[Place] = set()
    for record in records:
        try:
            told = {name: value.decode() for name, value in record.headers}
            place = told["topic"], int(told["partition"]), int(told["offset"])
            if told["reason"] == _RESENT:
                retired.add(place)
                continue
            source = Record(*place, int(told["timestamp"]), record.key, record.value)
            letter = Letter(told["reason"], told["message"], source, "truncated" in told, [])
        except (KeyError, ValueError, AttributeError):
            continue  # not ours
        letters.setdefault(identity(source), letter).copies.append(place_of(record))
    for letter in letters.values():
        letter.resent = not retired.isdisjoint(letter.copies)
    return letters


async def resend(
    producer: Any, topics: Topics, letters: Iterable[Letter], translated: Iterable[Parcel] = ()
) -> None:
    """Through the inbox with their first timestamps, so that an old arrival is still stale.

    Those from a shop's own topics must come `translated`.
    """
    events: defaultdict[int, list[Message]] = defaultdict(list)
    markers: defaultdict[int, list[Message]] = defaultdict(list)
    for letter in letters:
        source, (topic, partition, offset) = letter.source, letter.copies[0]
        is_outcome = source.topic == topics.outcomes or (
            source.topic != topics.arrivals and b'"result"' in (source.value or b"")
        )
        # Its new origin is the letter, so that a second refusal is told from the first.
        again = Record(topic, partition, offset, source.timestamp, source.key, source.value)
        if source.topic in topics:
            events[partition].append(to_inbox("outcome" if is_outcome else "arrival", again))
        told = {"topic": topic, "partition": partition, "offset": offset, "reason": _RESENT}
        markers[partition].append((None, None, [(k, str(v).encode()) for k, v in told.items()]))
    await publish(producer, [*translated, *((topics.inbox, *each) for each in events.items())])
    await publish(producer, [(topics.dead_letters, *parcel) for parcel in markers.items()])
