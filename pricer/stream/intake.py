"""Sorts a partition's raw records into events, dead letters, and events that belong elsewhere."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from msgspec import DecodeError, Struct, ValidationError, json
from xxhash import xxh3_64_hexdigest

from pricer.events import (
    MAX_EVENT_BYTES,
    Arrival,
    Command,
    DeadLetter,
    Envelope,
    NextPrice,
    Order,
    Outcome,
    Quote,
    Record,
    Refusal,
    read_outcome,
    under,
)
from pricer.partitions import partition_of
from pricer.settings import Topics
from pricer.storage.bookmarks import digest
from pricer.storage.outbox import Message

Kind = Literal["arrival", "outcome", "command"]

_read_arrival = json.Decoder(Arrival).decode
_read_command = json.Decoder(Command).decode
_read_price = json.Decoder(NextPrice).decode
_read_quote = json.Decoder(Quote).decode
_read_outcome = json.Decoder(Outcome).decode


class Origin(Struct, omit_defaults=True):
    """The header on an event in the inbox: what it is, and where it was first read."""

    kind: Kind
    topic: str
    partition: int
    offset: int
    timestamp: int
    digest: str = ""  # of what was read there, if this differs

    @classmethod
    def of(cls, headers: Iterable[tuple[str, bytes]]) -> "Origin":
        return _read_origin(dict(headers)["origin"])


_read_origin = json.Decoder(Origin).decode
NOT_AN_ORIGIN = (KeyError, TypeError, ValueError, DecodeError, RecursionError)


def to_inbox(kind: Kind, envelope: Envelope, renamed: bytes | None = None) -> Message:
    origin = Origin(kind, envelope.topic, envelope.partition, envelope.offset, envelope.timestamp)
    origin.digest = digest(envelope) if renamed else ""
    return envelope.key, renamed or envelope.value, [("origin", json.encode(origin))]


def quotes_in(records: Iterable[Any]) -> Iterator[tuple[Quote, Any]]:
    """Skips whatever else has been written to the quotes topic."""
    for record in records:
        try:
            yield _read_quote(record.value or b""), record
        except (DecodeError, UnicodeDecodeError, RecursionError):
            continue


def price_in(record: Envelope) -> tuple[str, NextPrice | None]:
    """Raises `DecodeError` for whatever else has been written to the prices topic."""
    try:
        return (record.key or b"").decode(), _read_price(record.value) if record.value else None
    except (UnicodeDecodeError, RecursionError) as error:
        raise DecodeError(str(error)) from None


class Intake:
    """An event's product decides its partition. Its key is ignored: clients hash differently."""

    def __init__(
        self, topics: Topics, partition: int, partitions: int, items: Mapping[str, str]
    ) -> None:
        self._items = items  # the product of each variant
        self._topics, self._partition, self._partitions = topics, partition, partitions
        self.arrivals: list[tuple[Arrival, Envelope]] = []
        self.outcomes: list[tuple[Outcome, Envelope]] = []
        self.commands: list[tuple[Command, Envelope]] = []
        self.unreadable: list[DeadLetter] = []
        self.misplaced: dict[int, list[Message]] = {}  # by the partition where they belong

    def read(self, topic: str, records: Sequence[Any]) -> None:
        for record in records:
            if record.timestamp is None:  # a producer may leave it out
                record.timestamp = 0
        if topic == self._topics.arrivals:
            self._sort("arrival", _read_arrival, self.arrivals, records)
        elif topic == self._topics.outcomes:
            self._sort("outcome", _read_outcome, self.outcomes, records)
        else:
            self._read_inbox(records)

    def _read_inbox(self, records: Iterable[Any]) -> None:
        sources: dict[str, list[Record]] = {"arrival": [], "outcome": [], "command": []}
        for record in records:
            try:
                at = Origin.of(record.headers)
                # A command was written here, and its place orders it among quotes.
                source = record if at.kind == "command" else at
                place = source.topic, source.partition, source.offset
                sources[at.kind].append(Record(*place, at.timestamp, record.key, record.value))
            except NOT_AN_ORIGIN:
                self._refuse(record, "invalid", "only the pricer itself writes to its inbox")
        self.read(self._topics.arrivals, sources["arrival"])
        self.read(self._topics.outcomes, sources["outcome"])
        self._sort("command", _read_command, self.commands, sources["command"])

    def _sort(
        self, kind: Kind, decode: Callable[[bytes], Any], events: list[Any], records: Iterable[Any]
    ) -> None:
        here, partitions, items = self._partition, self._partitions, self._items
        for record in records:
            value = record.value
            if not value:
                self._refuse(record, "empty", "the record has no value")
                continue
            if len(value) + len(record.key or b"") > MAX_EVENT_BYTES:
                self._refuse(record, "too_large", f"the limit is {MAX_EVENT_BYTES} bytes")
                continue
            try:
                try:
                    event = written = decode(value)
                except ValidationError:
                    if kind != "outcome" or not isinstance(written := read_outcome(value), Order):
                        raise
                    place = record.topic, record.partition, record.offset, record.timestamp
                    event = written.as_outcome(xxh3_64_hexdigest(repr(place).encode()))
            except ValidationError as error:
                self._refuse(record, "invalid", str(error))
            except (DecodeError, UnicodeDecodeError) as error:
                self._refuse(record, "not_json", str(error))
            except RecursionError:
                self._refuse(record, "too_deep", "the JSON is nested too deeply")
            else:
                name = event.product
                if name in items and kind != "command":
                    # Sent on under its product's name, so that the log needs no catalog.
                    name = items[name]
                home = partition_of(name, partitions) if name else here
                if home == here and name is event.product:
                    events.append((event, record))
                else:
                    renamed = None if name is event.product else json.encode(under(name, written))
                    self.misplaced.setdefault(home, []).append(to_inbox(kind, record, renamed))

    def _refuse(self, record: Envelope, reason: Refusal, message: str) -> None:
        self.unreadable.append(DeadLetter(Record.of(record), reason, message[:300]))
