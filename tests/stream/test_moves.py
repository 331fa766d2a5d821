"""State that moves: from the first release, and to more partitions."""

import json
import subprocess
import tomllib

import pytest
import redis

from pricer import Shop
from pricer.times import wall_clock
from scripts.programs import ROOT
from scripts.workers import Worker
from tests.live import arrival, eventually, need, outcome, pricer

FORMAT_1 = "6c95017"
SHOP = """
[defaults]
prices = [10, 20, 30]
list_price = 20
cost = 4
window = "2h"

[products.palm]
stock = 90000
segments = ["web"]

[products.held]
holdout = 0.5
"""
SAME = "offers sales revenue margin pending_offers pending_revenue total_revenue stock pin holdout"


def books(status):
    def of(product):
        prices = [
            [row[key] for key in ("price", "offers", "sales", "pending")]
            for row in product["prices"]
        ]
        return (
            [product.get(name) for name in SAME.split()],
            prices,
            [*map(of, product.get("segments", ()))],
        )

    return {product["product"]: of(product) for product in status["products"]}


def trade(live, tag, count, products=("palm", "held")):
    """Every third buys, and the rest decline."""
    events = [
        {
            "id": f"{tag} {n}",
            "product": name,
            "buyer": f"{tag} {n}",
            "segment": "web" if n % 2 else "app",
        }
        for name in products
        for n in range(count)
    ]
    live.send(live.topics.arrivals, *events)
    results = ["bought", "declined", "declined"]
    live.send(
        live.topics.outcomes,
        *(e | {"result": results[n % count % 3]} for n, e in enumerate(events)),
    )


@pytest.fixture
def released(tmp_path):
    """Variables under which `python -m pricer` is the first release."""
    archive = subprocess.run(["git", "archive", FORMAT_1, "pricer"], cwd=ROOT, capture_output=True)
    need(archive.returncode == 0, f"the commit {FORMAT_1}")
    (folder := tmp_path / "released").mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return {"PYTHONPATH": str(folder), "PYTHONSAFEPATH": "1"}


@pytest.mark.parametrize("through", ["redis", "export"])
def test_what_the_first_release_stored_opens_whole(live, released, through):
    def run_old(*arguments):
        done = pricer(*arguments, variables=live.variables | released)
        assert done.returncode == 0, done.stderr
        return done.stdout

    live.catalog.write_text(SHOP)
    old, export = (
        live.enter_context(Worker(live.catalog, live.variables | released)),
        live.folder / "old",
    )
    trade(live, "before", 1000)
    live.settled(4000)  # these are then packed away, however the rest are batched
    trade(live, "more", 1500)
    live.settled(10_000)
    run_old("reset", "palm")
    trade(live, "after", 300)
    live.send(live.topics.arrivals, arrival("open", buyer="ann"), arrival("again", buyer="ann"))
    live.send(live.topics.outcomes, outcome("early"))
    live.settled(11_204)
    old.terminate()
    run_old("export", export)
    assert json.loads(export.read_text().partition("\n")[0])["format"] == 1
    assert '"archived"' in export.read_text()
    was, quotes = (
        json.loads(run_old("status", "--json")),
        {q["id"]: q for q in live.quotes() if q["product"] == "palm"},
    )

    shop = Shop.load(export)
    assert books(shop.summary()) == books(was)
    assert shop.record("palm", "open", True)
    dearer = tomllib.loads(SHOP.replace("cost = 4", "cost = 9"))
    shop.apply(dearer)
    margin = shop.summary("palm")["margin"]
    assert shop.record("palm", "before 0", result="refunded")
    assert margin - shop.summary("palm")["margin"] == quotes["before 0"]["price"] - 4
    if through == "export":
        with redis.Redis.from_url(live.settings.redis) as client:
            client.delete(*client.keys(f"{live.settings.namespace}:*"))
        assert live.run("import", export).returncode == 0
    assert (books(live.status()), live.status()["inputs"]) == (books(was), was["inputs"])

    live.worker().terminate()
    assert "Upgrade pricer" in pricer("worker", variables=live.variables | released).stderr
    live.worker()
    assert books(live.status()) == books(was)
    asked = arrival("before 1"), arrival("back", buyer="before 4"), arrival("early")
    live.send(live.topics.arrivals, *asked)
    answers = (
        outcome("open"),
        outcome("before 0"),
        outcome("before 1"),
        outcome("before 3", "refunded"),
    )
    live.send(live.topics.outcomes, *answers)
    inputs = live.settled(11_211)["inputs"]
    assert (inputs["duplicate"] - was["inputs"]["duplicate"], inputs["waiting"]) == (2, 0)
    new = {q["id"]: q for q in live.quotes(len(quotes) + 2800 + 3) if q["product"] == "palm"}
    assert new["before 1"] == quotes["before 1"]
    assert (new["back"]["reason"], new["back"]["price"]) == ("sticky", quotes["before 4"]["price"])
    gained = (
        sum(new[id]["price"] for id in ("open", "before 1", "early")) - new["before 3"]["price"]
    )
    before, after = was["products"][0], live.status("palm")
    assert (after["revenue"] - before["revenue"], after["pending_offers"]) == (gained, 0)
    assert (after["margin"] - before["margin"], before["stock"] - after["stock"]) == (gained - 8, 2)


def test_more_partitions_keep_all_state(live):
    names = ["palm", *(f"p{number}" for number in range(11))]
    live.catalog.write_text(
        "[defaults]\nprices = [10, 20, 30]\nlist_price = 20\n"
        + "".join(f"[products.{n}]\n" for n in names)
    )
    worker, export = live.worker(), live.folder / "moved"
    gateway = live.enter_context(Worker(live.catalog, live.variables, role="gateway"))
    trade(live, "old", 1500, names)
    live.send(live.topics.arrivals, *(arrival("open", product=name) for name in names))
    live.send(live.topics.outcomes, *(outcome("early") | {"product": name} for name in names))
    was = live.settled(36_024)
    assert "Stop the workers" in live.run("repartition", 7, export).stderr
    worker.terminate()
    live.send(live.topics.outcomes, *(outcome("open") | {"product": name} for name in names))

    assert live.run("repartition", 7, export).returncode == 0
    assert (books(live.status()), live.status()["inputs"]) == (books(was), was["inputs"])
    del live.variables["PRICER_PARTITIONS"]
    worker = live.worker()
    asked = [arrival(id, product=n, buyer="old 4") for n in names for id in ("early", "old 0")]
    live.send(live.topics.arrivals, *asked)
    live.send(live.topics.outcomes, *(outcome("old 1") | {"product": name} for name in names))

    def sales():
        return [product["sales"] for product in live.status()["products"]]

    eventually(lambda: sales() == [503] * 12)  # "early" is part of the offer to "old 4"
    prices = {}
    for quote in live.quotes():
        offer = quote["product"], "old 4" if quote["id"] == "early" else quote["id"]
        assert prices.setdefault(offer, quote["price"]) == quote["price"]
    page = {"products": names, "deadline_ms": 5000}
    eventually(lambda: "fallback" not in gateway.get("/quotes", page))
    live.read_up_to(wall_clock())
    worker.terminate()
    was = books(live.status())
    assert "before partitions were added" in live.run("rebuild", "--replace").stderr
    live.json("rebuild", export, "--replace")
    assert books(live.status()) == was
