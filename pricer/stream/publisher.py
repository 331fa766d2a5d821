"""Sends whole batches to chosen partitions, and waits until Kafka has them."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pricer.storage.outbox import Message, Parcel
from pricer.times import wall_clock


async def publish(producer: Any, parcels: Iterable[Parcel]) -> dict[str, int]:
    """Returns, by topic, the offset after the last message.

    It waits through an outage, so the caller sets the deadline.
    """
    counts, deliveries = [], []
    for topic, partition, messages in parcels:
        for batch in _batches(producer, messages):
            counts.append(batch.record_count())
            deliveries.append(await producer.send_batch(batch, topic, partition=partition))
    stored = await asyncio.gather(*deliveries)
    return {first.topic: first.offset + count for first, count in zip(stored, counts, strict=True)}


def _batches(producer: Any, messages: Sequence[Message]) -> Iterator[Any]:
    if messages:
        now, batch = wall_clock(), producer.create_batch()
        for key, value, headers in messages:
            while batch.append(key=key, value=value, timestamp=now, headers=headers) is None:
                yield batch
                batch = producer.create_batch()
        yield batch
