"""A header name that is not UTF-8 stops no reader, and its record still counts."""

import asyncio
from types import SimpleNamespace

from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords
from hypothesis import given
from hypothesis import strategies as st

from pricer.stream.kafka.headers import mend_response
from tests.admin import send_with_a_bad_header
from tests.live import arrival, eventually, outcome

BYTES = st.none() | st.binary(max_size=200)
HEADERS = st.lists(st.tuples(st.text(max_size=5), BYTES), max_size=3)
BATCHES = st.tuples(st.integers(0, 4), st.lists(st.tuples(BYTES, BYTES, HEADERS), min_size=1))


@given(st.lists(BATCHES, min_size=1, max_size=3), st.integers(0, 70))
def test_mending_changes_nothing_but_header_names(batches, cut_short_at):
    packed = []
    for codec, records in batches:
        builder = DefaultRecordBatchBuilder(2, codec, 0, -1, -1, 0, 1 << 20)
        for offset, (key, value, headers) in enumerate(records):
            builder.append(offset, 1000 * offset, key, value, headers)
        packed.append(bytes(builder.build()))
    fetched = b"".join(packed) + packed[0][: min(cut_short_at, len(packed[0]) - 1)]
    response = SimpleNamespace(topics=[("topic", [(0, 0, fetched)])])
    mend_response(response, {("topic", 0)})

    mended = MemoryRecords(response.topics[0][1][0][-1])
    for _, records in batches:
        batch = mended.next_batch()
        assert batch.validate_crc()
        for read, (key, value, headers) in zip(batch, records, strict=True):
            assert (read.key, read.value, read.timestamp) == (key, value, 1000 * read.offset)
            assert [v for _, v in read.headers] == [v for _, v in headers]
            assert all(name.isascii() for name, _ in read.headers)
    assert not mended.has_next()


def test_on_every_topic_and_with_every_compression(live):
    def send(topic, events, codec):
        asyncio.run(send_with_a_bad_header(live.settings, topic, events, codec))

    worker = live.worker()
    for codec in range(5):
        ids = [f"{codec} {n}" for n in range(20)]
        send(live.topics.arrivals, map(arrival, ids), codec)
        send(live.topics.outcomes, map(outcome, ids), codec)
    for topic in (live.topics.inbox, live.topics.quotes, live.topics.dead_letters):
        send(topic, [arrival("foreign")] * 2, 0)
    eventually(lambda: live.status("palm")["sales"] == 100)
    eventually(lambda: live.json("dead-letters")["reasons"] == {"invalid": 2})
    assert worker.terminate() == 0
    live.json("rebuild", "--replace")
    assert live.status("palm")["sales"] == 100
