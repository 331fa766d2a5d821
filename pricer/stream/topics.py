"""Checks the topics that are there, and then creates those that are missing."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from aiokafka import errors
from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from pricer.errors import InputError, ServiceError
from pricer.settings import Topics
from pricer.stream.kafka import describe
from pricer.times import DAY

DEFAULT_PARTITIONS = 12

_REPLICAS = 3
_LARGEST_BATCH = 1_000_000  # bytes: a dead letter, cut short

log = logging.getLogger(__name__)

Found = dict[str, list[Any]]  # each topic's partitions, as Kafka describes them


async def ensure_topics(
    admin: Any, topics: Topics, partitions: int | None, create: bool = True
) -> int:
    """Returns the number of partitions, which a product's topics must share."""
    found = await describe(admin, topics)
    count = _shared_count(found, partitions)
    if found:
        await _check_settings(admin, topics, found)
    if missing := [name for name in topics if name not in found]:
        if not create:
            raise ServiceError(f"Kafka has no topic {missing[0]}. `pricer worker` creates it.")
        await _create(admin, topics, missing, count)
        async with asyncio.timeout(30):
            while len(found := await describe(admin, topics)) < len(topics):
                await asyncio.sleep(0.1)
    return _shared_count(found, count)  # another worker may have created them first


def _shared_count(found: Found, wanted: int | None) -> int:
    counts = {name: len(partitions) for name, partitions in found.items()}
    wanted = wanted or next(iter(counts.values()), DEFAULT_PARTITIONS)
    if any(count != wanted for count in counts.values()):
        listed = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise InputError(f"Every topic needs the same number of partitions ({wanted}): {listed}.")
    return wanted


async def _check_settings(admin: Any, topics: Topics, found: Found) -> None:
    faults: list[str] = []
    for name, settings in (await _settings(admin, ConfigResourceType.TOPIC, [*found])).items():
        if not settings:
            log.warning("Cannot check the settings of %s without DescribeConfigs on it.", name)
            continue
        faults += _faults(topics, name, settings)
        replicas = min(len(replicas) for _, _, _, replicas, *_ in found[name])
        for risk in _risks(topics, name, settings, replicas):
            log.warning("%s %s", name, risk)
    if faults:
        raise InputError(" ".join(faults))


def _faults(topics: Topics, name: str, settings: dict[str, str]) -> Iterator[str]:
    if name != topics.prices and "compact" in settings.get("cleanup.policy", ""):
        yield f"{name} is compacted, which deletes events. Set its cleanup.policy to delete."
    most_bytes = int(settings.get("max.message.bytes", _LARGEST_BATCH))
    if name not in (topics.arrivals, topics.outcomes) and most_bytes < _LARGEST_BATCH:
        yield f"{name} would refuse a full batch. Set its max.message.bytes to 1000000 or more."


def _risks(topics: Topics, name: str, settings: dict[str, str], replicas: int) -> Iterator[str]:
    if name == topics.prices and "compact" not in settings.get("cleanup.policy", "compact"):
        yield "will lose a price that seldom changes. Set its cleanup.policy to compact."
    if replicas >= _REPLICAS and settings.get("min.insync.replicas") == "1":
        yield "can acknowledge a record that one broker holds. Set its min.insync.replicas to 2."
    if replicas > 1 and settings.get("unclean.leader.election.enable") == "true":
        yield "can lose records in a failover. Set its unclean.leader.election.enable to false."


async def _settings(admin: Any, kind: Any, names: Sequence[str]) -> dict[str, dict[str, str]]:
    """Empty for one that we may not read."""
    replies = await admin.describe_configs([ConfigResource(kind, name) for name in names])
    return {
        name: {setting: value for setting, value, *_ in entries}
        for reply in replies
        for *_, name, entries in reply.resources
    }


async def _create(admin: Any, topics: Topics, names: list[str], partitions: int) -> None:
    """Brokers that are down count too, so that an outage cannot weaken a topic for good."""

    async def refusals(replicas: int, trial: bool) -> dict[int, str]:
        new = [NewTopic(n, partitions, replicas, None, _new(topics, n, replicas)) for n in names]
        reply = await admin.create_topics(new, validate_only=trial)
        return {
            code: f"Cannot create {name}: {errors.for_code(code).__name__}: {message}"
            for name, code, message in reply.topic_errors
            if code not in (0, errors.TopicAlreadyExistsError.errno)
        }

    replicas, least = _REPLICAS, await _least_replicas(admin)
    too_many = errors.InvalidReplicationFactorError.errno
    while too_many in (refused := await refusals(replicas, trial=True)) and replicas > least:
        replicas -= 1
    if refused := refused or await refusals(replicas, trial=False):
        raise ServiceError(next(iter(refused.values())))


async def _least_replicas(admin: Any) -> int:
    """What the cluster asks for its own offsets, in case some brokers have yet to join it."""
    broker = str(admin._client.get_random_node())
    settings = (await _settings(admin, ConfigResourceType.BROKER, [broker]))[broker]
    return int(settings.get("offsets.topic.replication.factor", 1))


def _new(topics: Topics, name: str, replicas: int) -> dict[str, str]:
    durable = {"min.insync.replicas": str(max(replicas - 1, 1))}
    if name == topics.prices:
        # A gateway knows a retired product by its tombstone, and its refunds still come.
        # A rebuild takes the price history since its export from the week that is not compacted.
        lasting = {"delete.retention.ms": str(60 * DAY), "min.compaction.lag.ms": str(7 * DAY)}
        return durable | {"cleanup.policy": "compact"} | lasting
    # The broker's own time tells how long an arrival waited, whatever the shop's clock says.
    return durable | {"cleanup.policy": "delete", "message.timestamp.type": "LogAppendTime"}
