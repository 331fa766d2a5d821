"""What a partition's offsets are offsets into."""

from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from pricer.events import Envelope


class Bookmarks(Struct):
    """Each is by topic."""

    ids: dict[str, str] = {}
    last_read: dict[str, tuple[int, str]] = {}  # an offset and a digest: a copy of the topic has it
    # The same, as of the last check of the ids. A later record may be from a topic made since.
    confirmed: dict[str, tuple[int, str]] = {}

    def was_made_again(self, topic: str, ids: dict[str, str]) -> bool:
        """Going by today's ids. False if either id is not known."""
        return topic in ids and self.ids.get(topic, ids[topic]) != ids[topic]

    def note(self, record: Envelope) -> None:
        self.last_read[record.topic] = record.offset, digest(record)


def digest(record: Envelope) -> str:
    return xxh3_64_hexdigest(record.value or b"")
