"""Events that must reach Kafka though nobody waits for them."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from functools import partial
from itertools import islice, zip_longest
from typing import Any

from aiokafka.errors import MessageSizeTooLargeError

from pricer.outages import Outages
from pricer.storage.outbox import Message
from pricer.stream.publisher import publish

MOST_UNSENT = 100_000

_AT_ONCE = 1000
_LATE_SECONDS = 5

Addressed = tuple[str, int, Message]  # topic, partition, message


class Backlog:
    """One task sends them, a chunk at a time, so an outage costs the same however many wait."""

    def __init__(self, producer: Any, outages: Outages) -> None:
        self._producer, self._outages = producer, outages
        self._unsent: deque[Sequence[Addressed]] = deque()
        self._filled, self._moved_at = asyncio.Event(), 0.0

    def __len__(self) -> int:
        return len(self._unsent)

    def is_stuck(self) -> bool:
        return bool(self._unsent) and time.monotonic() > self._moved_at + _LATE_SECONDS

    def add(self, *in_order: Addressed) -> None:
        if not self._unsent:
            self._moved_at = time.monotonic()
        if len(self._unsent) < MOST_UNSENT:
            self._unsent.append(in_order)
            self._filled.set()
        else:
            self._outages.warn("backlog", f"{MOST_UNSENT:,} voids are unsent. More are dropped.")

    async def keep_sending(self) -> None:
        while await self._filled.wait():
            chunk = list(islice(self._unsent, _AT_ONCE))
            for together in zip_longest(*chunk):
                await self._send([each for each in together if each])
            for _ in chunk:
                self._unsent.popleft()
            self._moved_at = time.monotonic()
            if not self._unsent:
                self._filled.clear()

    async def emptied(self) -> None:
        while self._unsent:
            await asyncio.sleep(0.02)

    async def _send(self, events: list[Addressed]) -> None:
        """Each partition is tried again alone, so that the others get no repeats."""
        parcels: defaultdict[tuple[str, int], list[Message]] = defaultdict(list)
        for topic, partition, message in events:
            parcels[topic, partition].append(message)
        sends = (partial(self._publish, *to, sent) for to, sent in parcels.items())
        await asyncio.gather(*(self._outages.retry("write to Kafka", send) for send in sends))

    async def _publish(self, topic: str, partition: int, messages: list[Message]) -> None:
        try:
            await publish(self._producer, [(topic, partition, messages)])
        except MessageSizeTooLargeError:
            if not (half := len(messages) // 2):
                return self._outages.warn("too large", f"{topic} refuses an event as too large.")
            await self._publish(topic, partition, messages[:half])
            await self._publish(topic, partition, messages[half:])
