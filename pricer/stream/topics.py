"""Creates the topics that are missing, and checks the ones that are there."""

import asyncio
from typing import Any

from aiokafka.admin import NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from pricer.errors import InputError, ServiceError
from pricer.stream.settings import Topics

DEFAULT_PARTITIONS = 12


async def ensure_topics(admin: Any, topics: Topics, partitions: int | None) -> int:
    """Returns the number of partitions, which a product's topics must share."""
    keyed = (*topics.inputs, topics.quotes, topics.prices, topics.dead_letters)
    counts = await _partition_counts(admin, keyed)
    if missing := [name for name in keyed if name not in counts]:
        count = next(iter(counts.values()), partitions or DEFAULT_PARTITIONS)
        await _create(admin, topics, missing, count)
        async with asyncio.timeout(30):
            while len(counts := await _partition_counts(admin, keyed)) < len(keyed):
                await asyncio.sleep(0.1)
    wanted = partitions or counts[topics.arrivals]
    if any(count != wanted for count in counts.values()):
        found = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise InputError(f"Every topic needs the same number of partitions ({wanted}): {found}.")
    return wanted


async def _partition_counts(admin: Any, names: tuple[str, ...]) -> dict[str, int]:
    found = {topic["topic"]: len(topic["partitions"]) for topic in await admin.describe_topics()}
    return {name: found[name] for name in names if found.get(name)}


async def _create(admin: Any, topics: Topics, names: list[str], partitions: int) -> None:
    replicas = min(3, len((await admin.describe_cluster())["brokers"]))
    # The broker's own time tells how long an arrival waited, whatever the shop's clock says.
    configs = {name: {"message.timestamp.type": "LogAppendTime"} for name in names}
    configs[topics.prices] = {"cleanup.policy": "compact"}
    reply = await admin.create_topics(
        [NewTopic(name, partitions, replicas, topic_configs=configs[name]) for name in names]
    )
    for name, code, *message in reply.topic_errors:
        if code and code != TopicAlreadyExistsError.errno:
            raise ServiceError(f"Cannot create {name}: {for_code(code).__name__} {message}.")
