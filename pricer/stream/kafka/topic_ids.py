"""A topic's id tells it from an earlier topic of the same name.

Ids came with version 10 of the Metadata request, in Kafka 2.8. aiokafka stops at version 5.
"""

from collections.abc import Sequence
from typing import Any

from aiokafka.errors import for_code
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Int64,
    Schema,
    TaggedFields,
)

TopicIds = dict[str, str]  # by name

_TEXT, _TAGS = CompactString("utf-8"), ("tags", TaggedFields)
_ID = Schema(("high", Int64), ("low", Int64))
_BROKER = ("id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), _TAGS
_PARTITION = (
    ("error", Int16),
    *((name, Int32) for name in ("number", "leader", "epoch")),
    *((name, CompactArray(Int32)) for name in ("replicas", "in_sync", "offline")),
    _TAGS,
)
_TOPIC = (
    *(("error", Int16), ("name", _TEXT), ("id", _ID), ("internal", Boolean)),
    *(("partitions", CompactArray(*_PARTITION)), ("operations", Int32), _TAGS),
)


class _Answer(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    SCHEMA = Schema(
        *(("throttle", Int32), ("brokers", CompactArray(*_BROKER)), ("cluster", _TEXT)),
        *(("controller", Int32), ("topics", CompactArray(*_TOPIC)), ("operations", Int32), _TAGS),
    )


class _Version10(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, FLEXIBLE_VERSION, RESPONSE_TYPE = 3, 10, True, _Answer
    SCHEMA = Schema(
        ("topics", CompactArray(("id", _ID), ("name", _TEXT), _TAGS)),
        *((name, Boolean) for name in ("create", "cluster_operations", "topic_operations")),
        _TAGS,
    )


class _Question(Request[_Version10]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def build(self, version: Any) -> Any:
        return version([((0, 0), name, {}) for name in self._names], False, False, False, {})


async def topic_ids(client: Any, names: Sequence[str]) -> TopicIds:
    """Leaves out those for which the broker has no id."""
    try:
        answer = await client._client.ask_any(_Question(names))
    except NotImplementedError:
        return {}
    for error, name, *_ in answer.topics:
        if error:
            raise for_code(error)(name)
    return {name: _ID.encode(id).hex() for _, name, id, *_ in answer.topics if any(id)}
