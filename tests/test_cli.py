import json

import pytest

from scripts.servers import free_port
from tests.live import CATALOG, pricer


def test_the_demo_learns():
    products = json.loads(pricer("demo", "--json").stdout)["products"]
    assert sum(product["offers"] for product in products) == 30_000
    for product in products:
        assert product["revenue"] > 0.95 * product["best_fixed_revenue"]["estimate"]
    assert "True best" in pricer("demo", "--buyers", 1).stdout


@pytest.mark.parametrize("command", ["worker", "status", "traffic"])
def test_a_wrong_catalog_exits_2_without_a_traceback(tmp_path, command):
    (tmp_path / "shop.toml").write_text("[products.a]\nprice = [1]")
    nowhere = {"PRICER_REDIS": f"redis://127.0.0.1:{free_port()}"}
    done = pricer(command, "--catalog", "shop.toml", cwd=tmp_path, variables=nowhere)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.splitlines() == [
        "pricer: shop.toml: products.a.price: no such setting. Did you mean 'prices'?"
    ]


@pytest.mark.parametrize(
    ("command", "server"),
    [("worker", "Kafka"), ("worker", "Redis"), ("status", "Redis"), ("traffic", "Kafka")],
)
def test_an_unreachable_server_is_named(servers, tmp_path, command, server):
    (tmp_path / "shop.toml").write_text(CATALOG)
    nowhere = f"127.0.0.1:{free_port()}"
    address = nowhere if server == "Kafka" else f"redis://:hunter2@{nowhere}"
    done = pricer(
        command,
        "--catalog",
        tmp_path / "shop.toml",
        f"--{server.lower()}",
        address,
        variables=servers,
    )
    assert done.returncode == 1
    assert f"Cannot reach {server} at {nowhere}" in done.stderr
    assert "hunter2" not in done.stderr
    assert "Traceback" not in done.stderr
