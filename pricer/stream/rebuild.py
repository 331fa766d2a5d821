"""Restores Redis from an export and the topics. It applies the recorded quotes and never draws."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from aiokafka import TopicPartition

from pricer.catalog import Catalog
from pricer.engine.core import Batch, Engine
from pricer.engine.state import Snapshot
from pricer.errors import ServiceError
from pricer.events import Source
from pricer.stream import kafka, recovery
from pricer.stream.backup import Export, import_state
from pricer.stream.bookmarks import Bookmarks
from pricer.stream.clock import JUMP
from pricer.stream.dead_letters import Identity, Letter, identity, read_letters
from pricer.stream.history import read_history
from pricer.stream.intake import NOT_AN_ORIGIN, Origin, to_inbox
from pricer.stream.outbox import Outbox
from pricer.stream.publisher import Message
from pricer.stream.registry import Registry
from pricer.stream.services import Services
from pricer.stream.store import FORMAT, Layout, Offsets, Stored


async def rebuild(
    services: Services, catalog: Catalog, export: Export | None, replace: bool
) -> Counter[str]:
    """With no export it starts from the topics' first records, which must all still be there."""
    if running := await services.workers_running():
        raise ServiceError(f"Stop the workers first: the group still has {running}.")
    topics, count = services.topics, services.partitions
    layout = Layout(FORMAT, count, catalog.currency.code, catalog.currency.decimals)
    export = export or Export(layout, [Stored(0, {}, Snapshot(), b"") for _ in range(count)])
    ids = await services.topic_ids()
    for number, stored in enumerate(export.partitions):
        for topic, id in stored.bookmarks.ids.items():
            if ids.get(topic, id) != id and topic in (*topics.inputs, topics.quotes):
                raise ServiceError(f"There is a gap: {topic} was made again after the export.")
        stored.offsets = {t: stored.offsets.get(t, 0) for t in (*topics.inputs, topics.quotes)}
        wanted = {TopicPartition(topic, number): at for topic, at in stored.offsets.items()}
        for tp, (first, end) in (await services.ranges(list(wanted))).items():
            if not first <= wanted[tp] <= end:
                raise ServiceError(
                    f"There is a gap: {tp.topic} partition {number} is needed from offset "
                    f"{wanted[tp]}, but Kafka holds {first} to {end}. Use a later export."
                )
    await import_state(services.store, export, replace)
    await Registry(services.store).install(catalog, "rebuilt with it")

    past = _Past(await read_letters(services.reader, topics), await _rerouted(services))
    done: Counter[str] = Counter()
    for number in range(count):
        done += await _rebuild_partition(services, catalog, number, past)
    return done


@dataclass
class _Past:
    """What the workers had decided, so that the rebuild decides the same."""

    letters: dict[Identity, Letter]
    rerouted: set[Identity]

    def unsent(self, messages: list[Message]) -> list[Message]:
        return [each for each in messages if _first_read(each[1], each[2]) not in self.rerouted]


async def _rerouted(services: Services) -> set[Identity]:
    found = set()
    async for record in kafka.read_topic(services.reader, services.topics.inbox):
        with suppress(*NOT_AN_ORIGIN):
            found.add(_first_read(record.value, record.headers))
    return found


def _first_read(value: bytes | None, headers: list[tuple[str, bytes]]) -> Identity:
    at = Origin.of(headers)
    return identity(Source(at.topic, at.partition, at.offset, value=value))


async def _rebuild_partition(
    services: Services, catalog: Catalog, number: int, past: _Past
) -> Counter[str]:
    topics = services.topics
    claim, stored = await services.store.claim(number)
    claim.bookmarks = Bookmarks(await services.topic_ids())
    starts, clock = stored.offsets, stored.snapshot.progress.clock
    outbox = Outbox.unpack(stored.outbox)
    await recovery.finish_outbox(services, catalog, number, outbox, starts[topics.quotes], clock)

    now = await services.clock.now()
    ranges = await services.ranges([TopicPartition(topic, number) for topic in starts])
    ends = {tp.topic: end for tp, (_, end) in ranges.items()}
    history = await read_history(
        services.reader, topics, number, services.partitions, starts, ends, past.letters
    )
    # What no worker had dealt with goes back to them.
    unanswered = [to_inbox("arrival", envelope) for envelope in history.unanswered]
    unsent = [(topics.inbox, to, past.unsent(sent)) for to, sent in history.misplaced.items()]
    await services.send([*unsent, (topics.inbox, number, unanswered)])

    engine = Engine(catalog, stored.snapshot, announces=False)
    if history.first_answered and history.first_answered < clock - JUMP:
        engine.rewind(clock := history.first_answered - JUMP)  # the export's clock was ahead

    async def apply(batch: Batch, offsets: Offsets) -> None:
        outputs, changes = engine.step(batch)
        outputs.dead_letters = [
            letter for letter in outputs.dead_letters if identity(letter.source) not in past.letters
        ]
        await services.send(Outbox.of(outputs).parcels(topics, number))
        await claim.commit(claim.prepare(changes, offsets, b""))

    log = history.log
    log.quotes = [quote for quote in log.quotes if quote.ts >= clock]  # the export has older ones
    for batch in log.batches():
        await apply(batch, starts)
    if engine.progress.clock > now + JUMP:
        engine.rewind(now)
    closing = Batch(now, watermark=now, unreadable=history.refused)
    closing.rerouted = len(unanswered) + sum(map(len, history.misplaced.values()))
    closing.repeated = len(log.arrivals) - engine.adopted
    await apply(closing, ends)
    return Counter(quotes=engine.adopted, outcomes=len(log.outcomes), unanswered=len(unanswered))
