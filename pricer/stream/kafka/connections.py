"""Connections to a cluster in which any broker may stop answering.

aiokafka tries brokers one by one, and opens connections under one lock, so a single frozen broker
holds up requests to all the others. Here no broker waits for another, and one that the cluster has
dropped is dropped at once.
"""

import asyncio
import random
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from aiokafka.client import AIOKafkaClient, ConnectionGroup
from aiokafka.conn import CloseReason, create_conn
from aiokafka.errors import KafkaConnectionError, KafkaError, NodeNotReadyError
from aiokafka.errors import RequestTimedOutError as TimedOut
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.metadata import MetadataRequest

from pricer.stream.kafka.headers import mend_response

CONNECT_SECONDS = 5

_HEAD_START = 0.3  # seconds for a broker to answer, before the next is asked as well
_WATCH_SECONDS = 1
_FAILURES = (KafkaError, OSError)

Route = tuple[int, int]  # a broker, and one of aiokafka's connection groups


class Connections(AIOKafkaClient):  # type: ignore[misc]
    @classmethod
    def take_over(cls, client: Any, options: dict[str, Any]) -> None:
        """Producers and consumers build their own client, and offer no way to pass one in."""
        client.__class__ = cls
        client._set_up(options)

    def _set_up(self, options: dict[str, Any]) -> None:
        self.to_mend: set[tuple[str, int]] = set()  # partitions whose next fetch has a bad header
        self._options = {name: v for name, v in options.items() if name != "bootstrap_servers"}
        self._opening: dict[Route, asyncio.Task[Any]] = {}
        self._topics_used: set[str] = set()
        self._last_to_answer: int | None = None

    async def bootstrap(self) -> None:
        self.cluster.update_metadata(await self._ask_seeds())
        await self.ask_any(MetadataRequest([]))
        self._sync_task = asyncio.gather(self._md_synchronizer(), self._watch_brokers())

    async def close(self) -> None:
        for opening in self._opening.values():
            opening.cancel()
        await super().close()

    def get_random_node(self) -> int | None:
        return self._last_to_answer

    async def ask_any(self, request: Any) -> Any:
        """The first answer from any broker."""
        nodes = [broker.nodeId for broker in self.cluster.brokers()]
        random.shuffle(nodes)
        nodes.sort(key=lambda node: (node, ConnectionGroup.DEFAULT) not in self._conns)

        async def ask(node: int) -> tuple[int, Any]:
            return node, await self.send(node, request)

        self._last_to_answer, answer = await _first_answer(partial(ask, node) for node in nodes)
        return answer

    async def send(self, node_id: int, request: Any, *, group: int = 0) -> Any:
        if (connection := await self._get_conn(node_id, group=group)) is None:
            raise NodeNotReadyError(f"broker {node_id} cannot be reached")
        try:
            response = await connection.send(request)
        except TimeoutError:
            connection.close(reason=CloseReason.CONNECTION_TIMEOUT)
            raise TimedOut(f"broker {node_id} did not answer") from None
        if self.to_mend and isinstance(request, FetchRequest):
            mend_response(response, self.to_mend)
        return response

    async def _get_conn(self, node_id: int, *, group: int = 0) -> Any:
        route = node_id, group
        if (connection := self._conns.get(route)) and connection.connected():
            return connection
        if route not in self._opening:
            self._opening[route] = asyncio.create_task(self._open(route))
            self._opening[route].add_done_callback(lambda _: self._opening.pop(route))
        await asyncio.wait([opening := self._opening[route]])
        return None if opening.cancelled() else opening.result()

    async def _open(self, route: Route) -> Any:
        if broken := self._conns.pop(route, None):
            broken.close()
        with suppress(*_FAILURES):
            if broker := self.cluster.broker_metadata(route[0]):
                self._conns[route] = await self._connect(broker.host, broker.port)
                return self._conns[route]
        self.force_metadata_update()
        return None

    async def _connect(self, host: str, port: int) -> Any:
        async with asyncio.timeout(CONNECT_SECONDS):
            return await create_conn(
                host,
                port,
                request_timeout_ms=self._request_timeout_ms,
                max_idle_ms=self._connections_max_idle_ms,
                on_close=self._on_connection_closed,
                **self._options,
            )

    async def _ask_seeds(self) -> Any:
        async def ask(host: str, port: int) -> Any:
            connection = await self._connect(host, port)
            try:
                return await connection.send(MetadataRequest([]))
            finally:
                connection.close()

        return await _first_answer(partial(ask, host, port) for host, port, _ in self.hosts)

    async def _metadata_update(self, cluster: Any, topics: set[str] | None) -> bool:
        """With None, of all topics. Asking never creates one, as it does in aiokafka."""
        self._topics_used |= topics or set()
        request = MetadataRequest(None if topics is None else [*self._topics_used], False)
        try:
            metadata = await self.ask_any(request)
        except _FAILURES:
            with suppress(*_FAILURES):  # the brokers that we knew of may all have moved
                self.cluster.update_metadata(await self._ask_seeds())
            await asyncio.sleep(_HEAD_START)
            return False
        cluster.update_metadata(metadata)
        self._leave_dropped_brokers()
        if any(leader < 0 for *_, found in metadata.topics for _, _, leader, *_ in found):
            await asyncio.sleep(0.1)  # aiokafka asks again at once until there is a leader
        return True

    def _leave_dropped_brokers(self) -> None:
        """This fails their requests, which are then sent to the new leaders."""
        for route in [*self._opening, *self._conns]:
            if self.cluster.broker_metadata(route[0]) is None:
                if route in self._opening:
                    self._opening[route].cancel()
                if route in self._conns:
                    self._conns.pop(route).close()

    async def _watch_brokers(self) -> None:
        """A frozen broker closes no connection, so nothing else would tell us that it is gone."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            with suppress(*_FAILURES):
                listed = {node for node, *_ in (await self.ask_any(MetadataRequest([]))).brokers}
                if listed != {broker.nodeId for broker in self.cluster.brokers()}:
                    self.force_metadata_update()


async def _first_answer(askers: Iterable[Callable[[], Coroutine[Any, Any, Any]]]) -> Any:
    waiting, asked = list(askers), set[asyncio.Task[Any]]()
    failure: BaseException = KafkaConnectionError("the cluster lists no brokers")
    try:
        while waiting or asked:
            if waiting:
                asked.add(asyncio.create_task(waiting.pop(0)()))
            done, asked = await asyncio.wait(
                asked, timeout=_HEAD_START if waiting else None, return_when="FIRST_COMPLETED"
            )
            errors = {task: task.exception() for task in done}
            for task, error in errors.items():
                if error is None:
                    return task.result()
                failure = error
        raise failure
    finally:
        for task in asked:
            task.cancel()
