"""`pricer promote` and `pricer history`."""

import json
import tomllib

import pytest

from pricer import InputError, Shop
from pricer.catalog import parse_catalog
from pricer.logs.lists import read_list
from pricer.times import DAY
from tests.files.test_reprice import rows_of
from tests.live import eventually, pricer

CATALOG = """
[defaults]
prices = [36, 40, 44]
list_price = 40
cost = 20
min_interval = "1d"
category = "kitchen"
[products.pot]
variants = ["pot-S", "pot-L"]
[products.pan]
cost = 35
[products.hat]
category = "clothes"
stock = 9
"""


def test_promotions_and_history_survive_a_restart_and_a_rebuild(live):
    def feed():
        rows = rows_of(live.run("prices").stdout)
        return {
            name: (row["price"], row["reason"], row["lowest_30d"]) for name, row in rows.items()
        }

    def kept():
        return (
            feed(),
            live.json("promote", "--list"),
            [live.json("history", n) for n in ("pot-S", "hat")],
        )

    live.catalog.write_text(CATALOG)
    worker = live.worker()
    eventually(lambda: feed()["hat"][1] == "policy")
    backup = live.folder / "backup"
    assert live.run("export", backup).returncode == 0
    said = live.run(*"promote --category kitchen --off 25% --end 3d --name winter".split()).stdout
    assert "winter: 2 products" in said
    assert "cost floor, which --below-cost would pass: pan" in said
    live.json(*"promote hat --price 29.5 --end 4s".split())
    live.json(*"promote hat --price 30 --start 2d --end 1d".split())
    live.run("restock", "hat", 4, "--set")

    def reasons():
        return [each["reason"] for each in live.json("history", "hat")["prices"]]

    eventually(lambda: reasons() == ["policy", "promotion", "policy"])
    before = kept()
    assert before[0] == {
        **dict.fromkeys(("pot-S", "pot-L"), ("30.00", "promotion", "40.00")),
        "pan": ("35.01", "promotion", "40.00"),
        "hat": ("40.00", "policy", "29.50"),
    }
    assert [each["name"] for each in before[1]["promotions"]] == ["winter", "sale-2"]

    worker.terminate()
    worker.start()
    assert kept() == before
    worker.terminate()
    live.json("rebuild", backup, "--replace")
    assert (kept(), live.status("hat")["stock"]) == (before, 4)

    worker.start()
    assert live.run("promote", "--cancel", "winter").returncode == 0
    eventually(lambda: feed()["pot-S"] == ("40.00", "policy", "30.00"))
    assert live.json("audit")["records"][1]["detail"]["products"] == 2


def test_with_files_alone(tmp_path):
    def run(command):
        return pricer(*command.split(), "--state", "state", cwd=tmp_path)

    (tmp_path / "shop.toml").write_text(CATALOG)
    (tmp_path / "sale.csv").write_text("SKU;Sale price\npot-S;29,90\n")
    run("reprice --catalog shop.toml")
    assert run("promote --file sale.csv --end 2d").returncode == 0
    assert rows_of(run("reprice --catalog shop.toml").stdout)["pot-L"]["price"] == "29.90"
    for command in ("pause --all", "resume --all", "promote pot --off 5% --start 9d --end 1d"):
        run(command)
    past = json.loads(run("history pot --json").stdout)
    assert ([each["price"] for each in past["prices"]], past["lowest_30d"]) == ([40, 29.9] * 2, 40)
    assert "sale-1" in run("status pot").stdout
    for wrong, said in [
        ("promote hat --off 20%", "--end"),
        ("promote hat --off 20 --end 1d", "Write it like 20%"),
        ("promote hat --price 2990 --end 1d", "no sale price"),
        ("promote hat --price 2.99 --below-cost --end 1d", "add --yes"),
        ("promote --category kichen --off 5% --end 1d", "Did you mean 'kitchen'"),
        ("promote hat --off 5% --end 2020-01-01", "has passed"),
        ("promote --cancel sale-9", "Did you mean 'sale-"),
    ]:
        assert said in run(wrong).stderr


def test_a_list_of_products_is_read_as_people_write_it(tmp_path):
    def read(text, with_prices=False):
        (tmp_path / "list").write_text(text)
        return read_list(tmp_path / "list", catalog, None, with_prices)

    catalog = parse_catalog(tomllib.loads(CATALOG))
    for text in (
        "\ufeffpot-S\r\n\r\n hat \r\n",
        "Sale\nTitle,Variant SKU\nA,pot-L\nB,pot-S\n,\nC,hat",
    ):
        assert read(text) == {"pot": None, "hat": None}
    with pytest.raises(
        InputError, match=r"line 2: there is no product 'cap'; line 4: .* one price"
    ):
        read("sku,price\ncap,5\npot-S,5\npot-L,6", True)


def test_a_promotion_never_raises_the_shelf_price():
    def document(list_price):
        usual = {"prices": [30, 40], "list_price": list_price, "min_interval": "1d"}
        return {
            "defaults": usual,
            "products": {"a": {"policy": "fixed", "options": {"price": 30}}, "b": {}},
        }

    shop = Shop(document(40))
    assert shop.prices(ts=DAY) == {"a": 30, "b": 40}
    shop.promote(["a", "b"], name="sale", off="10%", end=9 * DAY)
    assert shop.prices() == {"a": 30, "b": 36}
    shop.apply(document(30))
    assert shop.prices() == {"a": 30, "b": 30}


def test_reported_sales_under_a_promotion_are_in_the_books_and_out_of_the_lift():
    def shop_after(promoted_sales):
        products = {"a": {}, "b": {}}
        usual = {"prices": [32, 36, 40, 44], "list_price": 40, "cost": 20, "min_interval": "1d"}
        shop = Shop({"defaults": usual, "products": products})
        shop.promote(["a"], name="sale", off=0.2, start=4 * DAY, end=7 * DAY)
        for day in range(1, 10):
            prices = shop.prices(ts=day * DAY)
            assert prices["a"] == 32 or not 4 <= day < 7
            sales = [promoted_sales if 4 <= day < 7 else 10, 10]
            shop.observe(
                [*prices], [*prices.values()], sales=sales, views=[500, 500], ts=(day + 1) * DAY - 1
            )
        return shop.summary()["shop"]

    calm, wild = shop_after(0), shop_after(400)
    assert wild.pop("total_revenue") - calm.pop("total_revenue") == 3 * 400 * 32
    assert wild == calm
