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
from pricer.events import Arrival, Order, Outcome, Quote, Result, checked_event, under
from pricer.outages import Outages, at_most, explain
from pricer.partitions import partition_of
from pricer.settings import Settings
from pricer.storefront.backlog import Addressed, Backlog
from pricer.storefront.fallback import Fallbacks
from pricer.storefront.published import PublishedPrices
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
        self.published = PublishedPrices(settings, self.outages)
        self._fallbacks = Fallbacks(self.published.latest)

    @classmethod
    @asynccontextmanager
    async def connect(
        cls,
        catalog: Catalog | Path | str,
        settings: Settings | None = None,
        needs_topics: bool = True,
    ) -> AsyncIterator["Storefront"]:
        """With no settings, it reads PRICER_KAFKA and the like. It never needs Redis."""
        catalog = catalog if isinstance(catalog, Catalog) else load_catalog(catalog)
        settings = settings or Settings.from_variables()
        async with kafka.producer(settings) as producer, kafka.consumer(settings) as consumer:
            topic, tps = settings.topics.quotes, []
            if needs_topics or await kafka.describe(consumer, [topic]):
                tps = await kafka.partitions_of(consumer, [topic], wait=30)
                kafka.follow(consumer, await consumer.end_offsets(tps))
            client = cls(settings, catalog, producer, len(tps))
            chores = (
                client._listen(consumer),
                client._watch(consumer),
                client._backlog.keep_sending(),
                client.published.follow(lambda: client.partitions),
            )
            client._chores = list(map(asyncio.create_task, chores))
            try:
                if tps:
                    await at_most(_ACKNOWLEDGE_SECONDS, client.published.is_read.wait())
                yield client
            finally:
                await at_most(_ACKNOWLEDGE_SECONDS, client._backlog.emptied())
                for chore in client._chores:
                    chore.cancel()

    def trouble(self) -> str | None:
        """Why it cannot hear quotes or pass outcomes on. It still gives fallback prices."""
        if any(chore.done() for chore in self._chores):
            return "part of the client has stopped"
        if not self.partitions:
            return f"Kafka has no topic {self._topics.quotes} yet. `pricer worker` creates it."
        stuck = "Kafka does not acknowledge writes" if self._backlog.is_stuck() else None
        return self.outages.cause() or stuck

    async def failure(self) -> None:
        """Raises whatever stops a part of the client."""
        done, _ = await asyncio.wait(self._chores, return_when="FIRST_COMPLETED")
        done.pop().result()

    async def quote(self, product: str, deadline: float = DEADLINE, **details: Any) -> Quote:
        """The details are those of an arrival: `buyer`, `segment`, `min_price` and `max_price`.

        If no quote comes in time it returns the likeliest price, with the reason "fallback", and
        voids the late quote. Report the outcome as usual: a purchase is still counted.
        """
        catalog, listed = self.catalog, self.product(product)
        arrival = checked_event(Arrival, **details, id=secrets.token_hex(12), product=listed.name)
        answer = self._asked[listed.name, arrival.id] = asyncio.Future[Quote]()
        try:
            async with asyncio.timeout(deadline if self.partitions else 0):
                await self._send(self._topics.arrivals, arrival)
                quote = await answer
            stands = quote.reason in ("policy", "sticky")
        except (TimeoutError, KafkaError):
            quote, stands = self._fall_back(catalog, arrival)
        finally:
            del self._asked[listed.name, arrival.id]
        if arrival.buyer and stands and not listed.limits:
            self._fallbacks.remember(listed, arrival.buyer, quote)
        quote.product = product
        return quote

    async def report(self, quote: Quote, result: Result, **details: Any) -> None:
        """The details are those of an outcome: `quantity`, `price`, `paid` and `outcome_id`."""
        await self.send(
            checked_event(Outcome, **details, id=quote.id, product=quote.product, result=result)
        )

    async def send(self, outcome: Outcome | Order) -> None:
        """Returns once Kafka has it. If it raises, send the outcome again: a repeat is harmless.

        An `Order` that names no `order` is given one, so send that same object again.
        """
        if isinstance(outcome, Order) and outcome.order is None:
            outcome.order = outcome.outcome_id or secrets.token_hex(12)
        outcome = under(self.catalog.items.get(outcome.product, outcome.product), outcome)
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
        """A variant's name will do."""
        if product := self.catalog.products.get(self.catalog.items.get(name, name)):
            return product
        raise InputError(f"product: the catalog has no {name!r}.")

    def _addressed(self, topic: str, event: Arrival | Outcome | Order) -> Addressed:
        partition = partition_of(event.product, self.partitions or 1)
        return topic, partition, (event.product.encode(), _encode(event), [])

    async def _send(self, topic: str, event: Arrival | Outcome | Order) -> Any:
        _, partition, (key, value, _) = self._addressed(topic, event)
        delivery = await self._producer.send(topic, value, key, partition)
        delivery.add_done_callback(lambda done: done.cancelled() or done.exception())  # quietly
        return delivery

    def _fall_back(self, catalog: Catalog, arrival: Arrival) -> tuple[Quote, bool]:
        """Also whether the buyer keeps that price."""
        product, now = catalog.products[arrival.product], wall_clock()
        guess = self._fallbacks.guess(catalog, arrival, now)
        price = guess.price and product.currency.major(guess.price)
        void = Outcome(arrival.id, product.name, "void", price=price)
        void.shown_to = arrival.buyer if guess.is_kept else None
        # The arrival goes again, in case it never left: a purchase needs it to be counted.
        self._backlog.add(
            self._addressed(self._topics.outcomes, void),
            self._addressed(self._topics.arrivals, arrival),
        )
        terms = product.currency.code, None, guess.reason, now, now + product.window
        return Quote(arrival.id, product.name, price, *terms), guess.is_kept

    async def _watch(self, consumer: Any) -> None:
        """A consumer raises nothing while Kafka is down. It only falls silent."""
        ends: dict[Any, int] = {}

        async def check() -> None:
            nonlocal ends
            async with asyncio.timeout(_ACKNOWLEDGE_SECONDS):
                if not (self.partitions or await kafka.describe(consumer, [self._topics.quotes])):
                    return
                tps = await kafka.partitions_of(consumer, [self._topics.quotes], wait=60)
                latest = await consumer.end_offsets(tps)
                if len(tps) != self.partitions:  # after `pricer repartition`
                    await self._producer.client.force_metadata_update()
                    self.partitions, ends = len(tps), {}
                    kafka.follow(consumer, latest)
                unread = [
                    tp for tp in ends if await consumer.position(tp) < min(ends[tp], latest[tp])
                ]
            if unread:
                raise Unavailable(f"partition {unread[0].partition} has quotes that never come")
            ends = latest

        while True:
            await self.outages.retry("reach Kafka", check)
            await asyncio.sleep(_WATCH_SECONDS if self.partitions else 0.2)

    async def _listen(self, consumer: Any) -> None:
        fetch = partial(consumer.getmany, timeout_ms=1000)
        while True:
            fetched = await self.outages.retry("read quotes", fetch)
            for records in fetched.values() if self._asked else ():
                for quote, _ in quotes_in(records):
                    answer = self._asked.get((quote.product, quote.id))
                    if answer and not answer.done():
                        answer.set_result(quote)
