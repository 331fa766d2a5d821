"""The Faust app: one agent turns a shop's own topics into events, and one prices the events."""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable
from typing import Any

import faust
from faust.app.base import BootStrategy
from mode import CrashingSupervisor

from pricer.settings import Settings
from pricer.stream.transport import Fetch

SESSION_SECONDS = 6.0  # the least that brokers allow by default; a killed worker is missed after it
HEARTBEAT_SECONDS = 0.5  # how soon a worker hears of a rebalance


class _AsFetched(faust.Schema):  # type: ignore[type-arg]
    def loads_key(self, app: Any, message: Any, **_: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class _WithoutProducer(BootStrategy):
    enable_kafka_producer = False  # the worker publishes whole batches through its own


class App(faust.App):
    mundane_level = "debug"
    BootStrategy = _WithoutProducer

    def __init__(
        self,
        settings: Settings,
        handle: Callable[[Fetch], Awaitable[None]],
        forward: Callable[[Any], Awaitable[None]],
    ) -> None:
        super().__init__(
            settings.namespace,
            broker=f"pricer://{settings.kafka.split(',')[0]}",
            loop=asyncio.get_running_loop(),
            agent_supervisor=CrashingSupervisor,
            web_enabled=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            stream_buffer_maxsize=2,
            stream_wait_empty=False,
            broker_session_timeout=SESSION_SECONDS,
            broker_heartbeat_interval=HEARTBEAT_SECONDS,
            broker_rebalance_timeout=2 * SESSION_SECONDS,
        )
        self.kafka_client = settings.kafka_client()
        self.failure: asyncio.Future[None] = asyncio.Future()
        inputs = self.topic(*settings.topics.inputs, schema=_AsFetched(), acks=False)
        self.sources = self.channel()

        @self.agent(self.sources, name="translate")
        async def translate(fetches: AsyncIterable[Any]) -> None:
            async for fetched in fetches:
                await forward(fetched)

        @self.agent(inputs, name="price")
        async def price(fetches: AsyncIterable[Fetch]) -> None:
            async for fetch in fetches:
                fetch.open_until = 0
                await handle(fetch)

    def fail(self, error: Exception) -> None:
        if not self.failure.done():
            self.failure.set_exception(error)

    async def on_first_start(self) -> None:
        """Faust would make a folder for tables, which this app does not have."""
