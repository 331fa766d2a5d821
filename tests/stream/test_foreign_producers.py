"""Other clients hash keys differently, compress, and abort transactions."""

import asyncio
import json
import shutil
import subprocess

from confluent_kafka import Producer

from pricer.catalog.file import load_catalog
from pricer.stream.status import read_status
from pricer.times import wall_clock
from tests.live import eventually, need

PRODUCTS = [f"p{number}" for number in range(8)]


def start(live):
    live.catalog.write_text("".join(f"[products.{name}]\nprices = [10]\n" for name in PRODUCTS))
    live.worker()


def purchases(tag):
    """Each serves as its own arrival and outcome."""
    return {name: json.dumps({"id": tag, "product": name, "result": "bought"}) for name in PRODUCTS}


def sales(live):
    return [product["sales"] for product in live.status()["products"]]


def test_confluent_kafka_with_any_compression_and_with_no_key(live):
    start(live)
    codecs = ["none", "gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        producer = Producer({"bootstrap.servers": live.settings.kafka, "compression.type": codec})
        for topic in (live.topics.outcomes, live.topics.arrivals):
            for keyed in (True, False):
                # Repetitive, or librdkafka would send it uncompressed.
                for name, event in purchases(f"{codec} {keyed} {'x' * 200}").items():
                    producer.produce(topic, event, name if keyed else None)
        assert producer.flush(20) == 0
    eventually(lambda: sales(live) == [2 * len(codecs)] * 8)
    assert live.status()["inputs"]["rerouted"] > 0


def test_kcat(live):
    need(shutil.which("kcat"), "kcat")
    start(live)
    lines = "".join(f"{name}|{event}\n" for name, event in purchases("a").items())
    for topic in (live.topics.arrivals, live.topics.outcomes):
        command = ["kcat", "-P", "-b", live.settings.kafka, "-t", topic, "-K", "|"]
        subprocess.run(command, input=lines, text=True, check=True, timeout=30)
    eventually(lambda: sales(live) == [1] * 8)


def test_aborted_transactions_are_not_read(live):
    start(live)
    producer = Producer(
        {"bootstrap.servers": live.settings.kafka, "transactional.id": live.settings.namespace}
    )
    producer.init_transactions(30)
    for tag in ("aborted", "committed", "aborted last"):
        producer.begin_transaction()
        for name, event in purchases(tag).items():
            producer.produce(live.topics.arrivals, event, name)
            producer.produce(live.topics.outcomes, event, name)
        producer.flush(20)
        (producer.commit_transaction if tag == "committed" else producer.abort_transaction)(30)
    ended = wall_clock()
    # The watermark must pass the markers, though no record follows them.
    eventually(
        lambda: (
            asyncio.run(read_status(live.settings, load_catalog(live.catalog))).watermark > ended
        )
    )
    eventually(lambda: sales(live) == [1] * 8)
    assert {quote["id"] for quote in live.quotes()} == {"committed"}
