"""Every remembered quote of a partition."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pricer.engine.archive import Archive
from pricer.engine.pages import PAGE_ROWS, Page, paginate
from pricer.engine.quote import StoredQuote
from pricer.engine.snapshot import Progress

if TYPE_CHECKING:
    from pricer.engine.offers import Queue

_PACK_AFTER_MS = 600_000


class QuoteStore:
    """Quotes in use are objects, and the rest are in pages. Recall a quote before finding it."""

    def __init__(self, progress: Progress, pages: dict[int, Page], is_stored: bool) -> None:
        self.progress = progress
        self.in_use: dict[int, StoredQuote] = {}
        self.standing: dict[int, StoredQuote] = {}  # by buyer
        self.expiries: list[tuple[int, int, Queue]] = []  # a heap of when to look at each queue
        self.is_stored = is_stored
        self.unstored: dict[int, StoredQuote] = {}  # if not, every product's changes go here
        self.archive = Archive()
        self._pack_at_size, self._packed_at = PAGE_ROWS, progress.shop_watermark
        for number in sorted(pages):
            self.archive.add(number, pages[number])

    def add(self, quote: StoredQuote) -> None:
        self.in_use[quote.key] = quote
        if quote.buyer is not None:
            self.standing[quote.buyer] = quote

    def find(self, key: int) -> StoredQuote | None:
        quote = self.in_use.get(key)
        if quote is not None and quote.ts + quote.keep > self.progress.shop_watermark:
            return quote
        return None

    def recall(self, keys: Iterable[int]) -> None:
        """Unpack these quotes, and the ones that carry their offers."""
        in_use, forgotten = self.in_use, self.progress.shop_watermark
        if self.archive and (missing := [key for key in keys if key not in in_use]):
            found = [q for q in self.archive.find(missing).values() if q.ts + q.keep > forgotten]
            in_use.update((quote.key, quote) for quote in found)
            self.recall([quote.first for quote in found if quote.first is not None])

    def recall_offers_to(self, buyers: Iterable[int]) -> None:
        if self.archive and (missing := [buyer for buyer in buyers if buyer not in self.standing]):
            offers = self.archive.offers_to(missing)
            self.recall(offers.values())
            for buyer, key in offers.items():
                if offer := self.find(key):
                    self.standing[buyer] = offer

    def needs_packing(self) -> bool:
        return len(self.in_use) > self._pack_at_size or (
            self.progress.shop_watermark > self._packed_at + _PACK_AFTER_MS
        )

    def pack(self) -> dict[int, Page]:
        """Move all but the pending offers to new pages, and return those by number."""
        progress, forgotten = self.progress, self.progress.shop_watermark
        settled = [q for q in self.in_use.values() if not q.pending and q.ts + q.keep > forgotten]
        self.in_use = {key: quote for key, quote in self.in_use.items() if quote.pending}
        self.standing = {buyer: offer for buyer, offer in self.standing.items() if offer.pending}
        pages = dict(enumerate(paginate(settled), progress.pages))
        for number, page in pages.items():
            self.archive.add(number, page)
        progress.pages += len(pages)
        # Packing reads the pending offers too, so it gets rarer as they grow.
        self._pack_at_size = len(self.in_use) + max(PAGE_ROWS, len(self.in_use) // 2)
        self._packed_at = forgotten
        return pages
