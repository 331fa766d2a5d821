import os
from datetime import timedelta
from pathlib import Path

import bytewax.operators as op
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main
from msgspec import json

from benchmarks.stream_peers import choose, learn, new_counts, quote
from pricer.settings import Settings


def price(state, event):
    counts, waiting = state = state or (new_counts(), {})
    if "result" not in event:
        index = waiting[event["id"]] = choose(event["product"], lambda: counts)
        return state, KafkaSinkMessage(event["product"].encode(), json.encode(quote(event, index)))
    if (index := waiting.pop(event["id"], None)) is not None:
        learn(counts, index, event)
    return state, None


settings, flow = Settings.from_variables(), Dataflow("pricing")
source = KafkaSource([settings.kafka], [settings.topics.arrivals, settings.topics.outcomes])
events = op.map(
    "decode", op.input("in", flow, source), lambda m: (m.key.decode(), json.decode(m.value))
)
quotes = op.filter_map("quotes", op.stateful_map("price", events, price), lambda keyed: keyed[1])
op.output("out", quotes, KafkaSink([settings.kafka], settings.topics.quotes))

(folder := Path(os.environ["BENCHMARK_FOLDER"], "recovery")).mkdir()
init_db_dir(folder, 1)
cli_main(flow, epoch_interval=timedelta(seconds=5), recovery_config=RecoveryConfig(folder))
