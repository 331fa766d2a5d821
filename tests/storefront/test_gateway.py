import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pytest

from pricer.storefront import Storefront
from scripts.programs import ROOT
from scripts.servers import Kafka, free_port
from scripts.workers import Worker
from tests.live import eventually

CATALOG = """
[defaults]
prices = [10, 20, 30]
list_price = 20
window = "2s"
policy = "fixed"
options = { price = 30 }
[products.tea]
[products."a/b"]
"""


@pytest.fixture
def shop(live):
    live.catalog.write_text(CATALOG)
    return live


def gateway(live, *options):
    return live.enter_context(Worker(live.catalog, live.variables, *options, role="gateway"))


def call(server, path, body=None, **headers):
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    request = urllib.request.Request(f"http://127.0.0.1:{server.port}{path}", data, headers)
    try:
        with urllib.request.urlopen(request, timeout=15) as reply:
            return reply.status, json.load(reply)
    except urllib.error.HTTPError as error:
        with error:
            return error.code, json.load(error)


def unfinished_request(server):
    """It takes up one place from when the gateway asks for its body."""
    connection = socket.create_connection(("127.0.0.1", server.port))
    head = "POST /quotes HTTP/1.1", "Host: shop", "Content-Length: 9", "Expect: 100-continue"
    connection.sendall("\r\n".join([*head, "", ""]).encode())
    assert b"100 Continue" in connection.recv(100)
    return connection


def test_quotes_outcomes_and_prices(shop):
    shop.worker()
    server = gateway(shop, "--deadline-ms", 10_000)
    status, quote = call(server, "/quotes", {"product": "tea", "buyer": "ann"})
    assert (status, quote["price"], quote["reason"]) == (200, 30, "policy")
    page = call(server, "/quotes", {"products": ["tea", "a/b"], "max_price": 25})[1]["quotes"]
    assert [(each["product"], each["price"]) for each in page] == [("tea", 20), ("a/b", 20)]
    assert (
        call(server, "/outcomes", {"id": quote["id"], "product": "tea", "result": "bought"})[0]
        == 200
    )
    assert len(shop.records(shop.topics.outcomes)) == 1
    eventually(lambda: call(server, "/prices/a/b")[1]["price"] == 30)

    described = call(server, "/openapi.json")[1]
    assert described["paths"].keys() == {"/quotes", "/outcomes", "/prices", "/prices/{product}"}
    assert (
        set(re.findall(r"#/components/schemas/(\w+)", json.dumps(described)))
        == described["components"]["schemas"].keys()
    )

    for path, body, code, named in [
        ("/quotes", {}, 400, "product"),
        ("/quotes", {"product": "nothing"}, 404, "product"),
        ("/quotes", {"product": "tea", "min_price": "5"}, 400, "min_price"),
        ("/quotes", {"product": "tea", "max_prize": 5}, 400, "max_prize"),
        ("/quotes", {"products": ["tea"] * 101}, 400, "products"),
        ("/outcomes", {"product": "tea", "result": "bought"}, 400, "buyer"),
        ("/quotes", b"{", 400, "truncated"),
        ("/quotes", b" " * 70_000, 413, "size"),
        ("/outcomes", {"id": "a", "product": "tea", "result": "maybe"}, 400, "result"),
        ("/prices/nothing", None, 404, "product"),
    ]:
        status, problem = call(server, path, body)
        assert (status, named in problem["error"]) == (code, True), problem
    assert call(server, "/quotes", {"product": "tea"}, Origin="http://localhost")[0] == 403
    assert call(server, "/quotes", b"\x1f\x8b broken", **{"Content-Encoding": "gzip"})[0] == 400

    status, page = call(server, "/quotes", {"products": ["nothing", "tea"]})
    assert (status, "nothing" in page["quotes"][0]["error"], page["quotes"][1]["price"]) == (
        200,
        True,
        30,
    )
    order = {"product": "a/b", "result": "bought", "price": 30, "quantity": 3}
    order |= {"order": call(server, "/outcomes", order)[1]["order"]}
    call(server, "/outcomes", order)
    call(server, "/outcomes", order | {"result": "refunded", "quantity": 1})
    eventually(lambda: shop.status("a/b")["total_revenue"] == 60)


def test_it_starts_before_any_worker_and_falls_back_on_what_it_knows(shop):
    edited = CATALOG.replace('policy = "fixed"\noptions = { price = 30 }\n', "")
    shop.catalog.write_text(f"{edited}[products.coat]\nstock = 1\n")
    server = Worker(shop.catalog, shop.variables, role="gateway")
    server.ready = lambda: "no topic" in server.health()
    shop.enter_context(server)

    def ask(product, deadline_ms=10_000, **details):
        quote = call(
            server, "/quotes", {"product": product, "deadline_ms": deadline_ms, **details}
        )[1]
        return quote["price"], quote["reason"]

    assert ask("tea", buyer="eve", min_price=25) == (30, "fallback")
    worker = shop.worker()
    eventually(lambda: server.health() == "ok\n" and len(shop.records(shop.topics.quotes)))
    shop.settled(2)
    assert ask("tea", buyer="eve") == (30, "sticky")
    assert ask("tea", buyer="ann", max_price=15) == (10, "policy")
    shop.run("pin", "a/b", 10)
    shop.run("restock", "coat", 0, "--set")
    eventually(lambda: call(server, "/prices/coat")[1]["reason"] == "sold_out")
    eventually(lambda: call(server, "/prices/a/b")[1]["reason"] == "pinned")
    worker.terminate()
    assert ask("a/b", 50) == ask("tea", 50, buyer="ann") == (10, "fallback")
    assert (ask("coat", 50), ask("tea", 50, buyer="bob")) == ((None, "sold_out"), (20, "fallback"))


def test_with_no_worker_buyers_get_the_likeliest_price_and_teach_nothing(shop):
    worker = shop.worker()
    server = gateway(shop, "--deadline-ms", 50, "--capacity", 8)
    eventually(lambda: call(server, "/prices/tea")[1]["reason"] == "policy")
    worker.terminate()
    for number in range(6):
        quote = call(server, "/quotes", {"product": "tea", "buyer": f"b{number}"})[1]
        assert (quote["price"], quote["reason"]) == (30, "fallback")
        if number % 2:
            call(server, "/outcomes", {"id": quote["id"], "product": "tea", "result": "bought"})
    assert call(server, "/quotes", {"product": "tea", "max_price": 25})[1]["price"] == 20
    with ExitStack() as held:
        for _ in range(7):
            held.enter_context(unfinished_request(server))
        assert call(server, "/quotes", {"product": "tea"})[0] == 200
        held.enter_context(unfinished_request(server))
        assert call(server, "/quotes", {"product": "tea"})[0] == 503
    eventually(lambda: call(server, "/prices/tea")[0] == 200)

    worker.start()
    eventually(
        lambda: (
            shop.status("tea")["total_revenue"] == 90 and not shop.status("tea")["pending_offers"]
        )
    )
    assert shop.status("tea")["offers"] == 0


def test_with_no_kafka_it_still_quotes_but_acknowledges_nothing(shop):
    broker = shop.enter_context(Kafka())
    shop.variables["PRICER_KAFKA"] = broker.address
    shop.worker()
    server = gateway(shop)
    broker.kill()
    quote = call(server, "/quotes", {"product": "tea"})[1]
    assert quote["reason"] == "fallback"
    purchase = {"id": quote["id"], "product": "tea", "result": "bought"}
    assert call(server, "/outcomes", purchase)[0] == 503
    broker.start()
    eventually(lambda: call(server, "/outcomes", purchase)[0] == 200)
    eventually(lambda: shop.status("tea")["excluded_revenue"] == quote["price"], 60)
    assert shop.status("tea")["offers"] == 0


def test_it_needs_list_prices_and_a_token_beyond_loopback(live):
    done = live.run("gateway")
    assert (done.returncode, "products.xbox.list_price" in done.stderr) == (2, True)
    live.catalog.write_text(CATALOG)
    done = live.run("gateway", "--host", "0.0.0.0")
    assert (done.returncode, "needs a token" in done.stderr) == (2, True)

    live.variables["PRICER_GATEWAY_TOKEN"] = token = "sixteen-or-more-characters"
    live.worker()
    server = gateway(live)
    assert call(server, "/prices/tea")[0] == 401
    assert call(server, "/prices/tea", Authorization="Bearer wrong")[0] == 401
    assert call(server, "/prices/tea", Authorization=f"Bearer {token}")[0] == 200
    assert token not in server.log()


def test_the_python_client(shop):
    shop.worker()

    async def visit():
        async with Storefront.connect(shop.catalog, shop.settings) as client:
            await client.report(await client.quote("tea", 10, buyer="ann"), "bought", quantity=2)
            late = await client.quote("tea", deadline=0)
            await client.report(late, "bought")

    eventually(lambda: len({record.key for record in shop.records(shop.topics.prices)}) == 2)
    asyncio.run(visit())
    eventually(lambda: shop.status("tea")["excluded_revenue"] == 30)
    assert shop.status("tea")["revenue"] == 60


def test_the_guide_works_as_written(live):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/storefront-guide.md").read_text(), re.S)
    script = "\n".join(blocks[1:]).replace("8400", str(free_port()))  # the first starts the servers
    (folder := live.folder / "empty").mkdir()
    variables = (
        os.environ
        | live.variables
        | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    )
    del variables["PRICER_CATALOG"]
    done = subprocess.run(
        ["bash", "-euc", f"trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{script}"],
        cwd=folder,
        env=variables,
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert done.returncode == 0, done.stderr
    assert re.search(r"Kettle: \$\d\d", (folder / "page.html").read_text())
    assert "Offers 1; sales 1" in done.stdout
