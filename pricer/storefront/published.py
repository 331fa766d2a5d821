"""The latest that the prices topic says of each product."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from msgspec import DecodeError

from pricer.errors import ServiceError
from pricer.events import NextPrice
from pricer.outages import OUTAGES, Outages
from pricer.partitions import partition_of
from pricer.settings import Settings
from pricer.stream import kafka
from pricer.stream.intake import price_in


class PublishedPrices:
    def __init__(self, settings: Settings, outages: Outages) -> None:
        self.latest: dict[str, NextPrice | None] = {}  # None for a product that has been retired
        self.is_read = asyncio.Event()
        self._settings, self._outages = settings, outages

    async def follow(self, partitions: Callable[[], int]) -> None:
        while True:
            with suppress(ServiceError, *OUTAGES):  # quotes must go on while Kafka is down
                if partitions():
                    await self._read(partitions)
            await asyncio.sleep(0.2)

    async def _read(self, partitions: Callable[[], int]) -> None:
        async with kafka.consumer(self._settings, auto_offset_reset="earliest") as consumer:
            tps = await kafka.partitions_of(consumer, [self._settings.topics.prices], wait=30)
            starts, ends = await consumer.beginning_offsets(tps), await consumer.end_offsets(tps)
            kafka.follow(consumer, starts)
            fetch = partial(consumer.getmany, timeout_ms=1000, max_records=2000)
            while partitions() <= len(tps):
                ends = {tp: end for tp, end in ends.items() if await consumer.position(tp) < end}
                if not ends:
                    self.is_read.set()
                fetched = await self._outages.retry("read prices", fetch)
                for record in (record for records in fetched.values() for record in records):
                    with suppress(DecodeError):
                        name, news = price_in(record)
                        # A product's old home keeps its old prices after partitions are added.
                        if partition_of(name, len(tps)) == record.partition:
                            self.latest[name] = news
                is_behind = ends or sum(map(len, fetched.values())) == 2000
                await asyncio.sleep(0 if is_behind else 0.1)  # they need not compete with quotes
