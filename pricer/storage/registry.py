"""The current catalog and the audit trail, in Redis: the one place that all workers go by."""

import asyncio
import getpass
import logging
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from msgspec import Raw, Struct, json

from pricer.catalog import Catalog, parse_catalog
from pricer.catalog.changes import digest_of, in_short, risks
from pricer.engine.step import Engine
from pricer.errors import InputError
from pricer.policies import POLICIES
from pricer.storage.bulk import deflated, inflated, paced
from pricer.storage.store import Store
from pricer.storage.stored import AuditRecord
from pricer.times import rfc3339, wall_clock

# With ARGV[3], only a catalog that has never been current is taken.
_INSTALL = """
local seen = 'seen ' .. ARGV[1]
if redis.call('HGET', KEYS[1], 'digest') == ARGV[1] then return 0 end
if ARGV[3] and redis.call('HEXISTS', KEYS[1], seen) == 1 then return 0 end
local digest, good = unpack(redis.call('HMGET', KEYS[1], 'digest', 'good'))
if digest and digest == good then
  redis.call('HSET', KEYS[1], 'last good', redis.call('HGET', KEYS[1], 'document'))
end
redis.call('HSET', KEYS[1], 'digest', ARGV[1], 'document', ARGV[2], seen, 1)
redis.call('HINCRBY', KEYS[1], 'edits', 1)
return 1
"""
_ACCEPT = """
if redis.call('HGET', KEYS[1], 'digest') ~= ARGV[1] then return end
redis.call('HSET', KEYS[1], 'good', ARGV[1])
redis.call('HDEL', KEYS[1], 'refused')
"""

_NEWER = "Using the catalog applied after this file. `pricer apply` would go back to it."
_UNSAFE = (
    "Going by the catalog in force, since this file changes a great deal:%s\n"
    "If that is what you mean, run `pricer apply --yes`."
)
_REFUSED = "The workers cannot use the catalog applied last, so they keep the one before: %s"

_Pace = Callable[[Iterable[str]], Iterator[str]]

log = logging.getLogger(__name__)


class _Refusal(Struct):
    digest: str
    reason: str


class Registry:
    """A catalog is *applied*. It is *in force* unless the workers cannot use it."""

    def __init__(self, store: Store) -> None:
        self._store, self._client = store, store.client
        self._catalog_key, self._audit_key = (
            f"{store.namespace}:{n}" for n in ("catalog", "audit")
        )
        self._version: list[bytes | None] = []  # of the last catalog handed out
        self._taken: dict[Any, Any] = {}  # what Redis held when this worker last took one up
        self.refusal: str | None = None  # why the workers cannot use the one applied last

    async def install(
        self, catalog: Catalog, note: str, only_if_new: bool = False, changes: Sequence[str] = ()
    ) -> bool:
        """True if it replaced the current one."""
        digest, document = digest_of(catalog), deflated(json.encode(catalog.document))
        flags = ["only if new"] * only_if_new
        installed = await self._client.eval(
            _INSTALL, 1, self._catalog_key, digest, document, *flags
        )
        if installed:
            await self.audit(
                "apply",
                {"catalog": digest, "products": len(catalog.products), "changes": changes},
                note,
            )
        return bool(installed)

    async def in_force(self, file: Catalog | None = None) -> Catalog | None:
        """For those who do not price. The file stands in if it is safe and was never applied."""
        file = await self.if_safe(file) if file else None
        mine, pace = digest_of(file) if file else "", self._pace()
        *self._version, seen = await self._read("digest", "refused", f"seen {mine}")
        digest, refused = self._version
        self.refusal = None
        if refused and (refusal := json.decode(refused, type=_Refusal)).digest.encode() == digest:
            self.refusal = refusal.reason
            log.warning(_REFUSED, self.refusal)
        if file and (not seen or (digest == mine.encode() and not self.refusal)):
            return file
        if file and not self.refusal:
            log.warning(_NEWER)
        for document in await self._read(*["document"] * (not self.refusal), "last good"):
            for imports in (True, False) if document else ():
                with suppress(InputError):
                    return await asyncio.to_thread(_load, document, pace, imports)
        return file

    async def if_safe(self, file: Catalog) -> Catalog | None:
        """None for a new file that would need confirming."""
        if (await self._read(f"seen {digest_of(file)}"))[0]:
            return file
        if risky := await self.risks(await Registry(self._store).in_force(), file):
            log.error(_UNSAFE, in_short(risky))
        return None if risky else file

    async def risks(self, current: Catalog | None, edited: Catalog) -> list[str]:
        states, layout = {}, current and await self._store.layout()
        if current and layout:
            added = (edited.products.keys() | edited.items.keys()) - current.products.keys()
            states = await self._store.counts_of([*added - current.items.keys()], layout.partitions)
        return risks(
            current, edited, {name: each.shelf_list_price for name, each in states.items()}
        )

    async def take_up(self, file: Catalog | None = None, keeping: Catalog | None = None) -> Catalog:
        """For a worker: the catalog applied last, or else the last that a worker could use."""
        pace = self._pace()
        *self._version, document, edits = await self._read("digest", "refused", "document", "edits")
        digest = (self._version[0] or b"").decode()
        is_mine = file and digest in ("", digest_of(file))  # Redis may have been emptied
        if file and not is_mine:
            log.warning(_NEWER)
        try:
            catalog = await asyncio.to_thread(
                lambda: tried_out(file if file and is_mine else _load(document, pace), pace)
            )
        except InputError as error:
            return await self._refuse(_Refusal(digest, str(error)), keeping or file, pace)
        await self._client.eval(_ACCEPT, 1, self._catalog_key, digest)
        seen = [
            name
            for name in await self._client.hkeys(self._catalog_key)
            if name.startswith(b"seen ")
        ]
        applied = {"digest": digest, "good": digest, "document": document, "edits": int(edits or 0)}
        self.refusal, self._taken = None, applied | dict.fromkeys(seen, 1) if document else {}
        return catalog

    async def _refuse(self, refusal: _Refusal, own: Catalog | None, pace: _Pace) -> Catalog:
        log.error(_REFUSED, refusal.reason)
        self.refusal = refusal.reason
        await self._client.hset(self._catalog_key, "refused", json.encode(refusal))
        with suppress(InputError):
            [last_good] = await self._read("last good")
            return await asyncio.to_thread(lambda: tried_out(_load(last_good, pace), pace))
        if own is None:
            raise InputError(f"The applied catalog cannot be used: {refusal.reason}")
        if own.document:
            await self._client.hset(
                self._catalog_key, "last good", deflated(json.encode(own.document))
            )
        return tried_out(own)

    def _pace(self) -> _Pace:
        """Whoever was handed a catalog before is quoting by it meanwhile."""
        return paced if self._version else iter

    async def has_changed(self) -> bool:
        """Since the last catalog was handed out."""
        version = await self.version()
        return bool(version[0]) and version != self._version

    async def version(self) -> list[bytes | None]:
        return await self._read("digest", "refused")

    async def keep_up(self) -> bool:
        """Whether a worker has a newer one to take up. If Redis has lost its own, it goes back."""
        stored, edits = await self._read("digest", "edits")
        if int(edits or 0) < self._taken.get("edits", 0):
            log.warning("Redis had lost the catalog applied last. Putting it back.")
            await self._client.hset(self._catalog_key, mapping=self._taken)
            self._version[0] = stored = self._taken["digest"].encode()
        return bool(stored) and stored != self._version[0]

    async def _read(self, *fields: str) -> list[Any]:
        return list(await self._client.hmget(self._catalog_key, fields))

    async def audit(self, action: str, detail: object, note: str = "") -> None:
        record = AuditRecord(rfc3339(wall_clock()), _who(), action, detail, note)
        await self._client.rpush(self._audit_key, json.encode(record))

    async def trail(self, last: int = 0) -> list[AuditRecord]:
        stored = await self._client.lrange(self._audit_key, -last, -1)
        return [json.decode(record, type=AuditRecord) for record in stored]

    async def dump(self) -> dict[str, str]:
        stored = await self._client.hgetall(self._catalog_key)
        return {key.decode(): inflated(value).decode() for key, value in sorted(stored.items())}

    async def restore(self, catalog: dict[str, str], trail: list[AuditRecord]) -> None:
        """Keeps a longer trail, since an audit record is never taken back."""
        if catalog:
            await self._client.hset(self._catalog_key, mapping=catalog)
        if await self._client.llen(self._audit_key) < len(trail):
            records = [*trail, *(each for each in await self.trail() if each not in trail)]
            await self._client.delete(self._audit_key)
            await self._client.rpush(self._audit_key, *map(json.encode, records))


class _Tables(Mapping[str, Any]):
    """Each product's settings, decoded when read: one long call would hold up other threads."""

    def __init__(self, encoded: Raw, pace: _Pace, adjust: Callable[[Any], Any]) -> None:
        self._encoded = json.decode(encoded, type=dict[str, Raw])
        self._pace, self._adjust = pace, adjust

    def __len__(self) -> int:
        return len(self._encoded)

    def __iter__(self) -> Iterator[str]:
        return self._pace(self._encoded)

    def __getitem__(self, name: str) -> Any:
        return self._adjust(json.decode(self._encoded[name]))


def _load(document: bytes | None, pace: _Pace, imports: bool = True) -> Catalog:
    """Only the workers need a shop's own policy modules, so others can do without `imports`."""

    def adjust(settings: Any) -> Any:
        if not imports and ":" in str(settings.get("policy", defaults.get("policy"))):
            return settings | {"policy": "auto", "options": {}}
        return settings

    try:
        parts = json.decode(inflated(document or b"{}"), type=dict[str, Raw])
        products = _Tables(parts.pop("products", Raw(b"{}")), pace, adjust)
        whole = {name: json.decode(part) for name, part in parts.items()}
        defaults = whole.get("defaults", {})
        whole |= {"defaults": adjust(defaults), "products": products}
        return replace(parse_catalog(whole), document={})
    except InputError:
        raise
    except Exception as error:  # whatever was stored, `pricer apply` must be able to replace it
        raise InputError(f"{type(error).__name__}: {error}") from None


def tried_out(catalog: Catalog, pace: _Pace = iter) -> Catalog:
    """A policy that fails on its first plan would stop every worker, again and again."""
    engine, products = Engine(catalog), catalog.products
    kinds = {
        repr(policy) if type(policy) not in POLICIES.values() else type(policy): name
        for name in pace(products)
        for policy in [getattr(products[name].policy, "policy", products[name].policy)]
    }
    for rules in filter(None, map(engine.rules, kinds.values())):
        try:
            rules.planner.draw(0)
        except Exception as error:
            raise InputError(f"the policy of {rules.product.name!r} failed: {error!r}") from None
    return catalog


def _who() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except (KeyError, OSError):  # a container's user may have no name
        return socket.gethostname()
