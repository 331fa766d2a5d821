"""Sends whole batches to chosen partitions, and waits until Kafka has them."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Any

from pricer.times import wall_clock

Message = tuple[bytes | None, bytes | None, list[tuple[str, bytes]]]  # key, value, headers
Parcel = tuple[str, int, Sequence[Message]]  # topic, partition, messages


async def publish(producer: Any, parcels: Iterable[Parcel]) -> None:
    """Waits through an outage, so the caller sets the deadline."""
    now, deliveries = wall_clock(), []
    for topic, partition, messages in parcels:
        batch = producer.create_batch()
        for key, value, headers in messages:
            while batch.append(key=key, value=value, timestamp=now, headers=headers) is None:
                deliveries.append(await producer.send_batch(batch, topic, partition=partition))
                batch = producer.create_batch()
        if messages:
            deliveries.append(await producer.send_batch(batch, topic, partition=partition))
    await asyncio.gather(*deliveries)
