"""Each partition's state in Redis: the single commit point."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from msgspec import json, msgpack
from redis import exceptions as errors
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from pricer.engine.pages import Page
from pricer.engine.snapshot import Changes, Entry, Inputs, Progress, Snapshot
from pricer.engine.state import ProductState
from pricer.errors import ServiceError, Unavailable
from pricer.money import Currency
from pricer.outages import at_most, explain
from pricer.partitions import partition_of
from pricer.settings import Settings
from pricer.storage import format1
from pricer.storage.bookmarks import Bookmarks
from pricer.storage.bulk import inflated
from pricer.storage.fields import PERIODS, from_fields, read_counts, to_fields
from pricer.storage.stored import FORMAT, Layout, Offsets, Stored

_COMMIT = files("pricer.storage").joinpath("commit.lua").read_text()
# One script, so that what it reads belongs to one commit. With an argument it also claims.
_LOAD = """
if ARGV[1] then
  redis.call('HSET', KEYS[1], 'owner', ARGV[1])
  redis.call('HSETNX', KEYS[1], 'sequence', 0)
end
return {redis.call('HMGET', KEYS[1], 'sequence', 'offsets', 'progress', 'bookmarks'),
  redis.call('HGETALL', KEYS[2]), redis.call('LRANGE', KEYS[3], 0, -1),
  redis.call('HGETALL', KEYS[4]), redis.call('GET', KEYS[5])}
"""

_READ_TOGETHER = 4  # partitions, so that Redis sends one while we decode another

log = logging.getLogger(__name__)


class Fenced(Exception):
    """Another worker has claimed the partition, or Redis has lost some of our commits."""


@asynccontextmanager
async def open_store(settings: Settings) -> AsyncIterator["Store"]:
    # No retries, since the worker decides what is safe to send again. These errors close the
    # connection: after a failover, only a new one leads to the new primary.
    gone = errors.ConnectionError, errors.TimeoutError, errors.ReadOnlyError, errors.MasterDownError
    options: dict[str, Any] = {
        "socket_connect_timeout": 3,
        "socket_timeout": 10,
        "retry": Retry(NoBackoff(), 0, gone),
        **settings.redis_client(),
    }
    client: Any = Redis.from_url(settings.redis, **options)
    try:
        try:
            async with asyncio.timeout(5):
                while (info := await _if_allowed(client.info()) or {}).get("loading"):
                    await asyncio.sleep(0.2)
                if await _is_cluster(client, info):
                    await client.aclose()
                    client = await RedisCluster.from_url(settings.redis, **options)
        except (errors.RedisError, errors.RedisClusterException, OSError) as error:
            cause = f"Cannot reach Redis at {settings.redis_address}: {explain(error)}."
            if isinstance(error, errors.AuthenticationError):
                raise ServiceError(f"{cause} Check the user and the password.") from None
            raise Unavailable(f"{cause} Check --redis (PRICER_REDIS).") from None
        yield Store(client, settings.namespace, info)
    finally:
        await at_most(2, client.aclose())


async def _if_allowed(command: Awaitable[Any]) -> Any:
    """Managed services often deny INFO."""
    with suppress(errors.ResponseError):
        return await command


async def _is_cluster(client: Any, info: dict[str, Any]) -> bool:
    if info:
        return bool(info.get("cluster_enabled"))
    return bool(await _if_allowed(client.execute_command("CLUSTER SLOTS")))


class Store:
    def __init__(self, client: Any, namespace: str, info: dict[str, Any]) -> None:
        self.client, self.namespace, self._info = client, namespace, info
        self.commit_script = client.register_script(_COMMIT)
        self.load_script = client.register_script(_LOAD)

    async def time(self) -> int:
        seconds, microseconds = await self.client.time()
        return int(seconds * 1000 + microseconds // 1000)

    def key(self, partition: int, name: str) -> str:
        """The braces keep a partition's keys on one node of a Redis Cluster."""
        return f"{self.namespace}:{{{partition}}}:{name}"

    def keys(self, partition: int) -> list[str]:
        return [self.key(partition, n) for n in ("head", "products", "journal", "pages", "outbox")]

    def check_durability(self) -> None:
        if self._info.get("maxmemory") and self._info["maxmemory_policy"].startswith("allkeys"):
            raise ServiceError(
                "This Redis evicts keys when it is full, which would lose sales in silence. "
                "Set its maxmemory-policy to noeviction."
            )
        if not self._info:
            log.warning("Redis denies INFO, so its appendonly and maxmemory-policy go unchecked.")
        elif not self._info.get("aof_enabled"):
            log.warning("Redis has appendonly off: after a restart it must catch up from Kafka.")

    async def layout(self, currency: Currency | None = None) -> Layout | None:
        stored = await self.client.get(f"{self.namespace}:layout")
        if stored is None:
            return None
        if (version := json.decode(stored)["format"]) > FORMAT:
            raise ServiceError(f"Redis holds state in format {version}. Upgrade pricer to read it.")
        layout = json.decode(stored, type=Layout)
        if not layout.partitions:
            raise ServiceError("An import was cut short. Run `pricer import --replace` again.")
        if currency:
            layout.check(currency, "Redis")
        return layout

    async def ensure_layout(
        self, partitions: int, currency: Currency, upgrade: bool = False
    ) -> None:
        wanted = Layout.of(currency, partitions)
        await self.client.set(f"{self.namespace}:layout", json.encode(wanted), nx=True)
        if (layout := await self.layout(currency)) and layout.partitions != partitions:
            raise ServiceError(
                f"The topics have {partitions} partitions, but the state in Redis was made for "
                f"{layout.partitions}. See `pricer repartition --help`, or use another --namespace."
            )
        if upgrade and layout != wanted:  # from now on, an older release does not start
            await self.replace_layout(wanted)

    async def replace_layout(self, layout: Layout) -> None:
        await self.client.set(f"{self.namespace}:layout", json.encode(layout))

    async def replace(self, partition: int, stored: Stored) -> None:
        """All at once. It leaves the partition with no owner, which fences any that it had."""
        head, products, journal, pages, outbox = keys = self.keys(partition)
        state, writes = stored.snapshot, self.client.pipeline(transaction=True)
        for key in (*keys, self.key(partition, format1.UNUSED_KEY)):
            writes.unlink(key)
        writes.hset(head, "offsets", json.encode(stored.offsets))
        writes.hset(head, "progress", _with_format(state.progress))
        writes.hset(head, "bookmarks", json.encode(stored.bookmarks))
        for name, value in _pairs(to_fields(state.states, state.states)):
            writes.hset(products, name, value)
        for entry in state.journal:
            writes.rpush(journal, msgpack.encode(entry))
        for number, page in state.pages.items():
            writes.hset(pages, number, msgpack.encode(page))
        writes.set(outbox, stored.outbox)
        await writes.execute()

    async def holds_offers(self, partitions: int) -> bool:
        return any(each.inputs != Inputs() for each in await self.progress(partitions))

    async def load(self, partition: int) -> Stored:
        return (await self._load(partition))[1]

    async def claim(self, partition: int) -> tuple["Claim", Stored]:
        """Take the partition over. From here on, its earlier owner's commits fail."""
        sequence, stored, is_older = await self._load(partition, owner := secrets.token_hex(8))
        claim = Claim(self, partition, owner, sequence, stored.bookmarks)
        if is_older:
            old, (entry,) = stored.snapshot, stored.snapshot.journal
            whole = Changes(old.progress, old.states, [*old.states], entry, True, old.pages)
            await claim.commit(claim.prepare(whole, stored.offsets, stored.outbox))
            await self.client.unlink(self.key(partition, format1.UNUSED_KEY))
        return claim, stored

    async def _load(self, partition: int, *owner: str) -> tuple[int, Stored, bool]:
        """Also the number of its last commit, and whether that was in an older format."""
        head, products, journal, pages, outbox = await self.load_script(self.keys(partition), owner)
        sequence, offsets, progress, bookmarks = head
        if format1.wrote(progress):
            document = await self.client.hget(f"{self.namespace}:catalog", "document")
            stored = await format1.from_redis(
                self.client, self.key(partition, ""), document and inflated(document)
            )
            return (
                (int(sequence or 0), stored, True)
                if stored
                else await self._load(partition, *owner)
            )
        snapshot = Snapshot(
            progress=_read_progress(progress),
            states=from_fields(_pairs(products)),
            pages={int(number): msgpack.decode(page, type=Page) for number, page in _pairs(pages)},
            journal=(msgpack.decode(entry, type=Entry) for entry in journal),
        )
        read, marks = json.decode(offsets or "{}"), json.decode(bookmarks or "{}", type=Bookmarks)
        return int(sequence or 0), Stored(snapshot, read, outbox or b"", marks), False

    async def states(self, partitions: int) -> dict[str, ProductState]:
        async def read(partition: int) -> dict[str, ProductState]:
            if format1.wrote(await self.client.hget(self.key(partition, "head"), "progress")):
                return (await self.load(partition)).snapshot.states
            return from_fields((await self.client.hgetall(self.key(partition, "products"))).items())

        states: dict[str, ProductState] = {}
        for first in range(0, partitions, _READ_TOGETHER):
            some = range(first, min(first + _READ_TOGETHER, partitions))
            for own in await asyncio.gather(*map(read, some)):
                states |= own
        return states

    async def states_of(self, partition: int, names: list[str]) -> dict[str, ProductState]:
        """None of them, until a partition in an older format has been taken over."""
        reads, fields = self.client.pipeline(), [*names, *(name + PERIODS for name in names)]
        reads.hget(self.key(partition, "head"), "progress")
        progress, values = await reads.hmget(self.key(partition, "products"), fields).execute()
        found = zip(map(str.encode, fields), values, strict=True)
        return {} if format1.wrote(progress) else from_fields(each for each in found if each[1])

    async def counts_of(self, names: Iterable[str], partitions: int) -> dict[str, ProductState]:
        """These products' states, without their periods."""
        pipeline = self.client.pipeline(transaction=False)
        for name in names:
            pipeline.hget(self.key(partition_of(name, partitions), "products"), name)
        found = zip(names, await pipeline.execute(), strict=True)
        return {name: read_counts(stored) for name, stored in found if stored}

    async def offsets(self, partition: int) -> Offsets:
        stored = await self.client.hget(self.key(partition, "head"), "offsets")
        return json.decode(stored or "{}", type=Offsets)

    async def progress(self, partitions: int) -> list[Progress]:
        pipeline = self.client.pipeline(transaction=False)
        for partition in range(partitions):
            pipeline.hget(self.key(partition, "head"), "progress")
        return list(map(_read_progress, await pipeline.execute()))


def _with_format(progress: Progress) -> bytes:
    """An older worker that is still running cannot read this, and stops."""
    return json.encode((FORMAT, progress))


def _read_progress(stored: bytes | None) -> Progress:
    if stored and format1.wrote(stored):
        return format1.read_progress(stored)
    return json.decode(stored, type=tuple[int, Progress])[1] if stored else Progress()


def _pairs(flat: list[Any]) -> Iterable[tuple[Any, Any]]:
    return zip(flat[::2], flat[1::2], strict=True)


@dataclass(slots=True)
class Commit:
    """One batch, encoded. Safe to send more than once."""

    sequence: int
    fields: list[bytes | str | int]


class Claim:
    """The right to write one partition, until someone else claims it."""

    def __init__(
        self, store: Store, partition: int, owner: str, sequence: int, bookmarks: Bookmarks
    ) -> None:
        self.bookmarks = bookmarks
        self._store, self._keys = store, store.keys(partition)
        self._owner, self._sequence = owner, sequence

    def prepare(self, changes: Changes, offsets: Offsets, outbox: bytes) -> Commit:
        self._sequence += 1
        fields: list[bytes | str | int] = [
            json.encode(offsets),
            _with_format(changes.progress),
            outbox,
            msgpack.encode(changes.entry) if changes.entry else b"",
            int(changes.restarts_journal),
            json.encode(self.bookmarks),
            len(changes.new_pages),
            len(changes.dropped_pages),
            *(part for n, page in changes.new_pages.items() for part in (n, msgpack.encode(page))),
            *changes.dropped_pages,
            *to_fields(changes.states, changes.new_periods),
        ]
        return Commit(self._sequence, fields)

    async def commit(self, commit: Commit) -> None:
        arguments = [self._owner, commit.sequence, *commit.fields]
        if not await self._store.commit_script(self._keys, arguments):
            raise Fenced
