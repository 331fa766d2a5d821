"""What a catalog's paths find in the latest records of each source, for `pricer check`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import median
from typing import Any

from aiokafka import TopicPartition
from msgspec import Struct

from pricer.catalog import Catalog
from pricer.catalog.sources import OF_A_LINE, Source
from pricer.engine.receipts import Refused
from pricer.events import Arrival, Envelope, Order
from pricer.settings import Settings
from pricer.stream import kafka
from pricer.stream.sources.paths import Reader, fields_of, find, written
from pricer.stream.sources.translate import Translator, matches

_RECORDS = 600  # of a topic
_EXAMPLES, _FAR = 3, 8


class Found(Struct):
    path: str
    share: float  # of the records, or of their lines
    examples: list[str]


class Sample(Struct):
    source: str
    records: int = 0
    matching: int = 0
    paths: dict[str, Found] = {}
    results: dict[str, int] = {}
    notes: list[str] = []
    is_broken: bool = False  # it can read none of the records that are meant for it


async def sample(settings: Settings, catalog: Catalog) -> list[Sample]:
    records: dict[str, list[Any]] = {}
    async with kafka.reader(settings) as reader:
        topics = await kafka.describe(reader, [*{source.topic for source in catalog.sources}])
        for topic, partitions in topics.items():
            tps, records[topic] = [TopicPartition(topic, n) for n in range(len(partitions))], []
            for tp, (start, end) in (await kafka.ranges(reader, tps)).items():
                first = max(start, end - _RECORDS // len(tps) - 2)
                async for some in kafka.read_range(reader, tp, first, end):
                    records[topic] += some
    return [
        examine(catalog, source, records[source.topic])
        if source.topic in records
        else Sample(str(source), notes=["Kafka has no such topic. Workers will wait for it."])
        for source in catalog.sources
    ]


def examine(catalog: Catalog, source: Source, records: Sequence[Envelope]) -> Sample:
    translator = Translator(replace(catalog, sources=(source,)), source.topic)
    counts, problems, nodes, reader = Counter[str](), Counter[str](), [], Reader()
    events: list[Arrival | Order] = []
    for record in records:
        with suppress(Refused):
            nodes += [reader.read(record.value)] if record.value else []
        try:
            events += translator.events(record, counts)
        except Refused as refused:
            problems[str(refused).removeprefix(f"{source}: ")] += 1
    ours = [node for node in nodes if matches(source, node)]
    found = Sample(str(source), len(records), len(ours), results=dict(counts))
    found.notes = [f"{count:,} cannot be read: {why}" for why, count in problems.most_common(3)]
    found.is_broken = bool(problems) and not (counts[source.kind] or counts["outside"])
    ratios = [
        catalog.currency.minor(price) / catalog.products[each.product].fallback
        for each in events
        if (price := each.shown_price if isinstance(each, Arrival) else each.price)
    ]
    if ratios and not 1 / _FAR < (usual := median(ratios)) < _FAR:
        found.is_broken = True
        found.notes.append(
            f"Its prices are about {usual:.3g} times the catalog's. Is `cents` right?"
        )
    if nodes and not ours:
        found.notes += [
            f"`where` matches none: {written(paths)} is {_examples(nodes, paths) or 'in no record'}"
            for paths, _ in source.where
        ]
        found.notes.append(f"A record has: {', '.join(fields_of(nodes[-1]))[:600]}")
    if counts["outside"] and not counts[source.kind]:
        found.notes.append("None of its products is in the catalog. Is `product` the right path?")
    lines = ours
    if "lines" in source.paths:
        lists = (find(node, source.paths["lines"]) for node in ours)
        lines = [line for each in lists if isinstance(each, list) for line in each]
    for role, paths in source.paths.items() if ours else ():
        among = lines if role in OF_A_LINE else ours
        share = sum(find(each, paths) is not None for each in among) / max(len(among), 1)
        examples = [] if role in ("buyer", "lines") else _examples(among, paths)
        found.paths[role] = Found(written(paths), round(share, 3), examples)
    return found


def _examples(nodes: Sequence[Any], paths: Any) -> list[str]:
    values = Counter(str(value)[:40] for node in nodes if (value := find(node, paths)) is not None)
    return [value for value, _ in values.most_common(_EXAMPLES)]
