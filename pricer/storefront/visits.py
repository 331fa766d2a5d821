"""Who comes to the simulated shop, and when."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import NamedTuple

import numpy as np

from pricer.catalog import Catalog
from pricer.demand.evidence import Array
from pricer.errors import InputError
from pricer.evaluate.markets import Market, Panel
from pricer.logs.model import Reading

_CHUNK = 10_000


class Visit(NamedTuple):
    at: float  # seconds after the shop opens
    product: str
    valuation: float
    shown: float | None = None  # a logged buyer saw this price, whatever is quoted now


def simulated(
    markets: Mapping[str, Market], buyers: int | None, rate: float, rng: np.random.Generator
) -> Iterator[Visit]:
    """Recorded buyers come once each, unless a number of buyers is set. Others never run out."""
    names, served = list(markets), count()
    sizes = np.array([len(m.recorded) if isinstance(m, Panel) else 0 for m in markets.values()])
    if buyers is None and sizes.all():
        turns: Iterable[Array] = [rng.permutation(np.repeat(np.arange(len(names)), sizes))]
    elif buyers is None:
        turns = (rng.integers(len(names), size=_CHUNK) for _ in count())
    else:
        turns = [rng.choice(len(names), buyers, p=sizes / sizes.sum() if sizes.all() else None)]
    for turn in turns:
        valuations = {
            index: iter(markets[names[index]].valuations(needed, rng).tolist())
            for index, needed in zip(*np.unique(turn, return_counts=True), strict=True)
        }
        for index in turn.tolist():
            yield Visit(next(served) / rate, names[index], next(valuations[index]))


def logged(reading: Reading, catalog: Catalog, speed: float, rate: float) -> list[Visit]:
    """At the log's own pace times `speed`. A log with no times comes shuffled, at `rate`."""
    reading.check_products(catalog)
    visits, rng = [], np.random.default_rng(0)
    for log in reading.products:
        name = log.name if reading.named else next(iter(catalog.products))
        if log.valuations is not None:
            buyers: list[tuple[float, float | None]] = [(v, None) for v in log.valuations.tolist()]
        elif log.offers is not None:
            prices = log.offers.prices
            buyers = list(zip((prices * log.offers.sold).tolist(), prices.tolist(), strict=True))
        else:
            raise InputError(
                "A rehearsal needs a row for each buyer, and this log has only counts."
            )
        times = rng.random(len(buyers)) if log.times is None else log.times / 1000
        visits += [
            Visit(at, name, *buyer) for at, buyer in zip(times.tolist(), buyers, strict=True)
        ]
    visits.sort(key=lambda visit: visit.at)
    timed = all(log.times is not None for log in reading.products)
    return [
        visit._replace(at=(visit.at - visits[0].at if timed else number / rate) / speed)
        for number, visit in enumerate(visits)
    ]
