"""An edit that looks like a slip is refused until it is confirmed."""

import pytest

from pricer.catalog import parse_catalog
from pricer.catalog.changes import differences, risks
from scripts.workers import Worker
from tests.files.test_reprice import rows_of
from tests.live import eventually, pricer

ROWS = [f"p{number},52.99,30,5" for number in range(30)]
SLIP = ["p0,0.52,0.30,5", *ROWS[1:3]]


def export(folder, rows):
    (folder / "export.csv").write_text("\n".join(["sku,price,cost,stock", *rows]))


@pytest.mark.parametrize(
    ("edit", "risk"),
    [
        ({"list_price": 44, "cost": 25}, None),
        ({"cost": 41}, None),
        ({"list_price": 400}, "its list price would go from 40 to 400"),
        ({"prices": [4, 40], "cost": 3}, "its lowest price would go from 34 to 4"),
        ({"floor": 340}, "its lowest price would go from 34 to 340"),
        ({"prices": [40, 460]}, "its highest price would go from 46 to 460"),
        ({"cost": 0.2}, "its cost floor would go from 20.01 to 0.21"),
    ],
)
def test_what_is_far(edit, risk):
    def catalog(edit, other):
        usual = {"prices": {"min": "-15%", "max": "+15%"}, "list_price": 40, "cost": 20}
        rows = {"a": usual | other, "b": usual | edit}
        return parse_catalog({"products_file": "rows", "products": rows})

    old, new = catalog({}, {}), catalog(edit, {"window": "5m"})
    assert risks(old, new, {}) == ([f"b: {risk}"] if risk else [])
    assert next(differences(old, new)).startswith("b: ")


def test_reprice_refuses_a_truncated_export_and_takes_its_stock(tmp_path):
    def reprice(*more):
        return pricer(*"reprice --catalog shop.toml --state state".split(), *more, cwd=tmp_path)

    export(tmp_path, ROWS)
    pricer("init", "export.csv", cwd=tmp_path)
    reprice()
    (tmp_path / "log.csv").write_text("date,sku,quantity\n2024-05-01,p1,5")
    sold_out = rows_of(reprice("log.csv").stdout)["p1"]
    assert (sold_out["reason"], sold_out["price"]) == ("sold_out", "52.99")

    before, _ = (tmp_path / "state").read_bytes(), export(tmp_path, SLIP)
    done = reprice()
    assert (done.returncode, done.stdout, (tmp_path / "state").read_bytes()) == (2, "", before)
    assert (
        "27 of the 30 products would be removed.\n  p0: its list price would go from 52.99 to 0.52"
        in done.stderr
    )
    rows = rows_of(reprice("--yes").stdout)
    assert (len(rows), rows["p1"]["reason"]) == (3, "policy")


def test_apply_a_worker_and_a_gateway_all_keep_the_catalog_in_force(live):
    export(live.folder, ROWS)
    live.catalog.unlink()
    pricer("init", "export.csv", "--out", live.catalog, cwd=live.folder)
    (worker := live.worker()).terminate()
    export(live.folder, SLIP)
    assert live.run("check").stdout.splitlines()[2] == "  27 of the 30 products would be removed."
    assert (done := live.run("apply")).returncode == 2
    assert "--yes" in done.stderr
    gateway = live.enter_context(Worker(live.catalog, live.variables, role="gateway"))
    assert '"price":52.99' in gateway.get("/quotes", {"product": "p0"})
    worker.start()
    assert "0.52" in worker.log()
    assert '"price":52.99' in gateway.get("/quotes", {"product": "p0", "deadline_ms": 10_000})
    assert len(rows_of(live.run("prices").stdout)) == 30

    assert len(live.json("apply", "--yes")["risks"]) == 2
    eventually(lambda: '"price":0.52' in gateway.get("/quotes", {"product": "p0"}))


def test_a_variant_is_guarded_and_keeps_its_lowest_price_when_it_parts_from_its_item(tmp_path):
    def reprice(*rows):
        (tmp_path / "export.csv").write_text("\n".join(["sku,price,cost,parent", *rows]))
        if not (tmp_path / "shop.toml").exists():
            pricer("init", "export.csv", cwd=tmp_path)
        return pricer(*"reprice --catalog shop.toml --state state".split(), cwd=tmp_path)

    small, large = "S,52.99,20,coat", "L,52.99,20,coat"
    reprice(small, large, "M,52.99,20,coat", "hat,20,9,")
    reprice(small, large, "M,52.99,20,coat")
    for slip in ("M,0.52,0.2,coat", "hat,0.20,0.09,"):
        assert "its list price would go from" in reprice(small, large, slip).stderr
    pricer(*"promote coat --off 20% --end 3d --state state".split(), cwd=tmp_path)
    for _ in range(2):
        rows = rows_of(reprice(small, large, "M,54.99,20,coat").stdout)
        assert [(rows[n]["price"], rows[n]["lowest_30d"]) for n in "SM"] == [
            ("42.39", "52.99"),
            ("54.99", "42.39"),
        ]
