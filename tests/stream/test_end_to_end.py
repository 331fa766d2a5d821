"""Workers and traffic as real processes, on real Kafka and Redis."""

import json

import pytest

from tests.live import eventually, samples


def books(report):
    return {p["product"]: (p["offers"], p["sales"], p["revenue"]) for p in report["products"]}


def quoted(worker):
    return sum(samples(worker.get("/metrics"), "pricer_quotes_total"))


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_the_books_equal_the_shops_across_a_restart(live, stop):
    live.set_defaults(window="3s")
    worker = live.worker()
    shop = live.spawn(*"traffic --buyers 4000 --rate 500 --delay 0.5 --silent 0.5 --json".split())
    eventually(lambda: quoted(worker) >= 2000)
    getattr(worker, stop)()
    worker.start()
    tally = books(json.loads(shop.communicate(timeout=90)[0]))
    assert sum(offers for offers, _, _ in tally.values()) == 4000
    eventually(lambda: books(live.status()) == tally)

    palm = live.status("palm")
    page = eventually(lambda: "pricer_estimates_due 0" in (text := worker.get("/metrics")) and text)
    assert samples(page, "pricer_revenue", product="palm") == [palm["revenue"]]
    best = samples(page, "pricer_best_fixed_revenue", product="palm")
    assert best == [palm["best_fixed_revenue"]["estimate"]]


def test_workers_share_the_partitions(live):
    workers = [live.worker(), live.worker()]

    def owned():
        return [samples(worker.get("/metrics"), "pricer_owned_partitions") for worker in workers]

    eventually(lambda: owned() == [[2], [2]])
    tally = books(live.json(*"traffic --buyers 500 --rate 1000".split()))
    eventually(lambda: books(live.status()) == tally)
    assert workers.pop().terminate() == 0
    eventually(lambda: owned() == [[4]])


def test_topics_carry_quotes_prices_and_dead_letters(live):
    live.variables["PRICER_TOPIC_NAMES"] = f"arrivals={live.settings.namespace}-views"
    live.worker()
    live.send(live.topics.arrivals, b"{broken", key=b"palm")
    live.send(live.topics.arrivals, {"id": "a1", "product": "palm", "unknown": [1]})

    [quote] = live.quotes(1)
    assert quote["price"] in (119, 129, 139, 149, 159, 169)
    assert 0 < quote["probability"] <= 1
    assert quote["expires"] - quote["ts"] == 30 * 60_000
    assert {"id": "a1", "product": "palm", "currency": "USD"}.items() <= quote.items()

    [letter] = eventually(lambda: live.records(live.topics.dead_letters))
    assert (letter.key, letter.value) == (b"palm", b"{broken")
    expected = {"topic": live.topics.arrivals.encode(), "offset": b"0", "reason": b"not_json"}
    assert expected.items() <= dict(letter.headers).items()
    eventually(lambda: {r.key for r in live.records(live.topics.prices)} == {b"palm", b"xbox"})


def test_stored_state_refuses_another_currency_or_partition_count(live):
    live.worker().terminate()
    done = live.run("worker", "--partitions", 5)
    assert (done.returncode, "same number of partitions" in done.stderr) == (2, True)
    live.catalog.write_text('currency = "EUR"\n[products.palm]\nprices = [1]')
    done = live.run("worker")
    assert (done.returncode, "holds amounts in USD" in done.stderr) == (2, True)
