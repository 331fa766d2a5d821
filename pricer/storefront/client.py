"""An async client: ask for a quote, and report what came of it."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from aiokafka.errors import KafkaError
from msgspec import json

from pricer.catalog import Catalog, Product
from pricer.catalog_file import load_catalog
from pricer.engine.seller import nearest
from pricer.errors import InputError, ServiceError
from pricer.events import Arrival, Outcome, Quote, Result, checked_event
from pricer.stream import kafka
from pricer.stream.intake import quotes_in
from pricer.stream.services import ride_out
from pricer.stream.settings import Settings
from pricer.times import wall_clock

DEADLINE = 0.25  # seconds
_ACKNOWLEDGE_SECONDS = 5
_MOST_UNSENT_VOIDS = 100_000

_encode = json.Encoder().encode


class Storefront:
    """Use it as `async with Storefront.connect("catalog.toml") as shop`."""

    def __init__(
        self, settings: Settings, catalog: Catalog, producer: Any, partitions: int
    ) -> None:
        self.catalog, self.partitions = catalog, partitions
        self._topics, self._producer = settings.topics, producer
        self._asked: dict[tuple[str, str], asyncio.Future[Quote]] = {}
        self._voiding: set[asyncio.Task[None]] = set()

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
            consumer.assign(partitions)
            for tp, end in (await consumer.end_offsets(partitions)).items():
                consumer.seek(tp, end)
            client = cls(settings, catalog, producer, len(partitions))
            listening = asyncio.create_task(client._listen(consumer))
            try:
                yield client
            finally:
                listening.cancel()
                if client._voiding:
                    await asyncio.wait(client._voiding, timeout=_ACKNOWLEDGE_SECONDS)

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
        except (TimeoutError, KafkaError):
            raise ServiceError("Kafka did not acknowledge the outcome. Send it again.") from None

    def product(self, name: str) -> Product:
        if name not in self.catalog.products:
            raise InputError(f"product: the catalog has no {name!r}.")
        return self.catalog.products[name]

    async def _send(self, topic: str, event: Arrival | Outcome) -> Any:
        partition = kafka.partition_of(event.product, self.partitions)
        delivery = await self._producer.send(
            topic, _encode(event), event.product.encode(), partition
        )
        delivery.add_done_callback(lambda done: done.cancelled() or done.exception())  # quietly
        return delivery

    def _fall_back(self, product: Product, arrival: Arrival) -> Quote:
        allowed, price = product.within(arrival.min_price, arrival.max_price), None
        if allowed:
            price = product.currency.major(nearest(product.fallback, allowed))
        if len(self._voiding) < _MOST_UNSENT_VOIDS:
            task = asyncio.create_task(
                ride_out("void a late quote", lambda: self._void(arrival, price))
            )
            self._voiding.add(task)
            task.add_done_callback(self._voiding.discard)
        now, code = wall_clock(), product.currency.code
        return Quote(
            arrival.id, product.name, price, code, None, "fallback", now, now + product.window
        )

    async def _void(self, arrival: Arrival, shown: float | None) -> None:
        """The arrival goes again, in case it never left: a purchase needs it to be counted."""
        void = Outcome(arrival.id, arrival.product, "void", price=shown)
        await (await self._send(self._topics.outcomes, void))
        await (await self._send(self._topics.arrivals, arrival))

    async def _listen(self, consumer: Any) -> None:
        while True:
            fetched = await ride_out("read quotes", lambda: consumer.getmany(timeout_ms=1000))
            for records in fetched.values() if self._asked else ():
                for quote, _ in quotes_in(records):
                    answer = self._asked.get((quote.product, quote.id))
                    if answer and not answer.done():
                        answer.set_result(quote)
