"""An async client: ask for a quote, and report what came of it."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from msgspec import json

from pricer.events import Arrival, Outcome, Quote
from pricer.stream import kafka
from pricer.stream.intake import quotes_in
from pricer.stream.settings import Settings

_encode = json.Encoder().encode


class Storefront:
    def __init__(self, settings: Settings, producer: Any) -> None:
        self._topics, self._producer = settings.topics, producer
        self._asked: dict[tuple[str, str], asyncio.Future[Quote]] = {}

    @classmethod
    @asynccontextmanager
    async def connect(cls, settings: Settings) -> AsyncIterator["Storefront"]:
        async with kafka.producer(settings) as producer, kafka.consumer(settings) as consumer:
            partitions = await kafka.partitions_of(consumer, [settings.topics.quotes], wait=30)
            consumer.assign(partitions)
            for tp, end in (await consumer.end_offsets(partitions)).items():
                consumer.seek(tp, end)
            client = cls(settings, producer)
            listening = asyncio.create_task(client._listen(consumer))
            try:
                yield client
            finally:
                listening.cancel()

    async def quote(self, product: str, deadline: float) -> Quote | None:
        """None if no quote came in time. The late quote is voided, so nothing false is learned."""
        arrival = Arrival(secrets.token_hex(12), product)
        answer = self._asked[product, arrival.id] = asyncio.Future[Quote]()
        try:
            async with asyncio.timeout(deadline):
                await self._producer.send(self._topics.arrivals, _encode(arrival), product.encode())
                return await answer
        except TimeoutError:
            await self.report(Outcome(arrival.id, product, "void"))
            return None
        finally:
            del self._asked[product, arrival.id]

    async def report(self, outcome: Outcome) -> None:
        """Returns once Kafka has the outcome."""
        await self._producer.send_and_wait(
            self._topics.outcomes, _encode(outcome), outcome.product.encode()
        )

    async def _listen(self, consumer: Any) -> None:
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                for quote, _ in quotes_in(records):
                    answer = self._asked.get((quote.product, quote.id))
                    if answer and not answer.done():
                        answer.set_result(quote)
