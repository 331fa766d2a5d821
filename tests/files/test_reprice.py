"""`pricer reprice`, and the feed."""

import csv
import io
import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from pricer import Shop
from pricer.times import DAY, rfc3339, wall_clock
from scripts.programs import ROOT
from scripts.workers import Worker
from tests.live import eventually, pricer

START = 20_000 * DAY
EXPORT = "sku,price,cost,category,item_group_id\n" + "".join(
    f"p{n},{20 + n}.99,{10 + n // 2},c{n % 3},{'tee' * (n == 0)}\n" for n in range(12)
)
EXPORT += "=big,20.99,10,c0,tee\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "export.csv").write_text(EXPORT)
    assert pricer("init", "export.csv", cwd=tmp_path).returncode == 0
    return tmp_path


def rows_of(text):
    return {row["product"].removeprefix("'"): row for row in csv.DictReader(io.StringIO(text))}


def reprice(folder, *logs, options=()):
    names = [f"log {number}.csv" for number in range(len(logs))]
    for name, log in zip(names, logs, strict=True):
        (folder / name).write_text(log)
    done = pricer(
        *"reprice --catalog shop.toml --state state".split(), *names, *options, cwd=folder
    )
    assert done.returncode == 0, done.stderr
    return {name: float(row["price"]) for name, row in rows_of(done.stdout).items()}, done


def date(day):
    return rfc3339(START + day * DAY)[:10]


def revenue(folder):
    return round(Shop.load(folder / "state").summary()["shop"]["total_revenue"], 2)


@pytest.mark.parametrize("counts_views", [True, False])
def test_daily_runs_equal_one_shop_though_the_export_shows_the_new_prices(folder, counts_views):
    shop, luck, changes = Shop(folder / "shop.toml"), np.random.default_rng(0), 0
    prices = listed = reprice(folder)[0]
    for day in range(5):
        assert prices.items() <= shop.prices(ts=START + day * DAY).items()
        names, shown = zip(*prices.items(), strict=True)
        sales = luck.poisson([8 * (prices[name] / listed[name]) ** -5 for name in names])
        views = sales + 100 if counts_views else None
        shop.observe(names, shown, sales=sales, views=views, ts=START + (day + 1) * DAY - 1)
        rows = zip(names, shown, sales, strict=True)
        if counts_views:
            log = "date,sku,price,sales,views\n"
            log += "".join(f"{date(day)},{n},{p},{s},{s + 100}\n" for n, p, s in rows)
        else:
            log = "Created at,Lineitem sku,Lineitem price,Lineitem quantity\n"
            log += "".join(f"{date(day)} 12:00,{n},{p},1\n" * s for n, p, s in rows)
        lines = [line.split(",") for line in EXPORT.splitlines()]
        uploaded = [[name, str(prices.get(name, price)), *rest] for name, price, *rest in lines]
        (folder / "export.csv").write_text("\n".join(map(",".join, uploaded)))
        prices = reprice(folder, log)[0]
        changes += prices != listed
    assert changes > 2
    shop.prices(ts=START + 5 * DAY)
    assert Shop.load(folder / "state").summary() == shop.summary()

    (folder / "export.csv").write_text(EXPORT.replace("p5,25.99", "p5,45.00"))
    assert rows_of(reprice(folder)[1].stdout)["p5"]["list_price"] == "45.00"


def test_repeated_overlapping_and_late_rows_count_once(folder):
    def orders(*rows):
        lines = "".join(f"{id},{date(day)},{name},{price},2\n" for id, day, name, price in rows)
        return "order id,date,sku,price,quantity\n" + lines

    reprice(folder)
    first = [(1, 0, "p1", 21.99), (2, 0, "p1", 21.99), (2, 0, "p2", 15), (3, 0, "other", 5)]
    views = f"date,sku,views\n{date(0)},p1,80\n{date(0)},=big,40\n"
    prices, done = reprice(folder, orders(*first), orders(*first[1:]), views)
    assert "not in the catalog, left out: 2" in done.stderr
    assert reprice(folder, orders(*first), views)[0] == prices
    assert revenue(folder) == 4 * 21.99 + 2 * 15
    summary = Shop.load(folder / "state").summary
    assert (summary("p1")["offers"], summary("tee")["offers"], summary("p2")["sales"]) == (
        80,
        40,
        0,
    )

    later = orders(*first, (4, 0, "p3", 23.99), (5, 1, "=big", prices["p0"]))
    assert "already counted" in reprice(folder, later)[1].stderr
    assert revenue(folder) == round(4 * 21.99 + 2 * (15 + 23.99 + prices["p0"]), 2)


def test_a_return_is_booked_once_and_a_total_row_is_left_out(folder):
    log = f"date,sku,price,quantity\n{date(0)},p1,21.99,5\n{date(0)},p1,21.99,-2\nTotal,,,3\n"
    for _ in range(2):
        reprice(folder, log)
        assert revenue(folder) == 65.97
    price = reprice(folder)[0]["p2"]
    report = f"date,sku,price,views,sales\n{date(1)},p2,{price},200,10"
    reprice(folder, report, f"date,sku,price,quantity\n{date(1)},p1,21.99,-1")
    assert Shop.load(folder / "state").summary("p2")["sales"] == 10


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("sku,price,quantity\np1,21.99,1", "--day"),
        (f"date,sku,price\n{date(1)},p1,21.99", "views or orders"),
        (f"date,sku,quantity\n{date(1)},p1,1\n2099-01-01,p1,1", "2099-01-01"),
        (f"date,sku,quantity,currency\n{date(1)},p1,1,EUR", "line 2"),
    ],
)
def test_a_bad_log_is_named_and_changes_nothing(folder, log, cause):
    reprice(folder)
    before, _ = (folder / "state").read_bytes(), (folder / "bad.csv").write_text(log)
    done = pricer(*"reprice --catalog shop.toml --state state bad.csv".split(), cwd=folder)
    assert (done.returncode, done.stdout, cause in done.stderr) == (2, "", True)
    assert (folder / "state").read_bytes() == before


def test_the_feed_has_changes_alone_keeps_names_as_text_and_obeys_the_catalog(folder):
    def feed(*options):
        return pricer(
            *"prices --catalog shop.toml --state state".split(), *options, cwd=folder
        ).stdout

    before, done = reprice(folder)
    assert done.stdout.startswith("product,price,list_price,reason,changed_at,lowest_30d\n")
    assert "\n'=big,20.99,20.99,policy," in done.stdout
    moment = wall_clock()
    log = "sku,sales\n" + "".join(f"{name},9\n" for name in before)
    after = reprice(folder, log, options=["--day", date(0)])[0]
    changed = {name for name in after if after[name] != before[name]}
    assert rows_of(feed("--since", moment)).keys() == changed != set()

    with (folder / "shop.toml").open("a") as file:
        file.write("[products.p1]\nfloor = 30\n")
    rows = json.loads(feed("--json"))["prices"]
    assert [row["price"] for row in rows if row["product"] == "p1"] == [30]


def test_its_state_moves_to_workers_whose_feed_withdraws_a_retired_product(live, folder):
    prices = reprice(folder)[0]
    yesterday = ["--day", rfc3339(wall_clock() - DAY)]
    prices = reprice(
        folder, "sku,sales\n" + "".join(f"{n},9\n" for n in prices), options=yesterday
    )[0]
    live.catalog.write_text((folder / "shop.toml").read_text())
    assert live.run("import", folder / "state").returncode == 0
    live.worker()
    gateway = live.enter_context(Worker(live.catalog, live.variables, role="gateway"))

    def over_http(query=""):
        return gateway.get(f"/prices{query}", errors=True)

    def all_are_published():
        return len({record.key for record in live.records(live.topics.prices)}) == 12

    eventually(all_are_published)
    assert live.status()["shop"]["total_revenue"] == revenue(folder)
    eventually(lambda: over_http("?format=csv") == live.run("prices").stdout)
    assert {row["product"]: row["price"] for row in json.loads(over_http())["prices"]} == prices
    assert json.loads(over_http(f"?since={wall_clock()}"))["prices"] == []

    lines = [line.split(",") for line in EXPORT.splitlines() if not line.startswith("p7,")]
    uploaded = [[name, str(prices.get(name, price)), *rest] for name, price, *rest in lines]
    (folder / "export.csv").write_text("\n".join(map(",".join, uploaded)))
    assert live.json("apply")["changes"] == ["p7: removed; its evidence is kept"]
    eventually(lambda: any(not r.value for r in live.records(live.topics.prices)))
    assert Counter(r.key for r in live.records(live.topics.prices) if not r.value) == {b"p7": 1}
    eventually(lambda: "p7" not in rows_of(over_http("?format=csv")))


def test_the_guide_works_as_written(live):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/go-live.md").read_text(), re.S)
    script = "\n".join([*blocks[:-1], "mv prices.csv alone.csv", blocks[-1]])
    variables = os.environ | live.variables
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables['PATH']}"
    command = ["bash", "-euc", f"trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{script}"]
    subprocess.run(command, cwd=live.folder, env=variables, check=True, timeout=120)
    for name in ("alone.csv", "prices.csv"):
        rows = rows_of((live.folder / name).read_text())
        assert [row["reason"] for row in rows.values()] == ["policy"] * 2
    assert Shop.load(live.folder / "shop.state").summary()["shop"]["total_revenue"] == 119.97


def test_list_prices_and_names_outlast_typos_and_missing_rows(tmp_path):
    def run(day, *rows):
        (tmp_path / "export.csv").write_text("\n".join(["sku,price,cost,parent", *rows]))
        if not day:
            pricer("init", "export.csv", cwd=tmp_path)
            reprice(tmp_path)
        log = f"date,sku,sales\n{date(day)},S,30\n{date(day)},pot,30"
        done = reprice(tmp_path, log, options=["--yes"])[1]
        return {k: (row["price"], row["list_price"]) for k, row in rows_of(done.stdout).items()}

    shown = run(0, "S,20,9,tee", "M,20,9,tee", "pot,40,20,")
    tee, pot = shown["S"][0], shown["pot"][0]
    assert (tee, pot) != ("20.00", "40.00")
    assert run(1, f"S,{tee},9,tee").keys() == {"S"}
    assert Shop.load(tmp_path / "state").summary("tee")["sales"] == 60
    back = run(2, f"M,{tee},9,tee", f"S,{tee},9,tee", f"pot,{pot},20,")
    assert [listed for _, listed in back.values()] == ["20.00", "20.00", "40.00"]
    assert run(3, "pot,400,20,")["pot"][1] == "400.00"
    assert run(4, "pot,40,20,")["pot"][1] == "40.00"


@pytest.mark.parametrize(
    "logs",
    [
        [
            "Name,Financial Status,Created at,Lineitem quantity,Lineitem price,Lineitem sku\n"
            "#1,paid,DAY 23:30:00 -0400,5,21.99,p1\n#2,voided,DAY 09:00:00 -0400,1,22.99,p2\n"
            "#2,,DAY 09:00:00 -0400,50,21.99,p1\n"
        ],
        [
            "amazon-order-id\tpurchase-date\tsku\tquantity-purchased\titem-price\n"
            "1\tDAYT08:00:00+00:00\tp1\t5\t109.95\n"
        ],
        ["Order Number,Order Status,Order Date,SKU,Quantity,Item Cost\n1,Completed,DAY,p1,5,21.99"],
        ["date,sku,views,purchases\nDAY,p1,90,5", "date,sku,price,quantity\nDAY,p1,21.99,5"],
        ["time,sku,quantity\nDAYT05:00:00Z,p1,2\nNEXTT02:00:00Z,p1,3"],
    ],
    ids=["shopify", "amazon", "woocommerce", "with a traffic report", "a local day in UTC"],
)
def test_real_order_files_teach_the_same_day(folder, logs):
    reprice(folder)
    reprice(folder, *(log.replace("DAY", date(0)).replace("NEXT", date(1)) for log in logs))
    shop = Shop.load(folder / "state")
    assert (shop.summary("p1")["revenue"], revenue(folder)) == (109.95, 109.95)
    assert shop._engine.progress.clock == START + DAY
