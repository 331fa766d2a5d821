"""A shop that only has its own topics, on real workers."""

import asyncio
import json
import random

import numpy as np
import pytest

from pricer.engine import daily
from pricer.stream.status import read_status
from pricer.times import wall_clock
from tests.live import eventually, samples
from tests.sources.shapes import SOURCES, line, order, refund, send, view

NAMES = [f"tool {number}" for number in range(40)]
CATALOG = """
[defaults]
prices = [80, 90, 100, 110, 120]
list_price = 100
cost = 50
category = "tools"
window = "1s"
min_interval = "1s"
"""


@pytest.fixture
def shop(live):
    name = live.settings.namespace
    live.clicks, live.orders = f"{name}.clicks", f"{name}.orders"
    live.admin.create(live.clicks, 6)
    live.admin.create(live.orders, 3)
    products = "".join(f'[products."{each}"]\nvariants = ["{each} red"]\n' for each in NAMES)
    live.catalog.write_text(f'day = "1s"\n{CATALOG}{products}{SOURCES.format(name)}')
    return live


def standing(live):
    return asyncio.run(read_status(live.settings, None))


def books(live):
    """Views, and revenue in cents."""
    totals = [state.totals() for state in standing(live).states.values()]
    revenue = sum(each.revenue + each.pending_revenue + each.excluded_revenue for each in totals)
    return sum(each.offers for each in totals), revenue


def test_repeats_late_orders_and_a_killed_worker_leave_the_books_exact_and_it_learns(shop):
    """Buyers here pay any price, so the pricer should find its way up."""
    workers, luck, late = [shop.worker(), shop.worker()], random.Random(0), []
    views = revenue = outside = rounds = 0

    def trade():
        nonlocal views, revenue, outside, rounds, late
        rounds, states = rounds + 1, standing(shop).states
        prices = {
            name: (getattr(states.get(name), "shelf_price", 0) or 10_000) / 100 for name in NAMES
        }
        seen = [
            view(f"{rounds}-{n}", f"{name} red", prices[name]) for n, name in enumerate(NAMES * 8)
        ]
        orders, refunds = [], []
        for id in range(100 * rounds, 100 * rounds + 50):
            one, other = luck.sample(NAMES, 2)
            lines = line(one, prices[one], 2, discount=1.25), line(f"{other} red", prices[other])
            orders.append(order(id, *lines, line("gift wrap", 3)))
            revenue += round(100 * (2 * prices[one] + prices[other])) - 125
            if id % 10 == 0:
                refunds.append(refund(id, id, one, 1, 33.33))
                revenue -= 3333
        views += len(seen)
        send(shop, shop.clicks, 6, seen + seen[::7])
        # A fifth of the orders come after their refunds, and some come twice.
        sent, late = orders[10:] + late + refunds + orders[20:25] + refunds[:1], orders[:10]
        outside += len(sent) - len(refunds) - 1
        send(shop, shop.orders, 3, sent)
        if rounds == 4:
            workers[0].process.kill()
        return rounds > 6 and np.mean([*prices.values()]) > 112

    eventually(trade)
    send(shop, shop.orders, 3, late)
    eventually(lambda: books(shop) == (views, revenue))
    eventually(lambda: standing(shop).sources[shop.orders]["outside"] == outside + len(late))
    found = shop.status()
    assert round(100 * found["period"]["shop"]["revenue"]) == revenue
    assert (found["inputs"]["dead_lettered"], found["inputs"]["waiting"]) == (0, 0)
    assert samples(workers[1].get("/metrics"), "pricer_source_events_total", result="view")

    def days():
        states = standing(shop).states
        return {
            n: np.frombuffer(daily.packed(states[n]), daily.ROW)[["views", "units"]].tolist()
            for n in NAMES
        }

    workers[1].terminate()
    before = {name: np.sum(rows, axis=0).tolist() for name, rows in days().items()}
    shop.json("rebuild", "--replace")
    assert books(shop) == (views, revenue)
    assert {name: np.sum(rows, axis=0).tolist() for name, rows in days().items()} == before


def test_a_wrong_path_is_shown_by_check_and_its_records_can_be_sent_again(shop):
    right = shop.catalog.read_text()
    wrong = 'preset = "shopify"\nkind = "order"\nprice = "unit_price"'
    shop.catalog.write_text(right.replace('preset = "shopify"', wrong))
    send(shop, shop.clicks, 6, [view(1, "tool 1", 100), b"\0\0\0\0\1avro"])
    send(shop, shop.orders, 3, [order(1, line("tool 1", 100, 2))])
    done = shop.run("check")
    assert (done.returncode, "source 2" in done.stderr) == (2, True)
    for said in ("properties.price", "tool 1", "Avro", "'unit_price' finds nothing"):
        assert said in done.stdout

    shop.worker()
    eventually(lambda: len(shop.records(shop.topics.dead_letters)) == 2)
    shop.catalog.write_text(right)
    assert shop.run("check").returncode == 0
    shop.json("apply")
    assert shop.json("dead-letters", "--resend")["resent"] == 1
    eventually(lambda: books(shop) == (1, 20_000))
    assert shop.json("dead-letters")["reasons"] == {"not_json": 1}


def test_with_orders_alone_time_stands_in_for_views_and_a_new_topic_is_read_whole(shop):
    text = shop.catalog.read_text()
    shop.catalog.write_text(text[: text.index("[[sources]]")] + text[text.rindex("[[sources]]") :])
    shop.worker()
    send(shop, shop.orders, 3, [order(n, line("tool 1", 100)) for n in range(9)])
    eventually(lambda: books(shop) == (0, 90_000))
    eventually(lambda: len(standing(shop).states["tool 2"].days) >= 2 * daily.ROW.itemsize)
    eventually(lambda: standing(shop).sources[shop.orders]["order"] == 9)

    shop.admin.make_again(shop.orders)
    send(shop, shop.orders, 3, [order(n, line("tool 1", 100)) for n in range(6, 30)])
    eventually(lambda: books(shop) == (0, 300_000))


def test_a_variant_or_an_order_needs_no_quote_on_the_pricers_own_topics(shop):
    worker = shop.worker()
    shop.send(shop.topics.arrivals, {"id": "a", "product": "tool 1 red", "buyer": "ann"})
    price = shop.quotes(1)[0]["price"]
    bought = {
        "product": "tool 1 red",
        "result": "bought",
        "buyer": "ann",
        "order": 7,
        "ts": wall_clock(),
    }
    unnamed = {"product": "tool 2", "result": "bought", "price": 100}
    shop.send(
        shop.topics.outcomes,
        bought,
        bought,
        unnamed,
        unnamed,
        {"product": "tool 2", "result": "bought"},
    )
    eventually(lambda: books(shop) == (1, 100 * price + 20_000))
    [letter] = eventually(lambda: shop.records(shop.topics.dead_letters))
    assert json.loads(letter.value) == {"product": "tool 2", "result": "bought"}
    worker.terminate()
    # The variant is a product of its own by the time of the rebuild.
    text = shop.catalog.read_text()
    shop.catalog.write_text(text.replace('variants = ["tool 1 red"]', '[products."tool 1 red"]'))
    assert shop.json("rebuild", "--replace")["unanswered"] == 0
    assert (books(shop), shop.status("tool 1")["sales"]) == ((1, 100 * price + 20_000), 1)
