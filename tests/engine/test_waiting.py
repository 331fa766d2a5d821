"""The limit on outcomes that have overtaken their arrivals."""

from pricer.catalog import parse_catalog
from pricer.engine.step import Batch, Engine
from pricer.events import Arrival, Outcome, Record

NOW = 1_800_000_000_000
SENT = Record(timestamp=NOW)


def with_room_for_ten_and_waiting(count):
    engine = Engine(parse_catalog({"products": {"tea": {"prices": [9]}}}), most_waiting_bytes=8000)
    engine.step(Batch(NOW, watermark=NOW - 1, shop_watermark=NOW - 1))
    engine.step(
        Batch(NOW, outcomes=[(Outcome(str(n), "tea", "bought"), SENT) for n in range(count)])
    )
    return engine


def test_none_is_refused_while_its_arrival_may_still_be_re_routed():
    engine = with_room_for_ten_and_waiting(50)
    engine.step(Batch(NOW, [(Arrival(str(n), "tea"), SENT) for n in range(50)]))
    assert engine.products.joins["tea"].state.totals().sales == 50


def test_the_excess_is_refused_once_every_partition_has_caught_up():
    engine = with_room_for_ten_and_waiting(50)
    engine.step(Batch(NOW + 1, watermark=NOW, shop_watermark=NOW))
    assert (engine.progress.inputs.waiting, engine.progress.inputs.dead_lettered) == (10, 40)


def test_no_more_than_ten_times_the_limit_ever_wait():
    inputs = with_room_for_ten_and_waiting(150).progress.inputs
    assert (inputs.waiting, inputs.dead_lettered) == (100, 50)
