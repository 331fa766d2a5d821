"""Replay's work with real topics."""

import json

import pytest

from pricer.times import wall_clock
from tests.live import eventually


def comparable(report):
    """Status also shows the current plan, and replay also gives a decision."""
    extra = {"decision", "basis", "fixed_prices", "policies", "notes"}
    for product in report["products"]:
        for row in product["prices"]:
            del row["probability"]
    return [{k: v for k, v in product.items() if k not in extra} for product in report["products"]]


def test_the_pricers_own_log_reproduces_status(live):
    live.set_defaults(window="1s")
    live.worker()
    live.json(*"traffic --buyers 500 --rate 2000 --silent 0.5 --delay 0.05".split())
    halfway = wall_clock()
    returning = [{"id": id, "product": "palm", "buyer": "ann"} for id in "aab"]
    live.send(live.topics.arrivals, *returning, key=None)
    live.quotes(503)  # an outcome waits only one short window for its arrival
    live.send(live.topics.outcomes, {"id": "b", "product": "palm", "result": "bought", "paid": 99})
    live.json(*"traffic --buyers 300 --rate 2000 --silent 0.5".split())
    # Silence can settle every offer before the last purchases are read.
    topics = live.topics.arrivals, live.topics.outcomes, live.topics.inbox
    live.settled(sum(len(live.records(topic)) for topic in topics))
    eventually(lambda: sum(p["offers"] for p in live.status()["products"]) == 801)

    status = comparable(live.status())
    assert comparable(live.json("replay", "--from-kafka", "--catalog", live.catalog)) == status
    files = []
    for topic in (live.topics.outcomes, live.topics.quotes, live.topics.arrivals):
        files.append(live.folder / f"{topic}.jsonl")
        files[-1].write_bytes(b"\n".join(record.value for record in live.records(topic)))
    assert comparable(live.json("replay", *files, "--catalog", live.catalog)) == status
    later = live.json("replay", "--from-kafka", "--since", halfway)["products"]
    assert sum(product["offers"] for product in later) == 301


def test_a_warm_start_reaches_the_workers_once(live):
    (log := live.folder / "log.csv").write_text(
        "sku,price,offers,sales\npalm,129,4000,2000\npalm,159,4000,1950\nother,5,9,1"
    )
    live.worker()
    for _ in range(2):
        assert live.json("warm-start", log) == {
            "offers": {"palm": 1000},
            "products_not_in_catalog": 1,
        }
    inputs = live.settled(2)["inputs"]
    assert (inputs["applied"], inputs["duplicate"]) == (1, 1)
    palm = live.status("palm")
    assert (palm["offers"], palm["best_price"] >= 159) == (0, True)


@pytest.mark.parametrize(("speed", "due"), [(14_400, 40), ("inf", 41)])
def test_a_rehearsal_keeps_its_pace_and_stays_out_of_production(live, speed, due):
    """At 14,400 times the pace, 40 buyers come in ten seconds, and the last is hours away."""
    production = live.settings.namespace
    live.variables["PRICER_TOPIC_NAMES"] = f"arrivals={production}-views"
    live.worker()
    live.worker("--namespace", f"{production}-rehearsal", "--topic-names", "")
    hours = [*range(40), 200_000]
    rows = "".join(f"palm,{130 + n},{1_000_000_000 + 3600 * at}\n" for n, at in enumerate(hours))
    (log := live.folder / "log.csv").write_text(f"product,valuation,time\n{rows}")
    shop = live.spawn("rehearse", log, "--speed", speed, "--json")
    real = live.topics.arrivals
    live.variables |= {"PRICER_NAMESPACE": f"{production}-rehearsal", "PRICER_TOPIC_NAMES": ""}
    live.quotes(due)
    if speed != "inf":
        shop.terminate()
    eventually(lambda: shop.poll() is not None)
    [tally] = json.load(shop.stdout)["products"]
    assert live.records(real) == []
    assert tally["offers"] == due
    eventually(lambda: live.status("palm")["offers"] == due)
    eventually(lambda: live.status("palm")["revenue"] == tally["revenue"])
    times = [record.timestamp for record in live.records(live.topics.arrivals)]
    assert speed == "inf" or max(times) - min(times) > 5000
