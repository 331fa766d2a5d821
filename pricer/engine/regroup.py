"""Deals the products of some partitions, with their quotes, into another number of them."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from pricer.engine.keys import product_tag
from pricer.engine.pages import Page
from pricer.engine.products import Products
from pricer.engine.quote import StoredQuote
from pricer.engine.snapshot import Entry, Inputs, Progress, Snapshot
from pricer.money import Currency


def regroup(
    old: Sequence[Snapshot], count: int, home: Callable[[str], int], currency: Currency
) -> list[Snapshot]:
    times = Progress(
        clock=max(each.progress.clock for each in old),
        watermark=min(each.progress.watermark for each in old),
        shop_watermark=min(each.progress.shop_watermark for each in old),
        paused=any(each.progress.paused for each in old),
    )
    entries = [Entry() for _ in range(count)]
    new = [Snapshot(replace(times), journal=[entry]) for entry in entries]
    pages: list[tuple[int, dict[int, Page]]] = []
    for snapshot in (Products(each, currency).snapshot() for each in old):
        homes: defaultdict[int, set[int]] = defaultdict(set)  # by tag; 0 is any product's
        for name, state in snapshot.states.items():
            new[home(name)].states[name] = state
            for tag in (0, product_tag(name)):
                homes[tag].add(home(name))
        for entry in snapshot.journal:
            for name, quotes in entry.quotes.items():
                entries[home(name)].quotes[name] = quotes
            for key, waiting in entry.waiting.items():
                entries[home(waiting[0].outcome.product)].waiting[key] = waiting
        pages += [(number, _split(page, homes)) for number, page in snapshot.pages.items()]
    # A tag can have several homes, each of which gets a copy. Pages are numbered across all
    # partitions, so that a quote that changes later outranks those copies when they next meet.
    for number, (_, parts) in enumerate(sorted(pages, key=lambda page: page[0])):
        for partition, part in parts.items():
            new[partition].pages[number] = part
    for number, (snapshot, entry) in enumerate(zip(new, entries, strict=True)):
        inputs = Inputs.total(each.progress.inputs for each in old[number::count])
        snapshot.progress.inputs = replace(inputs, waiting=sum(map(len, entry.waiting.values())))
        snapshot.progress.pages = len(pages)
    return new


def _split(page: Page, homes: dict[int, set[int]]) -> dict[int, Page]:
    if len(homes[0]) == 1:
        return dict.fromkeys(homes[0], page)
    parts: defaultdict[int, list[StoredQuote]] = defaultdict(list)
    buyers = np.frombuffer(page.buyers or bytes(len(page.keys)), "<u8").tolist()
    for quote, buyer in zip(map(page.quote, range(len(page))), buyers, strict=True):
        quote.buyer = buyer or None
        for number in homes[quote.product]:
            parts[number].append(quote)
    return {number: Page.of(quotes) for number, quotes in parts.items()}
