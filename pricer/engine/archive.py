"""Pages of settled quotes, found by a quote's key or its buyer's."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from mmap import mmap

import numpy as np
from msgspec.structs import replace

from pricer.demand.evidence import Array
from pricer.engine.pages import PAGE_ROWS, Page
from pricer.engine.quote import StoredQuote

_GROWTH = 4  # each level is this many times the next, so there are few, and merges are rare
_LEAST_MAPPED = 1 << 16  # bytes
_LARGEST_LEVEL = 1 << 21  # merging more would hold quotes up


class _Index:
    """Hashes and their places, in sorted levels from oldest to newest."""

    def __init__(self) -> None:
        self.levels: list[tuple[Array, Array]] = []

    def add(self, hashes: Array, places: Array) -> None:
        while self.levels and len(self.levels[-1][0]) < min(
            _GROWTH * len(hashes), _LARGEST_LEVEL - len(hashes)
        ):
            hashes, places = map(
                np.concatenate, zip(self.levels.pop(), (hashes, places), strict=True)
            )
        order = hashes.argsort(kind="stable")  # cheap on the parts that are already sorted
        self.levels.append((_off_the_heap(hashes, order), _off_the_heap(places, order)))

    def find(self, wanted: Array) -> Iterator[tuple[int, int]]:
        """Each match's position among the wanted, and its place. The newest come first."""
        for hashes, places in reversed(self.levels):
            lasts = hashes.searchsorted(wanted, "right") - 1
            for position in (hashes[lasts] == wanted).nonzero()[0].tolist():
                at = int(lasts[position])
                while at >= 0 and hashes[at] == wanted[position]:
                    yield position, int(places[at])
                    at -= 1

    def keep(self, slots: Array) -> None:
        levels, self.levels = self.levels, []
        while levels:
            hashes, places = levels.pop(0)
            if (kept := slots[places // PAGE_ROWS]).any():
                self.add(hashes[kept], places[kept])


class Archive:
    """A place is a page's slot and a row. A changed quote is added again; that copy wins."""

    def __init__(self) -> None:
        self._slots: list[Page | None] = []
        self._free: list[int] = []  # slots that no index mentions
        self._due: list[
            tuple[int, int, int]
        ] = []  # a heap: keep_until, the page's number, its slot
        self._by_key, self._by_buyer = _Index(), _Index()  # the first has 32 bits of each key
        self._rows = self._forgotten = 0

    def __len__(self) -> int:
        return self._rows

    def add(self, number: int, page: Page) -> None:
        if not self._free:
            self._free.append(len(self._slots))
            self._slots.append(None)
        slot = self._free.pop()
        self._slots[slot] = replace(page, buyers=b"")
        heappush(self._due, (page.keep_until, number, slot))
        self._rows += len(page)
        places = np.arange(slot * PAGE_ROWS, slot * PAGE_ROWS + len(page), dtype=np.uint32)
        self._by_key.add(_short(np.frombuffer(page.keys, "<u8")), places)
        if page.buyers:
            buyers = np.frombuffer(page.buyers, "<u8")
            self._by_buyer.add(buyers[buyers > 0], places[buyers > 0])

    def find(self, keys: Sequence[int]) -> dict[int, StoredQuote]:
        found: dict[int, StoredQuote] = {}
        for position, place in self._by_key.find(_short(np.array(keys, np.uint64))):
            page, row, key = self._slots[place // PAGE_ROWS], place % PAGE_ROWS, keys[position]
            if page and key not in found and page.key(row) == key:
                found[key] = page.quote(row)
        return found

    def offers_to(self, buyers: Sequence[int]) -> dict[int, int]:
        """The key of each buyer's latest offer."""
        found: dict[int, int] = {}
        for position, place in self._by_buyer.find(np.array(buyers, np.uint64)):
            page = self._slots[place // PAGE_ROWS]
            found.setdefault(buyers[position], page.key(place % PAGE_ROWS) if page else 0)
        return {buyer: key for buyer, key in found.items() if key}

    def forget(self, until: int) -> list[int]:
        """Drop the pages that hold nothing past this time, and return their numbers."""
        dropped = []
        while self._due and self._due[0][0] <= until:
            _, number, slot = heappop(self._due)
            rows, self._slots[slot] = len(self._slots[slot] or ()), None
            self._rows, self._forgotten = self._rows - rows, self._forgotten + rows
            dropped.append(number)
        if self._forgotten > self._rows // 16:
            in_use = np.array([page is not None for page in self._slots])
            self._by_key.keep(in_use)
            self._by_buyer.keep(in_use)
            self._free, self._forgotten = np.flatnonzero(~in_use).tolist(), 0
        return dropped

    def pages(self) -> dict[int, Page]:
        """By number, with their buyers put back."""
        buyers = {slot: np.zeros(len(page), "<u8") for slot, page in enumerate(self._slots) if page}
        for hashes, places in self._by_buyer.levels:
            order = places.argsort()
            slots, starts = np.unique(places[order] // PAGE_ROWS, return_index=True)
            for slot, own in zip(slots.tolist(), np.split(order, starts[1:]), strict=True):
                if slot in buyers:
                    buyers[slot][places[own] % PAGE_ROWS] = hashes[own]
        return {
            number: replace(page, buyers=buyers[slot].tobytes() if buyers[slot].any() else b"")
            for _, number, slot in sorted(self._due, key=lambda due: due[1])
            if (page := self._slots[slot])
        }


def _off_the_heap(column: Array, order: Array) -> Array:
    """Each merge would leave a hole there that no later, larger level fits."""
    if column.nbytes < _LEAST_MAPPED:
        small: Array = column[order]
        return small
    return column.take(order, out=np.frombuffer(mmap(-1, column.nbytes), column.dtype), mode="clip")


def _short(keys: Array) -> Array:
    """Both halves count, since a shop's own ids differ in either."""
    return (keys + (keys >> np.uint64(32)) * np.uint64(0x9E3779B1)).astype(np.uint32)
