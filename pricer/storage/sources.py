"""How far each partition of a shop's own topics has been read, as Redis has it."""

from collections import Counter

from msgspec import Struct, json

from pricer.storage.store import Store

Place = tuple[str, int]  # a topic and a partition


class Position(Struct):
    offset: int
    topic_id: str
    counts: dict[str, int] = {}  # of what became of its records, up to there


async def read_position(store: Store, place: Place) -> bytes | None:
    stored: bytes | None = await store.client.hget(_key(store), "{}/{}".format(*place))
    return stored


async def write_positions(store: Store, encoded: dict[Place, str]) -> None:
    fields = {"{}/{}".format(*place): text for place, text in encoded.items()}
    await store.client.hset(_key(store), mapping=fields)


async def counts_by_topic(store: Store) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = {}
    for field, text in sorted((await store.client.hgetall(_key(store))).items()):
        own = counts.setdefault(field.decode().rpartition("/")[0], Counter())
        own.update(json.decode(text, type=Position).counts)
    return counts


def _key(store: Store) -> str:
    return f"{store.namespace}:sources"
