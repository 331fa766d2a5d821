"""Each partition's state in Redis: the single commit point."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from msgspec import Struct, json, msgpack
from redis import exceptions as errors
from redis.asyncio import Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from pricer.engine.account import Account
from pricer.engine.archive import Segment
from pricer.engine.state import Changes, Entry, Inputs, Progress, Snapshot
from pricer.errors import InputError, ServiceError, Unavailable
from pricer.money import Currency
from pricer.stream.accounts import from_fields, read_counts, to_fields
from pricer.stream.bookmarks import Bookmarks
from pricer.stream.kafka import partition_of
from pricer.stream.outages import at_most, explain
from pricer.stream.settings import Settings

FORMAT = 1

_COMMIT = files("pricer.stream").joinpath("commit.lua").read_text()
# One script, so that what it reads belongs to one commit. With an argument it also claims.
_LOAD = """
if ARGV[1] then
  redis.call('HSET', KEYS[1], 'owner', ARGV[1])
  redis.call('HSETNX', KEYS[1], 'sequence', 0)
end
return {redis.call('HMGET', KEYS[1], 'sequence', 'offsets', 'progress', 'bookmarks'),
  redis.call('HGETALL', KEYS[2]), redis.call('LRANGE', KEYS[3], 0, -1),
  redis.call('LRANGE', KEYS[4], 0, -1), redis.call('GET', KEYS[5])}
"""

log = logging.getLogger(__name__)

Offsets = dict[str, int]  # by topic: the next record to read


class Layout(Struct):
    """What the stored numbers mean. Fixed by the first worker."""

    format: int
    partitions: int
    currency: str
    decimals: int

    def check(self, currency: Currency, holder: str) -> None:
        if Currency(self.currency, self.decimals) != currency:
            raise InputError(
                f"{holder} holds amounts in {self.currency} with {self.decimals} decimals, but "
                f"the catalog has {currency.code} with {currency.decimals}. "
                "Restore the catalog's currency, or start afresh in another --namespace."
            )


class Fenced(Exception):
    """Another worker has claimed the partition, or Redis has lost some of our commits."""


@dataclass(slots=True)
class Stored:
    sequence: int
    offsets: Offsets
    snapshot: Snapshot
    outbox: bytes
    bookmarks: Bookmarks = field(default_factory=Bookmarks)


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
        return [
            self.key(partition, n) for n in ("head", "products", "journal", "archive", "outbox")
        ]

    def check_durability(self) -> None:
        if self._info.get("maxmemory") and self._info["maxmemory_policy"].startswith("allkeys"):
            raise ServiceError(
                "This Redis evicts keys when it is full, which would lose sales in silence. "
                "Set its maxmemory-policy to noeviction."
            )
        if not self._info:
            log.warning("Redis denies INFO, so its appendonly and maxmemory-policy go unchecked.")
        elif not self._info.get("aof_enabled"):
            log.warning("Redis has appendonly off: after a restart it will need `pricer rebuild`.")

    async def layout(self, currency: Currency | None = None) -> Layout | None:
        stored = await self.client.get(f"{self.namespace}:layout")
        if stored is None:
            return None
        if (version := json.decode(stored)["format"]) != FORMAT:
            raise ServiceError(f"Redis holds state in format {version}. Upgrade pricer to read it.")
        layout = json.decode(stored, type=Layout)
        if currency:
            layout.check(currency, "Redis")
        return layout

    async def ensure_layout(self, partitions: int, currency: Currency) -> None:
        wanted = Layout(FORMAT, partitions, currency.code, currency.decimals)
        await self.client.set(f"{self.namespace}:layout", json.encode(wanted), nx=True)
        if (layout := await self.layout(currency)) and layout.partitions != partitions:
            raise ServiceError(
                f"The topics have {partitions} partitions, but the state in Redis was made for "
                f"{layout.partitions}. Use topics with {layout.partitions}, or another --namespace."
            )

    async def replace_layout(self, layout: Layout) -> None:
        await self.client.set(f"{self.namespace}:layout", json.encode(layout))

    async def replace(self, partition: int, stored: Stored) -> None:
        """All at once. It leaves the partition with no owner, which fences any that it had."""
        head, products, journal, archive, outbox = self.keys(partition)
        state, writes = stored.snapshot, self.client.pipeline(transaction=True)
        writes.unlink(head)
        writes.hset(head, "offsets", json.encode(stored.offsets))
        writes.hset(head, "progress", json.encode(state.progress))
        writes.hset(head, "bookmarks", json.encode(stored.bookmarks))
        for key in (products, journal, archive):
            writes.unlink(key)
        fields = to_fields(state.accounts, state.accounts)
        for name, value in zip(fields[::2], fields[1::2], strict=True):
            writes.hset(products, name, value)
        for entry in state.journal:
            writes.rpush(journal, msgpack.encode(entry))
        for segment in state.archive:
            writes.rpush(archive, msgpack.encode(segment))
        writes.set(outbox, stored.outbox)
        await writes.execute()

    async def holds_offers(self, partitions: int) -> bool:
        return any(each.inputs != Inputs() for each in await self.progress(partitions))

    async def load(self, partition: int, *owner: str) -> Stored:
        head, products, journal, archive, outbox = await self.load_script(
            self.keys(partition), owner
        )
        sequence, offsets, progress, bookmarks = head
        snapshot = Snapshot(
            progress=json.decode(progress or "{}", type=Progress),
            accounts=from_fields(zip(products[::2], products[1::2], strict=True)),
            archive=[msgpack.decode(segment, type=Segment) for segment in archive],
            journal=(msgpack.decode(entry, type=Entry) for entry in journal),
        )
        read, marks = json.decode(offsets or "{}"), json.decode(bookmarks or "{}", type=Bookmarks)
        return Stored(int(sequence or 0), read, snapshot, outbox or b"", marks)

    async def claim(self, partition: int) -> tuple["Claim", Stored]:
        """Take the partition over. From here on, its earlier owner's commits fail."""
        owner = secrets.token_hex(8)
        stored = await self.load(partition, owner)
        return Claim(self, partition, owner, stored.sequence, stored.bookmarks), stored

    async def accounts(self, partitions: int) -> dict[str, Account]:
        accounts: dict[str, Account] = {}
        for partition in range(partitions):
            products = await self.client.hgetall(self.key(partition, "products"))
            accounts |= from_fields(products.items())
        return accounts

    async def counts_of(self, names: Iterable[str], partitions: int) -> dict[str, Account]:
        """These products' accounts, without their periods."""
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
        return [json.decode(stored or "{}", type=Progress) for stored in await pipeline.execute()]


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
            json.encode(changes.progress),
            outbox,
            msgpack.encode(changes.entry) if changes.entry else b"",
            int(changes.restarts_journal),
            msgpack.encode(changes.new_segment) if changes.new_segment else b"",
            changes.dropped_segments,
            json.encode(self.bookmarks),
            *to_fields(changes.accounts, changes.new_periods),
        ]
        return Commit(self._sequence, fields)

    async def commit(self, commit: Commit) -> None:
        arguments = [self._owner, commit.sequence, *commit.fields]
        if not await self._store.commit_script(self._keys, arguments):
            raise Fenced
