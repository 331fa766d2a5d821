"""An async client: ask for a quote, and report what came of it."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from aiokafka.errors import KafkaError
from msgspec import json

from pricer.catalog import Catalog, Product
from pricer.catalog.file import load_catalog
from pricer.errors import InputError, ServiceError, Unavailable
from pricer.events import Arrival, Outcome, Quote, Result, checked_event
from pricer.outages import Outages, at_most, explain
from pricer.partitions import partition_of
from pricer.policies.shelf import nearest
from pricer.settings import Settings
from pricer.storefront.backlog import Addressed, Backlog
from pricer.stream import kafka
from pricer.stream.intake import quotes_in
from pricer.times import wall_clock

DEADLINE = 0.25  # seconds
_ACKNOWLEDGE_SECONDS = 5
_WATCH_SECONDS = 1

_encode = json.Encoder().encode


class Storefront:
    """Use it as `async with Storefront.connect("catalog.toml") as shop`."""

    def __init__(
        self, settings: Settings, catalog: Catalog, producer: Any, partitions: int
    ) -> None:
        self.catalog, self.partitions = catalog, partitions
        self._topics, self._producer = settings.topics, producer
        self._asked: dict[tuple[str, str], asyncio.Future[Quote]] = {}
        self.outages = Outages()
        self._chores: list[asyncio.Task[None]] = []
        self._backlog = Backlog(producer, self.outages)

    @classmethod
    @asynccontextmanager
    async def connect(
        cls, catalog: Catalog | Path | str, settings: Settings | None = None
    ) -> AsyncIterator["Storefront"]:
        """With no settings, it reads PRICER_KAFKA and the like. It never needs Redis."""
        catalog = catalog if isinstance(catalog, Catalog) else load_catalog(catalog)
        settings = settings or Settings.from_variables()
        async with kafka.producer(settings) as producer, kafka.consumer(settings) as consumer:
            partitions = await kafka.partitions_of(consumer, [settings.topics.quotes], wait=30)
            _follow(consumer, await consumer.end_offsets(partitions))
            client = cls(settings, catalog, producer, len(partitions))
            chores = (
                client._listen(consumer),
                client._watch(consumer),
                client._backlog.keep_sending(),
            )
            client._chores = list(map(asyncio.create_task, chores))
            try:
                yield client
            finally:
                await at_most(_ACKNOWLEDGE_SECONDS, client._backlog.emptied())
                for chore in client._chores:
                    chore.cancel()

    def trouble(self) -> str | None:
        """Why it cannot hear quotes or pass outcomes on. It still gives fallback prices."""
        if any(chore.done() for chore in self._chores):
            return "part of the client has stopped"
        stuck = "Kafka does not acknowledge writes" if self._backlog.is_stuck() else None
        return self.outages.cause() or stuck

    async def failure(self) -> None:
        """Raises whatever stops a part of the client."""
        done, _ = await asyncio.wait(self._chores, return_when="FIRST_COMPLETED")
        done.pop().result()

    async def quote(self, product: str, deadline: float = DEADLINE, **details: Any) -> Quote:
        """The details are those of an arrival: `buyer`, `segment`, `min_price` and `max_price`.

        If no quote comes in time it returns the list price, with the reason "fallback", and voids
        the late quote. Report the outcome as usual: a purchase is still counted.
        """
        listed = self.product(product)
        arrival = checked_event(Arrival, **details, id=secrets.token_hex(12), product=product)
        answer = self._asked[product, arrival.id] = asyncio.Future[Quote]()
        try:
            async with asyncio.timeout(deadline):
                await self._send(self._topics.arrivals, arrival)
                return await answer
        except (TimeoutError, KafkaError):
            return self._fall_back(listed, arrival)
        finally:
            del self._asked[product, arrival.id]

    async def report(self, quote: Quote, result: Result, **details: Any) -> None:
        """The details are those of an outcome: `quantity`, `price`, `paid` and `outcome_id`."""
        await self.send(
            checked_event(Outcome, **details, id=quote.id, product=quote.product, result=result)
        )

    async def send(self, outcome: Outcome) -> None:
        """Returns once Kafka has it. If it raises, send the outcome again: a repeat is harmless."""
        try:
            async with asyncio.timeout(_ACKNOWLEDGE_SECONDS):
                await (await self._send(self._topics.outcomes, outcome))
        except (TimeoutError, KafkaError) as error:
            if not self._backlog:  # trying it again tells us when the outage is over
                self._backlog.add(self._addressed(self._topics.outcomes, outcome))
            raise ServiceError(
                f"Kafka did not acknowledge the outcome: {explain(error)}. Send it again."
            ) from None

    def product(self, name: str) -> Product:
        if name not in self.catalog.products:
            raise InputError(f"product: the catalog has no {name!r}.")
        return self.catalog.products[name]

    def _addressed(self, topic: str, event: Arrival | Outcome) -> Addressed:
        partition = partition_of(event.product, self.partitions)
        return topic, partition, (event.product.encode(), _encode(event), [])

    async def _send(self, topic: str, event: Arrival | Outcome) -> Any:
        _, partition, (key, value, _) = self._addressed(topic, event)
        delivery = await self._producer.send(topic, value, key, partition)
        delivery.add_done_callback(lambda done: done.cancelled() or done.exception())  # quietly
        return delivery

    def _fall_back(self, product: Product, arrival: Arrival) -> Quote:
        allowed, price = product.within(arrival.min_price, arrival.max_price), None
        if allowed:
            price = product.currency.major(nearest(product.fallback, allowed))
        # The arrival goes again, in case it never left: a purchase needs it to be counted.
        self._backlog.add(
            self._addressed(
                self._topics.outcomes, Outcome(arrival.id, product.name, "void", price=price)
            ),
            self._addressed(self._topics.arrivals, arrival),
        )
        now, code = wall_clock(), product.currency.code
        return Quote(
            arrival.id, product.name, price, code, None, "fallback", now, now + product.window
        )

    async def _watch(self, consumer: Any) -> None:
        """A consumer raises nothing while Kafka is down. It only falls silent."""
        ends: dict[Any, int] = {}

        async def check() -> None:
            nonlocal ends
            async with asyncio.timeout(_ACKNOWLEDGE_SECONDS):
                tps = await kafka.partitions_of(consumer, [self._topics.quotes], wait=60)
                latest = await consumer.end_offsets(tps)
                if len(tps) != self.partitions:  # after `pricer repartition`
                    await self._producer.client.force_metadata_update()
                    self.partitions, ends = len(tps), {}
                    _follow(consumer, latest)
                unread = [
                    tp for tp in ends if await consumer.position(tp) < min(ends[tp], latest[tp])
                ]
            if unread:
                raise Unavailable(f"partition {unread[0].partition} has quotes that never come")
            ends = latest

        while True:
            await self.outages.retry("reach Kafka", check)
            await asyncio.sleep(_WATCH_SECONDS)

    async def _listen(self, consumer: Any) -> None:
        fetch = partial(consumer.getmany, timeout_ms=1000)
        while True:
            fetched = await self.outages.retry("read quotes", fetch)
            for records in fetched.values() if self._asked else ():
                for quote, _ in quotes_in(records):
                    answer = self._asked.get((quote.product, quote.id))
                    if answer and not answer.done():
                        answer.set_result(quote)


def _follow(consumer: Any, offsets: dict[Any, int]) -> None:
    consumer.assign(list(offsets))
    for tp, offset in offsets.items():
        consumer.seek(tp, offset)
