import asyncio
import json
import random
from collections import Counter

import pytest
from aiokafka.admin import NewTopic
from hypothesis import given
from hypothesis import strategies as st

from pricer.catalog import parse_catalog
from pricer.engine.step import Batch, Engine
from pricer.events import Record
from pricer.settings import Settings
from pricer.storage.outbox import Outbox
from pricer.stream import kafka
from pricer.stream.intake import Intake
from pricer.stream.publisher import publish
from pricer.times import wall_clock
from tests.live import eventually, samples

TOPICS = Settings().topics
ANY_CLOCK = {"message.timestamp.after.max.ms": str(2**62)}
HEAD = b'{"id": "a", "product": "palm", "result": "bought", '
BAD_OUTCOMES = {
    b'{"id": "a", "prod': "not_json",
    b"\xff\xfe\x00": "not_json",
    b'{"id": "\xff", "product": "palm", "result": "bought"}': "not_json",
    HEAD + b'"paid": NaN}': "not_json",
    None: "empty",
    b"[]": "invalid",
    b'{"id": 7, "product": "palm", "result": "bought"}': "invalid",
    b'{"id": "a", "product": "palm", "result": "maybe"}': "invalid",
    HEAD + b'"paid": -1}': "invalid",
    HEAD + b'"paid": 1e999}': "invalid",
    HEAD + b'"price": "149"}': "invalid",
    HEAD + b'"quantity": 99999999999999999999999}': "invalid",
    HEAD + b'"quantity": 0}': "invalid",
    HEAD + b'"ts": "yesterday"}': "invalid",
    HEAD + b'"paid": 14900}': "implausible_amount",
    b'{"id": "a", "product": "nothing", "result": "bought"}': "unknown_product",
}
BULKY_OUTCOMES = {
    HEAD + b'"x": ' + b"[" * 30_000 + b"]" * 30_000 + b"}": "too_deep",
    HEAD + b'"x": "' + b"x" * 1_000_000 + b'"}': "too_large",
}


def process(arrivals, outcomes):
    engine = Engine(parse_catalog({"products": {"palm": {"prices": [149]}}}))
    intake = Intake(TOPICS, 0, 1, {})
    intake.read(TOPICS.arrivals, [Record(value=value) for value in arrivals])
    intake.read(TOPICS.outcomes, [Record(value=value) for value in outcomes])
    outputs = engine.step(Batch(0, intake.arrivals, intake.outcomes, unreadable=intake.unreadable))
    Outbox.of(outputs, 0).pack()
    return outputs, engine.products.take_changes()


@pytest.mark.parametrize(
    ("value", "reason"), (BAD_OUTCOMES | BULKY_OUTCOMES).items(), ids=lambda v: str(v)[-30:]
)
def test_each_bad_event_has_its_reason(value, reason):
    outputs, changes = process([b'{"id": "a", "product": "palm"}'], [value])
    assert [letter.reason for letter in outputs.dead_letters] == [reason]
    assert changes.states["palm"].totals().sales == 0


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    st.lists,
    max_leaves=3,
)
FIELDS = (
    "id product result quantity price paid outcome_id ts buyer segment min_price max_price".split()
)
EVENTS = st.builds(
    lambda result, odd: json.dumps({"id": "a", "product": "palm", "result": result} | odd).encode(),
    st.sampled_from(["bought", "declined", "void", "refunded"]),
    st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=2),
)


@given(st.lists(EVENTS | st.binary(), max_size=5), st.lists(EVENTS | st.binary(), max_size=8))
def test_any_bytes_are_accounted_for(arrivals, outcomes):
    inputs = process(arrivals, outcomes)[1].progress.inputs
    counted = inputs.applied + inputs.duplicate + inputs.dead_lettered + inputs.waiting
    assert counted == len(arrivals) + len(outcomes)


def test_a_hundred_thousand_bad_events_stop_nothing(live):
    worker, luck = live.worker(), random.Random(1)
    live.send(live.topics.arrivals, {"id": "a", "product": "palm"})
    live.quotes(1)
    bad = [*luck.choices(list(BAD_OUTCOMES), k=100_000), *BULKY_OUTCOMES]
    shop = live.spawn(*"traffic --buyers 1000 --rate 300 --json".split())

    async def flood():
        async with kafka.producer(live.settings) as producer:
            for first in range(0, len(bad), 2000):
                messages = [(None, value, []) for value in bad[first : first + 2000]]
                await publish(producer, [(live.topics.outcomes, luck.randrange(4), messages)])
                await asyncio.sleep(0.05)

    asyncio.run(flood())
    tally = json.loads(shop.communicate(timeout=60)[0])["products"]
    inputs = eventually(
        lambda: (found := live.status()["inputs"])["dead_lettered"] == len(bad) and found
    )
    assert (inputs["applied"], inputs["rerouted"]) == (2001, len(live.records(live.topics.inbox)))
    assert [p["total_revenue"] for p in live.status()["products"]] == [p["revenue"] for p in tally]
    assert live.json("dead-letters")["reasons"] == Counter(
        map((BAD_OUTCOMES | BULKY_OUTCOMES).get, bad)
    )
    assert sum(samples(worker.get("/metrics"), "pricer_dead_letters_total")) == len(bad)


def test_wild_clocks_expire_nobody(live):
    async def create_with_the_producers_clocks():
        async with kafka.admin_client(live.settings) as admin:
            await admin.create_topics(
                [NewTopic(topic, 4, 1, topic_configs=ANY_CLOCK) for topic in live.topics.inputs]
            )

    asyncio.run(create_with_the_producers_clocks())
    live.worker()
    live.send(live.topics.arrivals, {"id": "open", "product": "palm"})
    for id, ts in {"future": 32_000_000_000_000, "past": 1}.items():
        event = {"id": id, "product": "palm", "ts": ts, "result": "bought"}
        live.send(live.topics.arrivals, event, timestamp_ms=ts)
        live.send(live.topics.outcomes, event, timestamp_ms=ts)
    live.settled(5)
    live.read_up_to(wall_clock())
    palm = live.status("palm")
    assert (palm["offers"], palm["pending_offers"], palm["excluded_revenue"]) == (0, 3, 0)


def test_dead_letters_are_resent_once_the_cause_is_fixed(live):
    live.set_defaults(stale_after="1s")
    worker = live.worker()
    event = {"id": "a", "product": "new"}
    live.send(live.topics.arrivals, event, b"garbage")
    live.send(live.topics.outcomes, event | {"result": "bought"})
    eventually(
        lambda: live.json("dead-letters")["reasons"] == {"unknown_product": 2, "not_json": 1}
    )
    assert "the catalog has no product 'new'" in live.run("dead-letters").stdout

    worker.terminate()
    live.catalog.write_text(live.catalog.read_text() + "[products.new]\nprices = [5]\n")
    worker.start()
    assert live.json("dead-letters", "--resend")["resent"] == 3
    eventually(lambda: live.status("new")["excluded_revenue"] == 5)
    eventually(lambda: live.json("dead-letters")["reasons"] == {"not_json": 1})
    assert live.json("dead-letters", "--resend", "--reason", "unknown_product")["resent"] == 0
