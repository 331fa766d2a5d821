"""Each partition's state in Redis: the single commit point."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from msgspec import Struct, json, msgpack
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from pricer.engine.account import Account
from pricer.engine.archive import Segment
from pricer.engine.state import Changes, Entry, Progress, Snapshot
from pricer.errors import InputError, ServiceError
from pricer.money import Currency
from pricer.stream.settings import Settings

FORMAT = 1

_COMMIT = files("pricer.stream").joinpath("commit.lua").read_text()
# One script, so that what it reads belongs to one commit. With an argument it also claims.
_LOAD = """
if ARGV[1] then
  redis.call('HSET', KEYS[1], 'owner', ARGV[1])
  redis.call('HSETNX', KEYS[1], 'sequence', 0)
end
return {redis.call('HMGET', KEYS[1], 'sequence', 'offsets', 'progress'),
  redis.call('HGETALL', KEYS[2]), redis.call('LRANGE', KEYS[3], 0, -1),
  redis.call('LRANGE', KEYS[4], 0, -1), redis.call('GET', KEYS[5])}
"""

Offsets = dict[str, int]  # by topic: the next record to read


class Layout(Struct):
    """What the stored numbers mean. Fixed by the first worker."""

    format: int
    partitions: int
    currency: str
    decimals: int


class Fenced(Exception):
    """Another worker has claimed the partition, or Redis has lost some of our commits."""


@dataclass(slots=True)
class Stored:
    sequence: int
    offsets: Offsets
    snapshot: Snapshot
    outbox: bytes


@asynccontextmanager
async def open_store(settings: Settings) -> AsyncIterator["Store"]:
    client = Redis.from_url(
        settings.redis,
        socket_connect_timeout=3,
        socket_timeout=10,
        retry=Retry(NoBackoff(), 0),  # the worker decides what is safe to send again
    )
    try:
        try:
            await asyncio.wait_for(client.ping(), 5)
        except (RedisError, OSError) as error:
            raise ServiceError(
                f"Cannot reach Redis at {settings.redis_address}: {str(error) or 'no answer'} "
                "Check --redis (PRICER_REDIS)."
            ) from None
        yield Store(client, settings.namespace)
    finally:
        await client.aclose()


class Store:
    def __init__(self, client: Any, namespace: str) -> None:
        self.client, self.namespace = client, namespace
        self.commit_script = client.register_script(_COMMIT)
        self.load_script = client.register_script(_LOAD)

    def key(self, partition: int, name: str) -> str:
        """The braces keep a partition's keys on one node of a Redis Cluster."""
        return f"{self.namespace}:{{{partition}}}:{name}"

    def keys(self, partition: int) -> list[str]:
        return [
            self.key(partition, n) for n in ("head", "products", "journal", "archive", "outbox")
        ]

    async def layout(self, currency: Currency | None = None) -> Layout | None:
        stored = await self.client.get(f"{self.namespace}:layout")
        if stored is None:
            return None
        if (version := json.decode(stored)["format"]) != FORMAT:
            raise ServiceError(f"Redis holds state in format {version}. Upgrade pricer to read it.")
        layout = json.decode(stored, type=Layout)
        if currency and Currency(layout.currency, layout.decimals) != currency:
            raise InputError(
                f"Redis holds amounts in {layout.currency} with {layout.decimals} decimals, but "
                f"the catalog has {currency.code} with {currency.decimals}. "
                "Restore the catalog's currency, or use another --namespace."
            )
        return layout

    async def ensure_layout(self, partitions: int, currency: Currency) -> None:
        wanted = Layout(FORMAT, partitions, currency.code, currency.decimals)
        await self.client.set(f"{self.namespace}:layout", json.encode(wanted), nx=True)
        if (layout := await self.layout(currency)) and layout.partitions != partitions:
            raise ServiceError(
                f"The topics have {partitions} partitions, but the state in Redis was made for "
                f"{layout.partitions}. Use topics with {layout.partitions}, or another --namespace."
            )

    async def load(self, partition: int, *owner: str) -> Stored:
        head, products, journal, archive, outbox = await self.load_script(
            self.keys(partition), owner
        )
        sequence, offsets, progress = head
        snapshot = Snapshot(
            progress=json.decode(progress or "{}", type=Progress),
            accounts=_accounts(zip(products[::2], products[1::2], strict=True)),
            archive=[msgpack.decode(segment, type=Segment) for segment in archive],
            journal=(msgpack.decode(entry, type=Entry) for entry in journal),
        )
        return Stored(int(sequence or 0), json.decode(offsets or "{}"), snapshot, outbox or b"")

    async def claim(self, partition: int) -> tuple["Claim", Stored]:
        """Take the partition over. From here on, its earlier owner's commits fail."""
        owner = secrets.token_hex(8)
        stored = await self.load(partition, owner)
        return Claim(self, partition, owner, stored.sequence), stored

    async def accounts(self, partitions: int) -> dict[str, Account]:
        accounts: dict[str, Account] = {}
        for partition in range(partitions):
            products = await self.client.hgetall(self.key(partition, "products"))
            accounts |= _accounts(products.items())
        return accounts

    async def progress(self, partitions: int) -> list[Progress]:
        pipeline = self.client.pipeline(transaction=False)
        for partition in range(partitions):
            pipeline.hget(self.key(partition, "head"), "progress")
        return [json.decode(stored or "{}", type=Progress) for stored in await pipeline.execute()]


@dataclass(slots=True)
class Commit:
    """One batch, encoded. Safe to send more than once."""

    sequence: int
    fields: list[bytes | int]
    accounts: dict[str, bytes]


class Claim:
    """The right to write one partition, until someone else claims it."""

    def __init__(self, store: Store, partition: int, owner: str, sequence: int) -> None:
        self._store, self._keys = store, store.keys(partition)
        self._owner, self._sequence = owner, sequence

    def prepare(self, changes: Changes, offsets: Offsets, outbox: bytes) -> Commit:
        self._sequence += 1
        fields: list[bytes | int] = [
            json.encode(offsets),
            json.encode(changes.progress),
            outbox,
            msgpack.encode(changes.entry) if changes.entry else b"",
            int(changes.restarts_journal),
            msgpack.encode(changes.new_segment) if changes.new_segment else b"",
            changes.dropped_segments,
        ]
        accounts = {name: json.encode(account) for name, account in changes.accounts.items()}
        return Commit(self._sequence, fields, accounts)

    async def commit(self, commit: Commit) -> None:
        products = [part for pair in commit.accounts.items() for part in pair]
        arguments = [self._owner, commit.sequence, *commit.fields, *products]
        if not await self._store.commit_script(self._keys, arguments):
            raise Fenced


def _accounts(pairs: Any) -> dict[str, Account]:
    return {name.decode(): json.decode(account, type=Account) for name, account in pairs}
