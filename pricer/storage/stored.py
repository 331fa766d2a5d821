"""What is stored, in Redis or in a file."""

from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from pricer.engine.snapshot import Snapshot
from pricer.errors import InputError
from pricer.money import Currency
from pricer.storage.bookmarks import Bookmarks

FORMAT = 2

Offsets = dict[str, int]  # by topic: the next record to read


class Layout(Struct):
    """What the stored numbers mean. Fixed by the first worker."""

    format: int
    partitions: int  # 0 while an import is under way
    currency: str
    decimals: int

    @classmethod
    def of(cls, currency: Currency, partitions: int) -> "Layout":
        return cls(FORMAT, partitions, currency.code, currency.decimals)

    def check(self, currency: Currency, holder: str) -> None:
        if Currency(self.currency, self.decimals) != currency:
            raise InputError(
                f"{holder} holds amounts in {self.currency} with {self.decimals} decimals, but "
                f"the catalog has {currency.code} with {currency.decimals}. "
                "Restore the catalog's currency, or start afresh in another --namespace."
            )


@dataclass(slots=True)
class Stored:
    """One partition."""

    snapshot: Snapshot = field(default_factory=Snapshot)
    offsets: Offsets = field(default_factory=dict)
    outbox: bytes = b""
    bookmarks: Bookmarks = field(default_factory=Bookmarks)


class AuditRecord(Struct):
    time: str
    by: str
    action: str
    detail: Any
    note: str = ""
