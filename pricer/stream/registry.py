"""The current catalog and the audit trail, in Redis: the one place that all workers go by."""

import getpass
import logging
import socket
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from msgspec import Struct, json

from pricer.catalog import Catalog, parse_catalog
from pricer.stream.store import Store
from pricer.times import rfc3339, wall_clock

# With ARGV[3], only a catalog that has never been current is taken.
_INSTALL = """
local seen = 'seen ' .. ARGV[1]
if redis.call('HGET', KEYS[1], 'digest') == ARGV[1] then return 0 end
if ARGV[3] and redis.call('HEXISTS', KEYS[1], seen) == 1 then return 0 end
redis.call('HSET', KEYS[1], 'digest', ARGV[1], 'document', ARGV[2], seen, 1)
return 1
"""

log = logging.getLogger(__name__)


class AuditRecord(Struct):
    time: str
    by: str
    action: str
    detail: Any
    note: str = ""


def digest_of(catalog: Catalog) -> str:
    return sha256(json.encode(catalog.document)).hexdigest()[:16]


class Registry:
    def __init__(self, store: Store) -> None:
        self._client = store.client
        self._catalog_key, self._audit_key = (
            f"{store.namespace}:{n}" for n in ("catalog", "audit")
        )
        self._digest = ""  # of the last catalog handed out

    async def install(
        self, catalog: Catalog, note: str, only_if_new: bool = False, changes: Sequence[str] = ()
    ) -> bool:
        """True if it replaced the current one."""
        digest, document = digest_of(catalog), json.encode(catalog.document)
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

    async def current(self) -> Catalog | None:
        digest, document = await self._client.hmget(self._catalog_key, "digest", "document")
        if document is None:
            return None
        self._digest = digest.decode()
        return parse_catalog(json.decode(document))

    async def in_force(self, file: Catalog) -> Catalog:
        """The file, unless it is an old version: a restart must not undo `pricer apply`."""
        mine = digest_of(file)
        digest, seen = await self._client.hmget(self._catalog_key, "digest", f"seen {mine}")
        if not seen or digest.decode() == mine:
            self._digest = mine
            return file
        log.warning(
            "Using the catalog applied after this file. `pricer apply` would go back to it."
        )
        return await self.current() or file

    async def newer(self) -> Catalog | None:
        """The current catalog, if it is not the one last handed out."""
        digest = await self._client.hget(self._catalog_key, "digest")
        return await self.current() if digest and digest.decode() != self._digest else None

    async def audit(self, action: str, detail: object, note: str = "") -> None:
        record = AuditRecord(rfc3339(wall_clock()), _who(), action, detail, note)
        await self._client.rpush(self._audit_key, json.encode(record))

    async def trail(self, last: int = 0) -> list[AuditRecord]:
        stored = await self._client.lrange(self._audit_key, -last, -1)
        return [json.decode(record, type=AuditRecord) for record in stored]

    async def dump(self) -> dict[str, str]:
        stored = await self._client.hgetall(self._catalog_key)
        return {key.decode(): value.decode() for key, value in sorted(stored.items())}

    async def restore(self, catalog: dict[str, str], trail: list[AuditRecord]) -> None:
        """Keeps a longer trail, since an audit record is never taken back."""
        if catalog:
            await self._client.hset(self._catalog_key, mapping=catalog)
        if await self._client.llen(self._audit_key) < len(trail):
            records = [*trail, *(each for each in await self.trail() if each not in trail)]
            await self._client.delete(self._audit_key)
            await self._client.rpush(self._audit_key, *map(json.encode, records))


def _who() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except (KeyError, OSError):  # a container's user may have no name
        return socket.gethostname()
