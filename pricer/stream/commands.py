"""Operator commands reach a product's owner through the inbox, in order with its events."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable

from msgspec import json

from pricer.events import Command, Record
from pricer.partitions import partition_of
from pricer.storage.outbox import Message
from pricer.stream.intake import to_inbox
from pricer.stream.services import Services
from pricer.times import wall_clock

_CONFIRM_SECONDS = 5


async def send_commands(services: Services, commands: Iterable[Command]) -> bool:
    """True once the workers have applied them. Otherwise they wait in Kafka for a worker."""
    messages: defaultdict[int, list[Message]] = defaultdict(list)
    for command in commands:
        message = to_inbox("command", Record(timestamp=wall_clock(), value=json.encode(command)))
        if command.product is None:
            homes: Iterable[int] = range(services.partitions)
        else:
            homes = [partition_of(command.product, services.partitions)]
        for partition in homes:
            messages[partition].append(message)
    inbox = services.topics.inbox
    ends = {
        number: (await services.send([(inbox, number, sent)]))[inbox]
        for number, sent in messages.items()
    }
    try:
        async with asyncio.timeout(_CONFIRM_SECONDS):
            for number, end in ends.items():
                while (await services.store.offsets(number)).get(inbox, 0) < end:
                    await asyncio.sleep(0.05)
    except TimeoutError:
        return False
    return True
