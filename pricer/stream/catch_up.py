"""Brings a partition's state up to date from the topics. It applies quotes, and never draws."""

import asyncio
from collections import Counter
from contextlib import suppress
from typing import Any

from aiokafka import TopicPartition
from msgspec import DecodeError

from pricer.engine.announcer import adopt
from pricer.engine.step import Batch, Engine
from pricer.errors import ServiceError
from pricer.events import DeadLetter
from pricer.partitions import partition_of
from pricer.storage.bookmarks import digest
from pricer.storage.outbox import Outbox
from pricer.storage.stored import Offsets
from pricer.stream.clock import JUMP
from pricer.stream.dead_letters import identity, letters_in, place_of
from pricer.stream.intake import NOT_AN_ORIGIN, Origin, price_in
from pricer.stream.reread import Sighting, reread
from pricer.stream.services import Services

_LEEWAY = 600_000  # milliseconds, for clocks that differ


class CatchUp:
    """From one stored moment: nothing that the workers decided before it is read."""

    def __init__(self, services: Services, clock: int) -> None:
        self._services, self._since = services, max(clock - _LEEWAY, 0)
        self._rerouted: set[Sighting] | None = None

    async def apply(self, number: int, engine: Engine, offsets: Offsets) -> Counter[str]:
        """Moves the offsets to the topics' ends. Commit them with the engine's changes, in one."""
        services, topics = self._services, self._services.topics
        now = await services.clock.now()
        ranges = await services.ranges([TopicPartition(topic, number) for topic in offsets])
        ends = {tp.topic: end for tp, (_, end) in ranges.items()}
        letters = letters_in(await self._all_since(topics.dead_letters, number))
        past = await reread(
            services.read,
            topics,
            number,
            services.partitions,
            offsets,
            ends,
            letters,
            await self._all_rerouted(),
            engine.catalog.items.keys() - engine.products.joins.keys(),
        )
        log = past.log
        if any(partition_of(quote.product, services.partitions) != number for quote in log.quotes):
            raise ServiceError(
                "These quotes were made before partitions were added. Rebuild from the export "
                "that `pricer repartition` wrote, or from a later one."
            )
        # What no worker had dealt with goes back to them.
        unanswered = past.unanswered
        unsent = [(topics.inbox, *parcel) for parcel in past.misplaced.items()]
        await services.send([*unsent, (topics.inbox, number, unanswered)])

        if past.first_answered and past.first_answered < engine.progress.clock - JUMP:
            engine.rewind(past.first_answered - JUMP)  # the stored clock was ahead
        log.drop_quotes_before(engine.progress.clock)
        refused: list[DeadLetter] = []
        stored_at = engine.progress.clock
        for batch in log.batches(engine.terms, now):
            refused += engine.step(batch).dead_letters
            engine.products.tidy()
            await asyncio.sleep(0)
        await self._adopt_prices(number, engine, stored_at)
        if engine.progress.clock > now + JUMP:
            engine.rewind(now)
        closing = Batch(now, unreadable=past.refused, recorded=(), announces=False)
        closing.rerouted = past.passed_on + len(unanswered) + sum(map(len, past.misplaced.values()))
        closing.repeated = len(log.arrivals) - engine.adopted
        outputs = engine.step(closing)
        refused += outputs.dead_letters
        outputs.dead_letters = [each for each in refused if identity(each.source) not in letters]
        await services.send(Outbox.of(outputs, 0).parcels(topics, number))
        offsets |= ends
        return Counter(
            quotes=engine.adopted, outcomes=len(log.outcomes), unanswered=len(unanswered)
        )

    async def _adopt_prices(self, number: int, engine: Engine, stored_at: int) -> None:
        """For their history, and their time on the shelf."""
        services, products = self._services, engine.products
        for join in products.joins.values():
            join.state.announced, products.touched[join.name] = 0, join
        async for records in services.read_since(services.topics.prices, number, self._since):
            for record in records:
                with suppress(DecodeError):
                    name, news = price_in(record)
                    ts = news.ts if news else record.timestamp
                    if (
                        ts >= stored_at
                        and name
                        and partition_of(name, services.partitions) == number
                    ):
                        join = products.touched[name] = products.join(name)
                        join.use(engine.terms(name, as_stored=True))
                        adopt(join, news, min(ts, engine.progress.clock))

    async def _all_since(self, topic: str, number: int) -> list[Any]:
        fetches = self._services.read_since(topic, number, self._since)
        return [record async for records in fetches for record in records]

    async def _all_rerouted(self) -> set[Sighting]:
        if self._rerouted is None:
            services, found = self._services, set()
            for number in range(services.partitions):
                async for records in services.read_since(
                    services.topics.inbox, number, self._since
                ):
                    for record in records:
                        with suppress(*NOT_AN_ORIGIN):
                            at = Origin.of(record.headers)
                            found.add((place_of(at), at.digest or digest(record)))
            self._rerouted = found
        return self._rerouted
