"""The shop's model, across the partitions of real workers."""

import json

import numpy as np
import psutil

from pricer.partitions import partition_of
from tests.live import eventually, samples

CATALOG = """
[defaults]
prices = [80, 90, 100, 110, 120]
list_price = 100
cost = 50
category = "tools"
window = "1s"
"""
NAMES = [f"tool {number}" for number in range(120)]


def test_products_with_no_sales_learn_from_those_on_other_workers(live):
    """Only one partition's products sell, and they sell as well at any price."""
    live.catalog.write_text(CATALOG + "".join(f'[products."{name}"]\n' for name in NAMES))
    workers, luck, asked = [live.worker(), live.worker()], np.random.default_rng(0), 0
    selling = [name for name in NAMES if partition_of(name, 4) == 1]
    others = {name.encode() for name in NAMES} - {name.encode() for name in selling}

    def others_are_dear():
        nonlocal asked
        views = [{"id": str(asked + n), "product": name} for n, name in enumerate(selling * 20)]
        live.send(live.topics.arrivals, *views)
        bought = [view | {"result": "bought"} for view in views if luck.random() < 0.2]
        live.send(live.topics.outcomes, *bought)
        asked += len(views)
        latest = {record.key: record.value for record in live.records(live.topics.prices)}
        prices = [json.loads(latest.get(name, "{}")).get("price", 0) for name in others]
        return np.mean(np.array(prices) > 100) > 0.8  # some may be testing a lower one

    eventually(others_are_dear)

    def metrics_agree_with_status():
        text = "".join(worker.get("/metrics") for worker in workers)
        told = [
            samples(text, f"pricer_category_lift{end}", category="tools", basis="estimated")
            for end in ("_low", "_high")
        ]
        assert [*map(len, told)] == [1, 1]  # one worker tells them
        return told[0][0] <= live.status()["shop"]["lift"]["estimate"] <= told[1][0]

    eventually(metrics_agree_with_status)
    assert "tools" in live.run("status").stdout


def test_a_held_out_turn_ends_for_a_product_with_no_buyers(live):
    shelf = 'min_interval = "1s"\nholdout = 0.5\n'
    products = "".join(f'[products."{name}"]\ncategory = "{name}"\n' for name in NAMES[:8])
    live.catalog.write_text(f'day = "1s"\n{CATALOG}{shelf}{products}')
    live.worker()

    def each_has_been_both():
        prices = [json.loads(record.value) for record in live.records(live.topics.prices)]
        return len({(each["product"], each["reason"]) for each in prices}) == 16

    eventually(each_has_been_both)


def test_a_large_shop_is_fitted_in_a_process_that_ends_with_its_worker(live):
    names = [f"tool {number}" for number in range(2001)]
    live.catalog.write_text(CATALOG + "".join(f'[products."{name}"]\n' for name in names))
    worker = live.worker()
    live.send(live.topics.arrivals, {"id": "a", "product": names[-1]})
    live.send(live.topics.outcomes, {"id": "a", "product": names[-1], "result": "bought"})
    eventually(lambda: samples(worker.get("/metrics"), "pricer_shop_lift"))
    # Though it is last in the catalog, it earns most.
    eventually(lambda: samples(worker.get("/metrics"), "pricer_margin", product=names[-1]) == [50])
    [fitter] = psutil.Process(worker.process.pid).children()
    worker.process.kill()
    eventually(lambda: not fitter.is_running() or fitter.status() == psutil.STATUS_ZOMBIE)
