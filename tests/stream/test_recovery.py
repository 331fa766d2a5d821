"""Downtime, lost state, lost input, and getting the state back."""

import asyncio
import json
import sys
import time

import redis
from aiokafka.admin import RecordsToDelete

from pricer.partitions import partition_of
from pricer.stream import kafka
from pricer.stream.status import read_status
from scripts.servers import Redis
from tests.faults import crashing_worker
from tests.live import arrival, eventually, outcome

TRAFFIC = "traffic --buyers 600 --rate 2000 --silent 0.3 --delay 0.05".split()


def books(live):
    """A rebuilt product plans afresh."""
    found = live.status()
    for product in found["products"]:
        for row in product["prices"]:
            del row["probability"]
    return found["products"], found["inputs"]


def wipe(live):
    client = redis.Redis.from_url(live.settings.redis)
    client.delete(*client.keys(f"{live.settings.namespace}:*"))


def all_settled(live):
    eventually(lambda: not any(p["pending_offers"] for p in live.status()["products"]))


def delete_records(live, topic):
    async def delete():
        async with (
            kafka.admin_client(live.settings) as admin,
            kafka.reader(live.settings) as reader,
        ):
            ends = await reader.end_offsets(await kafka.partitions_of(reader, [topic]))
            await admin.delete_records({tp: RecordsToDelete(end) for tp, end in ends.items()})

    asyncio.run(delete())


def crash(live, step, *arrivals):
    """A worker that dies at this step of pricing these, in one batch."""
    worker = live.worker(launcher=[sys.executable, crashing_worker.__file__])
    (worker.folder / "fault").write_text(f"{step} SIGKILL")
    live.send(live.topics.arrivals, *arrivals)
    worker.process.wait(120)
    return worker


def test_a_quote_that_a_crash_made_late_is_no_refusal(live):
    live.set_defaults(window="1s", stale_after="2s")
    worker = crash(live, "after-commit", arrival("committed but never published"))
    time.sleep(2.1)
    worker.start()
    live.quotes(1)
    live.settled(2)
    all_settled(live)
    assert live.status("palm")["offers"] == 0


def test_downtime_makes_no_false_refusals(live):
    live.set_defaults(window="3s", remember="0s", stale_after="1h")
    worker = crash(live, "after-publish", *map(arrival, "abc"))
    prices = [quote["price"] for quote in live.quotes(3)]
    live.set_defaults(window="3s", remember="0s", stale_after="2s")

    time.sleep(4)
    live.send(live.topics.arrivals, *(arrival(f"unanswered {n}") for n in range(8000)))
    live.send(live.topics.outcomes, *[outcome("c", "declined")] * 20_000, outcome("a"))
    live.send(
        live.topics.outcomes,
        outcome("b"),
        key=None,
        partition=(partition_of("palm", 4) + 1) % 4,
    )
    time.sleep(2)
    worker.start()
    assert len(live.quotes(8003)) == 8003
    live.settled(28_005)
    all_settled(live)
    palm = live.status("palm")
    assert (palm["offers"], palm["sales"], palm["revenue"]) == (3, 2, sum(prices[:2]))


def test_lost_state_is_caught_up_with_or_rebuilt(live):
    live.set_defaults(window="1s")
    worker, export = live.worker(), live.folder / "state.jsonl"
    live.json(*TRAFFIC)
    live.send(live.topics.arrivals, arrival("before", buyer="ann"), b"garbage")
    live.quotes(601)
    assert live.run("export", export).returncode == 0
    live.json(*TRAFFIC)
    live.send(
        live.topics.arrivals, arrival("after", buyer="ann"), arrival("before"), b"{", key=None
    )
    live.send(
        live.topics.outcomes, outcome("before"), outcome("after"), outcome("orphan"), key=None
    )
    eventually(lambda: live.status()["inputs"]["dead_lettered"] == 3)
    all_settled(live)
    before, quotes = books(live), live.quotes()

    assert "Stop the workers" in live.run("rebuild", export, "--replace").stderr
    wipe(live)
    eventually(lambda: worker.log().count("Caught up") >= 2 and books(live) == before)
    assert worker.terminate() == 0
    wipe(live)
    assert live.run("import", export).returncode == 0
    worker.start()
    eventually(lambda: books(live) == before)
    worker.terminate()
    assert "--replace" in live.run("rebuild", export).stderr

    for source in ([export], []):
        assert live.json("rebuild", *source, "--replace")["unanswered"] == 0
        assert books(live) == before
    assert live.quotes() == quotes

    live.send(live.topics.arrivals, arrival("while down", buyer="ann"))
    assert live.json("rebuild", export, "--replace")["unanswered"] == 1
    worker.start()
    by_id = {quote["id"]: quote for quote in live.quotes(len(quotes) + 1)}
    assert by_id["while down"]["price"] == by_id["before"]["price"]
    assert live.json("dead-letters")["reasons"] == {"not_json": 2, "unknown_id": 1}


def test_an_export_comes_back_whole_and_a_damaged_one_is_refused(live):
    worker = live.worker()
    live.send(live.topics.outcomes, *(outcome(str(n)) for n in range(4500)), outcome("early"))
    live.settled(4501)
    live.send(live.topics.arrivals, *(arrival(str(n), buyer=f"b{n}") for n in range(5000)))
    live.settled(9501)
    worker.terminate()
    first, second = live.folder / "first.jsonl", live.folder / "second.jsonl"
    live.run("export", first)
    lines = first.read_text().splitlines(keepends=True)
    assert json.loads(lines[0])["format"] == 2
    assert any('"page"' in line for line in lines)

    for damaged, why in [
        (lines[:-1], "cut short"),
        (lines[:-2] + lines[-1:], "missing"),
        ([lines[0].replace('"format":2', '"format":9'), *lines[1:]], "Upgrade"),
    ]:
        second.write_text("".join(damaged))
        done = live.run("import", second, "--replace")
        assert (done.returncode, why in done.stderr) == (2, True)
    wipe(live)
    live.run("import", first)
    live.run("export", second)
    assert second.read_text() == first.read_text()
    worker.start()
    live.send(live.topics.outcomes, outcome("0"), outcome("4999"))
    assert live.settled(9503)["inputs"]["duplicate"] == 1


def test_lost_input_is_refused_until_it_is_accepted(live):
    worker, export = live.worker(), live.folder / "state.jsonl"
    live.send(live.topics.arrivals, arrival("a"))
    live.quotes(1)
    live.run("export", export)
    worker.terminate()
    live.send(live.topics.outcomes, outcome("a"))
    delete_records(live, live.topics.outcomes)

    done = live.run("worker")
    assert (done.returncode, "events were deleted" in done.stderr) == (1, True)
    done = live.run("rebuild", export, "--replace")
    assert (done.returncode, "There is a gap" in done.stderr) == (1, True)
    live.worker("--accept-loss")
    live.send(live.topics.outcomes, outcome("a"))
    eventually(lambda: live.status("palm")["sales"] == 1)


def test_lost_state_that_kafka_cannot_replace_is_refused(live):
    worker = live.worker()
    live.send(live.topics.arrivals, arrival("a"))
    live.quotes(1)
    worker.terminate()
    delete_records(live, live.topics.arrivals)
    wipe(live)
    done = live.run("worker")
    assert (done.returncode, "Redis is empty or behind" in done.stderr) == (1, True)


def test_an_applied_catalog_outlives_the_loss_of_redis(live):
    worker = live.worker()
    (edited := live.folder / "edited.toml").write_text("[products.palm]\nprices = [77]\n")
    live.json("apply", "--catalog", edited)
    eventually(lambda: "edited catalog" in worker.log())
    wipe(live)
    eventually(lambda: "Putting it back" in worker.log())
    worker.terminate()
    worker.start()
    live.send(live.topics.arrivals, arrival("a"))
    assert live.quotes(1)[0]["price"] == 77


def test_a_rebuild_keeps_a_reset_a_pin_each_days_cost_and_a_removed_product(live):
    live.set_defaults(window="1s")
    worker, export = live.worker(), live.folder / "state.jsonl"
    live.run("export", export)
    live.send(live.topics.arrivals, *(arrival(f"old {n}") for n in range(400)))
    live.send(live.topics.arrivals, arrival("last", product="xbox"))
    live.send(live.topics.outcomes, outcome("old 0"), outcome("last") | {"product": "xbox"})
    live.settled(403)
    live.run("reset", "palm")
    live.send(live.topics.arrivals, *(arrival(f"new {n}") for n in range(20)))
    live.settled(424)
    live.run("pin", "palm", 119)
    live.settled(425)
    live.catalog.write_text('[products.palm]\nprices = [139, 149]\ncost = 99\nwindow = "1s"\n')
    live.json("apply")
    eventually(lambda: "edited catalog" in worker.log())
    all_settled(live)
    worker.terminate()

    def stored():
        states = asyncio.run(read_status(live.settings, None)).states
        return {name: (s.arms, s.forgotten, s.evidence_size(), s.pin) for name, s in states.items()}

    before = stored()
    assert (before["palm"][2:], before["xbox"][2]) == ((20, 11900), 1)
    live.json("rebuild", export, "--replace")
    assert stored() == before
    assert live.status("palm")["margin"] == live.status("palm")["revenue"] > 0
    assert [product["product"] for product in live.status()["products"]] == ["palm"]


def test_a_long_outage_turns_health_red_and_then_exits(live):
    server = live.enter_context(Redis())
    live.variables["PRICER_REDIS"] = server.url
    worker = live.worker("--patience", 15)
    server.kill()
    eventually(lambda: f"connecting to 127.0.0.1:{server.port}" in worker.health())
    assert worker.process.wait(120) == 1
    assert "No progress for 15 s" in worker.log()


def test_a_redis_that_evicts_is_refused(live):
    server = live.enter_context(Redis("--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"))
    done = live.run("worker", "--redis", server.url)
    assert (done.returncode, "noeviction" in done.stderr) == (1, True)
