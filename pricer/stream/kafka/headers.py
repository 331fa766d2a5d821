"""Reads records whose header names are not UTF-8. Brokers accept them, and aiokafka does not.

A fetch that fails on one is made again, and that time its header names are made ASCII first.
"""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

from aiokafka.consumer.fetcher import FetchResult
from aiokafka.record.default_records import _DefaultRecordBatchPy as Batch
from aiokafka.record.util import calc_crc32c, decode_varint

# Places in a batch of Kafka's record format 2.
_LENGTH, _CRC, _CODEC_BYTE, _RECORDS = slice(8, 12), slice(17, 21), 22, 61
_TO_ASCII = bytes(range(128)) + b"?" * 128


class Fetched(OrderedDict[Any, Any]):
    """Stands in for the table in which aiokafka keeps each partition's fetched bytes."""

    def __init__(self, to_mend: set[tuple[str, int]]) -> None:
        super().__init__()
        self._to_mend = to_mend

    def __setitem__(self, tp: Any, result: Any) -> None:
        if type(result) is FetchResult:
            result._partition_records._records_iterator = self._or_none(
                tp, result._partition_records
            )
        super().__setitem__(tp, result)

    def _or_none(self, tp: Any, records: Any) -> Iterator[Any]:
        """Ends early at a bad header. The position stays there, so the rest is fetched again."""
        try:
            yield from records._unpack_records()
        except UnicodeDecodeError:
            self._to_mend.add(tp)


def mend_response(response: Any, to_mend: set[tuple[str, int]]) -> None:
    for topic, partitions in response.topics:
        for index, (number, *details, batches) in enumerate(partitions):
            if (topic, number) in to_mend and batches:
                to_mend.remove((topic, number))
                partitions[index] = (number, *details, b"".join(map(_mend, _split(batches))))


def _split(batches: bytes) -> Iterator[bytes]:
    """A fetch may end part of the way through a batch."""
    start = 0
    while len(head := batches[start : start + _RECORDS]) == _RECORDS:
        end = start + _LENGTH.stop + int.from_bytes(head[_LENGTH])
        if end <= len(batches):
            yield batches[start:end]
        start = end


def _mend(packed: bytes) -> bytes:
    batch = Batch(packed)
    if batch.magic < 2 or not batch.validate_crc():
        return packed  # it has no headers, or is damaged and must not pass for sound
    batch._maybe_uncompress()
    mended = bytearray(packed[:_RECORDS]) + batch._buffer[batch._pos :]
    for name in list(_header_names(mended)):
        mended[name] = mended[name].translate(_TO_ASCII)
    mended[_CODEC_BYTE] &= ~Batch.CODEC_MASK
    mended[_LENGTH] = (len(mended) - _LENGTH.stop).to_bytes(4)
    mended[_CRC] = calc_crc32c(bytes(mended[_CRC.stop :])).to_bytes(4)
    return bytes(mended)


def _header_names(batch: bytearray) -> Iterator[slice]:
    at = _RECORDS

    def number() -> int:
        nonlocal at
        value, at = decode_varint(batch, at)
        return int(value)

    def field() -> slice:
        nonlocal at
        length = max(number(), 0)  # -1 is null
        at += length
        return slice(at - length, at)

    while at < len(batch):
        number()  # the record's length
        at += 1  # its attributes
        number(), number()  # its time and offset
        field(), field()  # its key and value
        for _ in range(number()):
            yield field()
            field()
