"""What a process cannot do just now, and why."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from aiokafka import errors as kafka
from redis import exceptions as redis

from pricer.errors import Unavailable

OUTAGES = (redis.RedisError, redis.RedisClusterException, kafka.KafkaError, OSError, Unavailable)

# Docker restarts a container at once, with no growing delay, only if it ran for 10 seconds.
START_SECONDS = 11

_LOG_EVERY_SECONDS = 30
_KAFKA_RIGHTS = (
    "The pricer needs Read, Write and Describe on its topics, Create for any that are missing, "
    "and Read on its consumer group"
)
_REDIS_RIGHTS = (
    "The pricer needs ~NAMESPACE:* +@read +@write +@scripting +@transaction +@connection +time, "
    "and +cluster|slots on a cluster"
)

log = logging.getLogger(__name__)
T = TypeVar("T")


def explain(error: BaseException) -> str:
    named = " ".join(map(str, error.args))
    match error:
        case kafka.GroupAuthorizationFailedError():
            return f"Kafka's ACLs deny access to the consumer group ({named}). {_KAFKA_RIGHTS}"
        case kafka.TopicAuthorizationFailedError():
            return f"Kafka's ACLs deny access to a topic ({named}). {_KAFKA_RIGHTS}"
        case redis.ResponseError() if isinstance(error, redis.NoPermissionError) or "ACL" in named:
            return f"Redis's ACLs deny a command ({named}). {_REDIS_RIGHTS}"
    return str(error).rstrip(".") or "no answer"


class Outages:
    def __init__(self) -> None:
        self._causes: dict[object, str] = {}  # one for each job that is being tried again
        self._logged_at: dict[str, float] = {}

    def cause(self) -> str | None:
        """Of the one that has lasted longest."""
        return next(iter(self._causes.values()), None)

    async def retry(
        self, job: str, attempt: Callable[[], Awaitable[T]], seconds: float = float("inf")
    ) -> T:
        """Try until it works, or raise once it has failed for so many seconds."""
        began, pause, call = time.monotonic(), 0.05, object()
        try:
            while True:
                try:
                    return await attempt()
                except OUTAGES as error:
                    lasted = time.monotonic() - began
                    if lasted > seconds:
                        raise
                    if lasted > 0.5:  # a blip, such as a new topic finding its leader, is not news
                        self._causes[call] = f"cannot {job}: {explain(error)}"
                        self.warn(job, f"Cannot {job} yet: {explain(error)}.")
                await asyncio.sleep(pause)
                pause = min(2 * pause, 1)
        finally:
            self._causes.pop(call, None)

    def warn(self, subject: str, message: str) -> None:
        """Unless there has just been a warning on this subject."""
        if (now := time.monotonic()) > self._logged_at.get(subject, -1e9) + _LOG_EVERY_SECONDS:
            self._logged_at[subject] = now
            log.warning("%s", message)


async def at_most(seconds: float, job: Awaitable[Any]) -> None:
    """For tidying up, which must end though the job fails, hangs or ignores its cancellation."""
    task = asyncio.ensure_future(job)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    await asyncio.wait([task], timeout=seconds)
    task.cancel()


async def until_first(*jobs: Awaitable[Any]) -> None:
    """Runs them until one ends, and raises what it raised."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when="FIRST_COMPLETED")
    finally:
        for task in tasks:
            task.cancel()
    for task in done:
        task.result()
