"""What a worker tells Prometheus."""

from collections import Counter as Tally
from collections.abc import Iterator
from itertools import islice
from typing import get_args

from msgspec.structs import astuple
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from pricer.catalog import Catalog
from pricer.demand.evidence import Array
from pricer.engine.snapshot import Inputs
from pricer.engine.step import Batch, Outputs
from pricer.engine.summary import Gain, Gains, Summary
from pricer.events import DeadLetter, Reason, Refusal
from pricer.monitoring import metric_list as listed
from pricer.monitoring.metric_list import Metric
from pricer.monitoring.scoreboard import COLUMNS, Scoreboard

OTHER_PRODUCTS = "(others)"
MOST_NAMED_CATEGORIES = 50  # the largest

_RESULTS = ("applied", "duplicate", "rerouted", "dead_lettered")
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)

Sample = tuple[Metric, tuple[str, ...], float]


class Metrics(Collector):
    """Counters belong to the process. Gauges are stored state, shown for owned partitions only."""

    def __init__(self, catalog: Catalog, partitions: int) -> None:
        self._partitions = partitions
        self.registry = CollectorRegistry()
        self.scoreboard = Scoreboard(catalog)
        self.lag: dict[tuple[str, int], int] = {}
        self.source_lag: dict[tuple[str, int], int] = {}
        self.watermarks: dict[int, int] = {}
        self.catalog_refused, self.gains = False, Gains()
        self._events = self._counter(listed.EVENTS, _RESULTS)
        self._quotes = self._counter(listed.QUOTES, get_args(Reason))
        self._dead_letters = self._counter(listed.DEAD_LETTERS, get_args(Refusal))
        self._purchases = self._counter(listed.PURCHASES, ())
        self._source_events = self._counter(listed.SOURCE_EVENTS, ())
        self.quote_latency = self._histogram(listed.QUOTE_LATENCY)
        self.commit_seconds = self._histogram(listed.COMMIT_TIME)
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def count(self, batch: Batch, outputs: Outputs, before: Inputs, after: Inputs) -> None:
        """Call once the batch is committed."""
        for result, old, new in zip(_RESULTS, astuple(before), astuple(after), strict=False):
            if new > old:
                self._events.labels(result).inc(new - old)
        for reason, count in Tally([quote.reason for quote in outputs.quotes]).items():
            self._quotes.labels(reason).inc(count)
        for letter in outputs.dead_letters:
            self._dead_letters.labels(letter.reason).inc()
        if batch.outcomes:
            self._purchases.inc([outcome.result for outcome, _ in batch.outcomes].count("bought"))

    def count_source(self, topic: str, counts: Tally[str], refusals: list[DeadLetter]) -> None:
        for result, count in counts.items():
            self._source_events.labels(topic, result).inc(count)
        for letter in refusals:
            self._dead_letters.labels(letter.reason).inc()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        families = {
            metric: GaugeMetricFamily(metric.name, metric.help, labels=metric.labels)
            for metric in listed.ALL
            if metric.kind == "gauge"
        }
        for metric, labels, value in self._samples():
            families[metric].add_metric(labels, value)
        yield from families.values()

    def _samples(self) -> Iterator[Sample]:
        board = self.scoreboard
        currency = board.catalog.currency
        yield listed.PARTITIONS, (), self._partitions
        yield listed.OWNED, (), len(board.sheets)
        yield listed.ESTIMATES_DUE, (), board.estimates_due
        yield listed.CATALOG_REFUSED, (), self.catalog_refused
        if 0 in board.sheets:  # every worker knows these, and one tells them
            yield from _gain(listed.SHOP_GAIN, (currency.code,), self.gains.shop)
            for name, gain in islice(self.gains.categories.items(), MOST_NAMED_CATEGORIES):
                yield from _gain(listed.CATEGORY_GAIN, (currency.code, name), gain)
        for (topic, partition), lag in self.lag.items():
            if partition in board.sheets:
                yield listed.LAG, (str(partition), topic), lag
        for (topic, partition), lag in self.source_lag.items():
            yield listed.SOURCE_LAG, (topic, str(partition)), lag
        for partition, sheet in board.sheets.items():
            if watermark := self.watermarks.get(partition):
                yield listed.WATERMARK, (str(partition),), watermark / 1000
            lines = board.named_lines(sheet)
            lines[OTHER_PRODUCTS] = sheet.others + lines.get(OTHER_PRODUCTS, 0)
            for name, line in lines.items():
                yield from _totals(
                    (str(partition), name, currency.code), line.round(currency.decimals)
                )
            for name, summary in sheet.named.items():
                yield from _prices((str(partition), name, currency.code), summary)

    def _counter(self, metric: Metric, values: tuple[str, ...]) -> Counter:
        counter = Counter(metric.name, metric.help, metric.labels, registry=self.registry)
        for value in values:
            counter.labels(value)  # a series that first appears above zero hides that increase
        return counter

    def _histogram(self, metric: Metric) -> Histogram:
        return Histogram(metric.name, metric.help, buckets=_BUCKETS, registry=self.registry)


def _totals(labels: tuple[str, ...], line: Array) -> Iterator[Sample]:
    for metric, value in zip(listed.TOTALS, line.tolist(), strict=True):
        yield metric, labels, value
    regret = line[COLUMNS.index("best_margin")] - line[COLUMNS.index("margin")]
    yield listed.REGRET, labels, round(float(regret), 6)


def _gain(metrics: tuple[Metric, ...], labels: tuple[str, ...], gain: Gain) -> Iterator[Sample]:
    for basis, lift, money in (
        ("estimated", gain.lift, gain.extra_margin),
        ("measured", gain.measured_lift, gain.measured_extra_margin),
    ):
        if lift and money:
            for metric, value in zip(metrics, (*astuple(lift), *astuple(money)), strict=True):
                yield metric, (*labels, basis), value


def _prices(labels: tuple[str, ...], summary: Summary) -> Iterator[Sample]:
    if summary.best_price is not None:
        yield listed.BEST_PRICE, labels, summary.best_price
    likeliest = max(summary.prices, key=lambda row: row.probability).price
    yield listed.OFFERED_PRICE, labels, summary.pin or likeliest
    if isinstance(summary.stock, int):
        yield listed.STOCK, labels, summary.stock
    if summary.holdout and summary.holdout.lift:
        for metric, value in zip(listed.LIFT, astuple(summary.holdout.lift), strict=True):
            yield metric, labels, value
    for row in summary.prices:
        if row.listed and row.demand and row.chance_best is not None:
            values = row.offers, row.sales, *astuple(row.demand), row.chance_best, row.probability
            for metric, value in zip(listed.BY_PRICE, values, strict=True):
                yield metric, (*labels, f"{row.price:.15g}"), value
