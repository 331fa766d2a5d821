"""Controls and catalog edits, on running workers."""

import itertools
import os
import subprocess
import sys

import pytest

from pricer import InputError
from pricer.catalog.file import load_catalog
from pricer.partitions import partition_of
from tests.live import CATALOG, eventually, samples

IDS = itertools.count()

# The command, but with no hurry to say "Queued" when the worker is only slow.
PATIENT = """
from unittest.mock import patch
from pricer.cli import main
with patch("pricer.stream.commands._CONFIRM_SECONDS", 100):
    main()
"""


def quote(live, product="palm"):
    id = str(next(IDS))
    live.send(live.topics.arrivals, {"id": id, "product": product})
    found = eventually(lambda: [each for each in live.quotes() if each["id"] == id])[0]
    return found["price"], found["reason"]


def test_controls_act_at_once_are_audited_and_survive_a_rebuild(live):
    live.catalog.write_text(CATALOG + "stock = 0\n")
    worker = live.worker()

    def do(*command):
        arguments = [sys.executable, "-c", PATIENT, *map(str, command)]
        assert subprocess.check_output(arguments, env=os.environ | live.variables) == b"Done.\n"

    do("pin", "palm", 129, "--note", "sale")
    assert quote(live) == (129, "pinned")
    assert "because it is pinned" in live.run("status", "palm").stdout
    assert quote(live, "xbox") == (None, "sold_out")
    do("restock", "xbox", 5)
    do("pause", "--all")
    assert quote(live) == (149, "paused")
    do("resume", "--all")
    do("reset", "palm")
    assert quote(live, "xbox")[1] == "policy"
    for wrong in (["pin", "palm", 130], ["pause"], ["restock", "palm", 1], ["reset", "plam"]):
        assert live.run(*wrong).returncode == 2

    trail = live.json("audit")["records"]
    assert [record["action"] for record in trail] == "apply pin restock pause resume reset".split()
    assert (trail[1]["note"], trail[1]["detail"]) == ("sale", {"product": "palm", "price": 129})
    worker.terminate()
    live.json("rebuild", "--replace")
    assert (live.status("palm")["pin"], live.status("xbox")["stock"]) == (129, 5)


def test_an_applied_catalog_reaches_every_worker_and_outlives_a_restart(live):
    workers = [live.worker(), live.worker()]
    edited = live.folder / "edited.toml"
    edited.write_text(
        "[defaults]\nprices = [77]\n" + "".join(f"[products.{n}]\n" for n in ("palm", *"abcdef"))
    )
    changes = live.json("check", "--catalog", edited)["changes"]
    assert {"xbox: removed; its evidence is kept", "palm: list_price: 149.0 -> none"} <= set(
        changes
    )
    assert quote(live)[0] != 77

    assert live.json("apply", "--catalog", edited)["changes"] == changes
    eventually(lambda: all("edited catalog" in worker.log() for worker in workers))
    edited.write_text("[products.palm]\nprices = [-1]")
    assert live.run("apply", "--catalog", edited).returncode == 2
    for worker in workers:
        worker.terminate()
    workers[0].start()  # with the old file
    assert {quote(live, name)[0] for name in ("palm", *"abcdef")} == {77}
    assert len(live.status()["products"]) == 7


def test_a_category_is_shared_across_workers(live):
    """Products that have seen no buyer start near where their relatives ended."""
    names = [f"p{number}" for number in range(24)]
    header = '[defaults]\nprices = { min = 10, max = 100, step = 10 }\ncategory = "tea"\n'
    scouts = list({partition_of(f"s{n}", 4): f"s{n}" for n in range(40)}.values())
    live.catalog.write_text(header + "".join(f"[products.{name}]\n" for name in names + scouts))
    workers = [live.worker(), live.worker()]
    eventually(
        lambda: all(samples(w.get("/metrics"), "pricer_owned_partitions") == [2] for w in workers)
    )
    veterans = [name for name in names if partition_of(name, 4) == 0]
    rows = "".join(
        f"{name},{price},200,{200 * (0.9 if price < 100 else 0.88):.0f}\n"
        for name in veterans
        for price in range(10, 101, 10)
    )
    (live.folder / "log.csv").write_text(f"product,price,offers,sales\n{rows}")
    live.json("warm-start", live.folder / "log.csv", "--weight", 2000)
    live.send(live.topics.arrivals, *({"id": str(n), "product": veterans[0]} for n in range(20)))
    live.send(
        live.topics.outcomes,
        *({"id": str(n), "product": veterans[0], "result": "bought"} for n in range(20)),
    )
    live.settled(len(veterans) + 40)

    def has_heard(scout):
        """Its buyers never answer, so only its relatives can teach it."""
        ids = [str(next(IDS)) for _ in range(20)]
        live.send(live.topics.arrivals, *({"id": id, "product": scout} for id in ids))
        [last] = eventually(
            lambda: [q for q in live.quotes() if (q["product"], q["id"]) == (scout, ids[-1])]
        )
        return last["price"] == 100 and last["probability"] > 0.6

    for scout in scouts:  # one on each partition
        eventually(lambda scout=scout: has_heard(scout))
    quoted = len(live.quotes())

    newcomers = [name for name in names if name not in veterans]
    for name in newcomers:
        live.send(live.topics.arrivals, *({"id": str(n), "product": name} for n in range(40)))
    later = [
        q["price"]
        for q in live.quotes(quoted + 40 * len(newcomers))
        if q["product"] in newcomers and int(q["id"]) >= 16
    ]
    assert later.count(100) > 0.6 * len(later)


def test_products_can_be_listed_in_a_csv_file(tmp_path):
    (catalog := tmp_path / "shop.toml").write_text(
        'products_file = "p.csv"\n[products.tea]\ncost = 2'
    )

    def load(text):
        (tmp_path / "p.csv").write_text(text)
        return load_catalog(catalog).products

    clean = load(
        "product,prices,min_price,max_price,step,list_price,stock\n"
        "tea,9.5 12,,,,12,\npot,,1000,1200,100,1100,3"
    )
    assert (clean["tea"].prices, clean["tea"].cost, clean["pot"].stock) == ((950, 1200), 200, 3)
    assert clean == load(
        "\ufeffPrices 2027\n\nSKU;Prices;Min Price;Max price;Step;List Price (EUR);Stock\r\n"
        " tea ;9,50 | 12;;;;12,00 €;\r\n;;;;;;\r\npot;;1.000,00;1.200;100;1.100 €;3\r\n"
    )
    for text, message in [
        ("product,prices\ntea,5\ntea,6", "line 3, column 'product'"),
        ("product;prices\ntea;10,20", "line 2, column 'prices'"),
        ("product,prices,cots\ntea,5,1", "Did you mean 'cost'"),
        ("product,prices,stock\ntea,5,-1", "the row of 'tea': stock"),
    ]:
        with pytest.raises(InputError, match=message):
            load(text)
    held = load("product,prices,list_price\ntea,5,6")["tea"]
    assert (held.prices, held.hold[:11]) == ((600,), "list_price:")
