"""Operator commands reach a product's owner through the inbox, in order with its events."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import json

from pricer.events import Command, Source
from pricer.money import Currency
from pricer.stream.intake import to_inbox
from pricer.stream.kafka import partition_of
from pricer.stream.publisher import Message
from pricer.stream.services import open_services
from pricer.stream.settings import Settings
from pricer.times import wall_clock


async def send_commands(
    settings: Settings, currency: Currency, commands: Iterable[Command]
) -> None:
    async with open_services(settings, currency) as services:
        messages: defaultdict[int, list[Message]] = defaultdict(list)
        for command in commands:
            source = Source(
                timestamp=wall_clock(), key=command.product.encode(), value=json.encode(command)
            )
            messages[partition_of(command.product, services.partitions)].append(
                to_inbox("command", source)
            )
        await services.send([(services.topics.inbox, *parcel) for parcel in messages.items()])
