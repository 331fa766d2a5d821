"""Permissions, clocks, catalogs and floods. tests/faults has the outages that need a cluster."""

import asyncio
import json
import signal
import sys

import pytest
import redis

from pricer.partitions import partition_of
from pricer.storefront import Storefront
from pricer.stream import kafka
from pricer.stream.publisher import publish
from pricer.times import wall_clock
from scripts.servers import Redis
from scripts.workers import Worker
from tests.faults import crashing_worker
from tests.live import CATALOG, arrival, eventually, outcome, samples

RIGGED = [sys.executable, crashing_worker.__file__]
TWO_DAYS = 2 * 86_400_000
LEAST_RIGHTS = "+@read +@write +@scripting +@transaction +@connection +time -@dangerous"
OWN_POLICY = """
from pricer.policies.greedy import Greedy

class Own(Greedy):
    pass

class Broken(Greedy):
    fails: bool = True

    def plan(self, evidence, state, rng):
        1 / (not self.fails)
        return super().plan(evidence, state, rng)
"""


def sell(live, id):
    """Returns the quote, once its purchase has been read."""
    live.send(live.topics.arrivals, arrival(id))
    [quote] = eventually(lambda: [each for each in live.quotes() if each["id"] == id])
    live.send(live.topics.outcomes, outcome(id))
    live.read_up_to(wall_clock())
    return quote


def redis_user(live, rights):
    server = live.enter_context(Redis())
    client = live.enter_context(redis.Redis(port=server.port))
    keys = f"~{live.settings.namespace}:*"
    client.execute_command("ACL SETUSER", "shop", "on", ">horse", keys, *rights.split())
    live.variables["PRICER_REDIS"] = f"redis://shop:horse@127.0.0.1:{server.port}"
    return client


@pytest.mark.parametrize("rights", ["+@all -@dangerous", LEAST_RIGHTS])
def test_a_restricted_redis_user_can_do_everything(live, rights):
    redis_user(live, rights)
    worker = live.worker()
    sell(live, "a")
    assert live.run("pin", "palm", 129).stdout == "Done.\n"
    assert live.run("export", live.folder / "state").returncode == 0
    worker.terminate()
    live.json("rebuild", live.folder / "state", "--replace")
    assert live.status("palm")["sales"] == 1


def test_a_denied_redis_command_is_named_and_commits_nothing_by_halves(live):
    client, worker = redis_user(live, LEAST_RIGHTS), live.worker()
    client.execute_command("ACL SETUSER", "shop", "-rpush")
    live.send(live.topics.arrivals, arrival("a"))
    eventually(lambda: "RPUSH" in worker.health() and "+@write" in worker.health())
    assert live.status()["inputs"]["applied"] == 0
    client.execute_command("ACL SETUSER", "shop", "+rpush")
    live.quotes(1)
    worker.kill()
    worker.start()
    live.send(live.topics.outcomes, outcome("a"))
    eventually(lambda: live.status("palm")["sales"] == 1)


def test_a_gateway_says_when_it_cannot_write_and_comes_back(live):
    live.catalog.write_text(CATALOG + "list_price = 99.99\n")
    live.worker()
    gateway = live.enter_context(Worker(live.catalog, live.variables, role="gateway"))
    with live.admin.denying("WRITE", "TOPIC", live.topics.outcomes):
        assert "deny access to a topic" in gateway.get("/outcomes", outcome("a"), errors=True)
        eventually(lambda: live.topics.outcomes in gateway.health())
        assert gateway.get("/alive") == "ok\n"
    eventually(gateway.ready)
    assert json.loads(gateway.get("/outcomes", outcome("b"))) == {"accepted": True}


def test_unsent_voids_cost_no_tasks_and_few_words_and_all_get_there(live, caplog):
    live.admin.create(live.topics.outcomes, 4, max_message_bytes="70000")
    live.worker().terminate()

    async def visit():
        async with Storefront.connect(live.catalog, live.settings) as client:
            with live.admin.denying("WRITE", "TOPIC", live.topics.outcomes):
                ids = {(await client.quote("palm", deadline=0)).id for _ in range(3000)}
                while "Cannot" not in caplog.text:
                    await asyncio.sleep(0.1)
                assert len(asyncio.all_tasks()) < 50
            while client._backlog:
                await asyncio.sleep(0.1)
            return ids

    ids = asyncio.run(asyncio.wait_for(visit(), 120))
    assert {json.loads(each.value)["id"] for each in live.records(live.topics.outcomes)} == ids
    assert sum(record.name.startswith("pricer") for record in caplog.records) < 10


def test_a_jump_of_the_clock_is_never_stored(live):
    worker = live.worker(launcher=RIGGED)
    live.send(live.topics.arrivals, arrival("before"))
    live.quotes(1)
    worker.process.send_signal(signal.SIGUSR1)
    eventually(lambda: "clock" in worker.health())
    worker.process.send_signal(signal.SIGUSR1)
    eventually(worker.ready)
    live.send(live.topics.outcomes, outcome("before"))
    assert sell(live, "after")["ts"] <= wall_clock()
    assert live.status("palm")["sales"] == 2


def test_a_worker_does_not_start_on_a_clock_that_redis_contradicts(live):
    ahead = live.variables | {"CLOCK_AHEAD": "1"}
    with pytest.raises(RuntimeError, match=r"172,800 s ahead of Redis's"):
        live.enter_context(Worker(live.catalog, ahead, launcher=RIGGED))


def test_a_stored_time_in_the_future_is_taken_back(live):
    worker, export = live.worker(), live.folder / "state.jsonl"
    sell(live, "before")
    worker.terminate()
    with redis.Redis.from_url(live.settings.redis) as client:
        for head in client.keys(f"{live.settings.namespace}:*:head"):
            version, progress = json.loads(client.hget(head, "progress"))
            progress |= dict.fromkeys(
                ("clock", "watermark", "shop_watermark"), wall_clock() + TWO_DAYS
            )
            client.hset(head, "progress", json.dumps([version, progress]))
    live.run("export", export)

    worker.start()
    eventually(lambda: worker.log().count("goes back to the present") == 4)
    assert sell(live, "after")["reason"] == "policy"
    eventually(lambda: live.status("palm")["sales"] == 2)
    worker.terminate()
    live.json("rebuild", export, "--replace")
    assert live.status("palm")["sales"] == 2
    worker.start()
    assert sell(live, "rebuilt")["reason"] == "policy"


@pytest.mark.parametrize(("policy", "why"), [("own:Own", "cannot import"), ("both:Broken", "Zero")])
def test_workers_keep_the_last_good_catalog(live, policy, why):
    for folder, module in (("operator", "own"), ("shared", "both")):
        (live.folder / folder).mkdir()
        (live.folder / folder / f"{module}.py").write_text(OWN_POLICY)
    live.variables["PYTHONPATH"] = shared = str(live.folder / "shared")
    worker = live.worker()
    (edited := live.folder / "edited.toml").write_text("[products.palm]\nprices = [77]\n")
    live.json("apply", "--catalog", edited)
    eventually(lambda: "edited catalog" in worker.log())

    live.variables["PYTHONPATH"] = f"{shared}:{live.folder / 'operator'}"
    sound = 'policy = "both:Broken"\noptions = { fails = false }\n'
    live.catalog.write_text(
        f'[products.palm]\nprices = [5]\npolicy = "{policy}"\n[products.b]\nprices = [5]\n{sound}'
    )
    live.json("apply", "--yes")
    live.variables["PYTHONPATH"] = shared
    eventually(lambda: samples(worker.get("/metrics"), "pricer_catalog_refused") == [1])
    assert sell(live, "running")["price"] == 77
    assert worker.terminate() == 0
    worker.start()  # with the very file that it cannot use
    assert sell(live, "restarted")["price"] == 77
    assert why in live.status()["catalog_refused"]
    assert why in live.run("status").stderr
    assert live.run("pause", "palm").stdout == "Done.\n"

    live.catalog.write_text("[products.palm]\nprices = [9]\n")
    live.json("apply", "--yes")
    eventually(lambda: "catalog_refused" not in live.status())
    eventually(lambda: worker.log().count("edited catalog") == 2)
    assert sell(live, "replaced")["price"] == 9


def test_a_first_start_with_a_policy_that_fails_leaves_nothing_behind(live):
    (live.folder / "both.py").write_text(OWN_POLICY)
    live.set_defaults(policy="both:Broken")
    live.variables["PYTHONPATH"] = str(live.folder)
    done = live.run("worker")
    assert (done.returncode, "ZeroDivisionError" in done.stderr) == (2, True)
    assert live.topics.arrivals not in live.admin.topics()


def test_only_the_workers_need_a_policys_module(live):
    (live.folder / "own.py").write_text(OWN_POLICY)
    live.set_defaults(policy="own:Own")
    live.enter_context(Worker(live.catalog, live.variables | {"PYTHONPATH": str(live.folder)}))
    sell(live, "a")
    assert live.status("palm")["sales"] == 1
    assert live.run("pin", "palm", 129).stdout == "Done.\n"


def queue(live, topic, events, astray=0):
    async def send():
        messages = [(b"palm", json.dumps(event).encode(), []) for event in events]
        async with kafka.producer(live.settings, enable_idempotence=True) as producer:
            await publish(producer, [(topic, (partition_of("palm", 4) + astray) % 4, messages)])

    asyncio.run(send())


def test_a_flood_of_unknown_ids_is_held_up_to_a_limit_and_shuts_nobody_out(live):
    live.worker()
    queue(live, live.topics.outcomes, [outcome(f"ghost {n}") for n in range(30_000)])
    live.send(live.topics.outcomes, outcome("early"))
    inputs = eventually(lambda: (i := live.settled(30_001)["inputs"])["waiting"] < 12_500 and i)
    assert inputs["waiting"] > 10_000

    def the_rest_are_refused():
        waiting = live.status()["inputs"]["waiting"]
        assert 10_000 < waiting < 12_500
        return live.json("dead-letters")["reasons"] == {"unknown_id": 30_001 - waiting}

    eventually(the_rest_are_refused)
    live.send(live.topics.arrivals, arrival("early"))
    eventually(lambda: live.status("palm")["total_revenue"] > 0)


@pytest.mark.parametrize("astray", [0, 1])
def test_outcomes_in_a_backlog_are_not_refused_for_being_read_first(live, astray):
    worker = live.worker()
    worker.terminate()
    ids = list(map(str, range(30_000)))
    queue(live, live.topics.outcomes, [outcome(id) for id in ids], astray)
    queue(live, live.topics.arrivals, [arrival(id, padding="x" * 500) for id in ids], astray)
    worker.start()
    assert live.settled(60_000 * (1 + astray))["inputs"]["applied"] == 60_000
