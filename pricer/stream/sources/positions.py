"""How far each partition of a source has been read.

Both Kafka and Redis hold it, since Kafka forgets an idle group's offsets and Redis can be lost.
Either may trail, and what is read again is then a duplicate.
"""

import logging
from collections.abc import Mapping
from contextlib import suppress

from aiokafka import TopicPartition, errors
from aiokafka.protocol.commit import OffsetCommitRequest
from msgspec import DecodeError, json

from pricer.storage.sources import Position, read_position, write_positions
from pricer.stream.services import Services

_LOST = "%s partition %d was to be read from offset %d, but Kafka holds %d to %d. Going on from %d."

log = logging.getLogger(__name__)


async def resume(services: Services, tp: TopicPartition, topic_id: str, since: int) -> Position:
    """One that has never been read starts at that time."""
    told = await services.admin.list_consumer_group_offsets(_group(services), partitions=[tp])
    stored = await read_position(services.store, tp)
    known = []
    for text in [stored, *(note for _, note in told.values())]:
        with suppress(DecodeError):
            known.append(json.decode(text or "", type=Position))
    start, end = (await services.ranges([tp]))[tp]
    if not known:
        first = (await services.reader.offsets_for_times({tp: since}))[tp]
        return Position(first.offset if first else end, topic_id)
    last = max(known, key=lambda each: (each.topic_id == topic_id, each.offset))
    if last.topic_id != topic_id or not start <= last.offset <= end:
        log.error(_LOST, *tp, last.offset, start, end, start)
        return Position(start, topic_id, last.counts)
    return last


async def save(services: Services, positions: Mapping[TopicPartition, Position]) -> None:
    notes = {tp: json.encode(position).decode() for tp, position in positions.items()}
    offsets = [(tp.topic, [(tp.partition, at.offset, notes[tp])]) for tp, at in positions.items()]
    await write_positions(services.store, notes)
    admin, request = services.admin, OffsetCommitRequest(_group(services), -1, "", -1, offsets)
    answer = await admin._send_request(request, await admin.find_coordinator(_group(services)))
    for code in {code for _, partitions in answer.topics for _, code in partitions} - {0}:
        raise errors.for_code(code)(_group(services))


def _group(services: Services) -> str:
    return f"{services.settings.namespace}.sources"
