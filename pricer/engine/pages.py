"""Settled quotes in columns: a week of them as objects would not fit in memory."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct, convert, msgpack
from msgspec.structs import astuple

from pricer.demand.evidence import Array
from pricer.engine.quote import StoredQuote

PAGE_ROWS = 4096

_WIDTHS = {1: "B", 2: "H", 4: "I", 8: "Q"}
_KEEP = StoredQuote.__struct_fields__.index("keep") - 4
_KEY, _FLOAT = struct.Struct("<Q"), struct.Struct("<d")


class Packed(Struct, array_like=True, gc=False):
    """A table of integers, each column as narrow as its range allows."""

    widths: str
    lowest: tuple[int, ...]
    data: bytes

    @classmethod
    def of(cls, *columns: Sequence[int] | Array) -> "Packed":
        table = np.array(columns, np.int64)
        table -= (lowest := table.min(axis=1))[:, None]
        widths = [_WIDTHS[np.min_scalar_type(most).itemsize] for most in table.max(axis=1).tolist()]
        rows = np.empty(
            table.shape[1], [(str(n), f"<u{struct.calcsize(w)}") for n, w in enumerate(widths)]
        )
        for number, column in enumerate(table):
            rows[str(number)] = column
        return cls("<" + "".join(widths), tuple(lowest.tolist()), rows.tobytes())

    def row(self, number: int) -> Iterator[int]:
        found = struct.unpack_from(self.widths, self.data, number * struct.calcsize(self.widths))
        return map(int.__add__, found, self.lowest)


class Page(Struct, array_like=True, gc=False):
    """Quotes that are forgotten together. What several of them share is written once."""

    keep_until: int
    keys: bytes  # these three are little-endian uint64, with 0 for none, and empty if all are
    buyers: bytes
    firsts: bytes
    rows: Packed  # the time, and a row of `draws`
    draws: Packed  # the price, probability (as bits), cost, period and product, and its details
    details: list[bytes]  # the other fields, in MessagePack

    @classmethod
    def of(cls, quotes: Sequence[StoredQuote]) -> "Page":
        draws: dict[tuple[Any, ...], int] = {}
        details: dict[tuple[Any, ...], int] = {}
        drawn = [draws.setdefault(astuple(quote)[4:], len(draws)) for quote in quotes]
        detailed = [details.setdefault(draw[5:], len(details)) for draw in draws]
        times = np.array([quote.ts for quote in quotes])
        return cls(
            keep_until=int((times + np.array([draw[_KEEP] for draw in draws])[drawn]).max()),
            keys=_hashes([quote.key for quote in quotes]),
            buyers=_hashes([quote.buyer or 0 for quote in quotes]),
            firsts=_hashes([quote.first or 0 for quote in quotes]),
            rows=Packed.of(times, drawn),
            draws=Packed.of(
                [draw[0] or 0 for draw in draws],
                np.array([draw[1] or 0.0 for draw in draws], float).view(np.int64),
                [-1 if draw[2] is None else draw[2] for draw in draws],
                [draw[3] for draw in draws],
                [draw[4] for draw in draws],
                detailed,
            ),
            details=list(map(msgpack.encode, details)),
        )

    def __len__(self) -> int:
        return len(self.keys) // 8

    def key(self, row: int) -> int:
        key: int = _KEY.unpack_from(self.keys, 8 * row)[0]
        return key

    def quote(self, row: int) -> StoredQuote:
        """Without its buyer."""
        ts, draw = self.rows.row(row)
        price, bits, cost, period, product, details = self.draws.row(draw)
        first = _KEY.unpack_from(self.firsts, 8 * row)[0] if self.firsts else 0
        own = self.key(row), ts, None, first or None
        drawn = price or None, _FLOAT.unpack(_KEY.pack(bits))[0] or None, None if cost < 0 else cost
        return convert(
            (*own, *drawn, period, product, *msgpack.decode(self.details[details])), StoredQuote
        )


def paginate(quotes: Sequence[StoredQuote]) -> Iterator[Page]:
    """Sales are kept for longer, and repeats have a column more, so each has pages of its own."""
    unsold = [quote for quote in quotes if not (quote.purchases or quote.receipts)]
    for kind in (
        [quote for quote in unsold if quote.first is None],
        [quote for quote in unsold if quote.first is not None],
        [quote for quote in quotes if quote.purchases or quote.receipts],
    ):
        for start in range(0, len(kind), PAGE_ROWS):
            yield Page.of(kind[start : start + PAGE_ROWS])


def _hashes(column: list[int]) -> bytes:
    return np.array(column, "<u8").tobytes() if any(column) else b""
