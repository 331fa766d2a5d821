"""A batch's outputs, stored with its commit so that a crash cannot lose or change them."""

from collections.abc import Sequence

from msgspec import Struct, json, msgpack

from pricer.engine.recorded import notes_on
from pricer.engine.step import Outputs
from pricer.events import DeadLetter
from pricer.settings import Topics

Message = tuple[bytes | None, bytes | None, list[tuple[str, bytes]]]  # key, value, headers
Parcel = tuple[str, int, Sequence[Message]]  # topic, partition, messages

NOTE = "pricer"  # the header that holds one

# A dead letter that the broker refuses as too large would stop the stream for good.
_MOST_VALUE_BYTES = 900_000
_MOST_KEY_BYTES = 65_536

_encode = json.Encoder().encode


class Outbox(Struct):
    quotes: list[Message] = []
    prices: list[Message] = []
    dead_letters: list[Message] = []

    @classmethod
    def of(cls, outputs: Outputs, inbox_offset: int) -> "Outbox":
        quotes: list[Message] = [(q.product.encode(), _encode(q), []) for q in outputs.quotes]
        for place, note in notes_on(outputs, inbox_offset).items():
            quotes[place][2].append((NOTE, _encode(note)))
        return cls(
            quotes,
            [
                *((price.product.encode(), _encode(price), []) for price in outputs.prices),
                *((name.encode(), None, []) for name in outputs.retired),
            ],
            [dead_letter(letter) for letter in outputs.dead_letters],
        )

    @classmethod
    def unpack(cls, stored: bytes) -> "Outbox":
        return msgpack.decode(stored, type=cls) if stored else cls()

    def pack(self) -> bytes:
        return msgpack.encode(self) if self.quotes or self.prices or self.dead_letters else b""

    def parcels(self, topics: Topics, partition: int) -> list[Parcel]:
        return [
            (topics.quotes, partition, self.quotes),
            (topics.prices, partition, self.prices),
            (topics.dead_letters, partition, self.dead_letters),
        ]


def dead_letter(letter: DeadLetter) -> Message:
    source = letter.source
    key = source.key and source.key[:_MOST_KEY_BYTES]
    value = source.value and source.value[:_MOST_VALUE_BYTES]
    headers = {
        "topic": source.topic,
        "partition": source.partition,
        "offset": source.offset,
        "timestamp": source.timestamp,
        "reason": letter.reason,
        "message": letter.message,
    }
    if (key, value) != (source.key, source.value):
        headers["truncated"] = "true"
    return key, value, [(name, str(text).encode()) for name, text in headers.items()]
