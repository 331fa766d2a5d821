"""Topics as they are found, as they are created, and as they come back."""

import json
import signal
import socket

import pytest
import redis

from pricer.partitions import partition_of
from pricer.times import wall_clock
from scripts.servers import KafkaCluster
from tests.admin import Admin
from tests.live import arrival, eventually, outcome


def ours(live):
    return {name for name in live.admin.topics() if name.startswith(live.settings.namespace)}


def test_a_topic_that_is_made_again_is_read_from_its_start(live):
    worker, export = live.worker(), live.folder / "state.jsonl"
    live.send(live.topics.arrivals, *(arrival(str(n)) for n in range(250)))
    live.send(live.topics.outcomes, *(outcome(str(n)) for n in range(100)))
    live.settled(350)
    worker.terminate()
    live.run("export", export)
    live.admin.make_again(live.topics.outcomes)
    live.send(live.topics.outcomes, *(outcome(str(n)) for n in range(100, 250)))

    worker.start()
    eventually(lambda: live.status("palm")["sales"] == 250)
    assert f"{live.topics.outcomes} was deleted and made again" in worker.log()
    worker.terminate()
    done = live.run("rebuild", export, "--replace")
    assert (done.returncode, "made again after the export" in done.stderr) == (1, True)


def test_a_topic_that_is_made_again_and_refilled_under_a_worker_loses_nothing(live):
    worker = live.worker()
    live.send(live.topics.arrivals, *(arrival(str(n)) for n in range(60)))
    live.send(live.topics.outcomes, *(outcome(str(n)) for n in range(10)))
    with redis.Redis.from_url(live.settings.redis) as client:
        head = f"{live.settings.namespace}:{{{partition_of('palm', 4)}}}:head"
        eventually(
            lambda: (
                live.topics.outcomes
                in json.loads(client.hget(head, "bookmarks") or "{}").get("confirmed", ())
            )
        )
    live.settled(70)
    worker.process.send_signal(signal.SIGSTOP)
    live.admin.make_again(live.topics.outcomes)
    live.send(live.topics.outcomes, *(outcome(str(n)) for n in range(10, 60)))
    worker.process.send_signal(signal.SIGCONT)
    assert worker.process.wait(120) == 1
    worker.start()
    eventually(lambda: live.status("palm")["sales"] == 60)


def test_old_timestamps_do_not_make_a_new_topic_a_copy(live):
    worker = live.worker()
    live.send(live.topics.outcomes, outcome("a"), outcome("b"))
    live.settled(2)
    worker.terminate()
    live.admin.make_again(live.topics.outcomes)
    live.send(live.topics.outcomes, *map(outcome, "cde"), timestamp_ms=wall_clock() - 86_400_000)
    worker.start()
    live.settled(5)


@pytest.mark.parametrize("copied", ["abc", "bc"])
def test_a_copy_of_a_topic_is_not_counted_again(live, copied):
    worker = live.worker()
    live.send(live.topics.outcomes, outcome("a"), outcome("b"))
    live.settled(2)
    worker.terminate()
    live.admin.make_again(live.topics.outcomes)
    live.send(live.topics.outcomes, *map(outcome, copied))
    if has_moved := copied != "abc":
        done = live.run("worker")
        assert (done.returncode, "a copy with other offsets" in done.stderr) == (1, True)
    live.worker(*["--accept-loss"] * has_moved)
    live.read_up_to(wall_clock())
    assert sum(live.status()["inputs"].values()) == 3


def test_a_deleted_topic_is_named_and_comes_back_with_every_price(live):
    worker = live.worker()
    eventually(lambda: len(live.records(live.topics.prices)) == 2)
    live.admin.delete(live.topics.prices)
    assert worker.process.wait(120) == 1
    assert f"{live.topics.prices} was deleted" in worker.log()
    worker.start()
    eventually(lambda: len(live.records(live.topics.prices)) == 2)


@pytest.mark.parametrize("skew", [-45_000, 45_000, None])
def test_a_producers_wrong_clock_makes_no_quote_stale(live, skew):
    live.admin.create(live.topics.arrivals, 4, message_timestamp_type="CreateTime")
    live.worker()
    live.send(live.topics.arrivals, arrival("a"), timestamp_ms=wall_clock() + skew if skew else -1)
    assert live.quotes(1)[0]["reason"] == "policy"


def test_an_arrival_that_waited_is_stale_though_its_producers_clock_is_fast(live):
    live.set_defaults(stale_after="1s")
    live.admin.create(live.topics.arrivals, 4, message_timestamp_type="CreateTime")
    live.worker().terminate()
    live.send(live.topics.arrivals, arrival("a"), timestamp_ms=(sent := wall_clock()) + 600_000)
    eventually(lambda: wall_clock() > sent + 1000)
    live.worker()
    assert live.quotes(1)[0]["reason"] == "stale"


@pytest.mark.parametrize(
    ("role", "partitions", "settings", "named"),
    [
        ("outcomes", 4, {"cleanup_policy": "compact"}, "cleanup.policy"),
        ("quotes", 4, {"max_message_bytes": "1000"}, "max.message.bytes"),
        ("outcomes", 3, {}, "same number of partitions"),
    ],
)
def test_an_unfit_topic_is_refused_and_no_other_is_created(live, role, partitions, settings, named):
    live.admin.create(topic := getattr(live.topics, role), partitions, **settings)
    done = live.run("worker")
    assert (done.returncode, named in done.stderr, topic in done.stderr) == (2, True, True)
    assert ours(live) == {topic}


def test_a_taken_port_leaves_no_topics(live):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = live.run("worker", "--port", taken.getsockname()[1])
    assert (done.returncode, "Cannot listen" in done.stderr, ours(live)) == (1, True, set())


def test_a_denied_group_is_named_and_leaves_no_topics(live):
    with live.admin.denying("READ", "GROUP", live.settings.namespace):
        done = live.run("worker")
    assert (done.returncode, ours(live)) == (1, set())
    assert f"deny access to the consumer group ({live.settings.namespace})" in done.stderr
    assert "Traceback" not in done.stderr


def test_new_topics_get_three_replicas_though_a_broker_is_down(live):
    cluster = live.enter_context(KafkaCluster())
    admin, live.variables["PRICER_KAFKA"] = Admin(cluster.address), cluster.address
    admin.create(live.topics.inbox, 4, 3, min_insync_replicas="1")
    cluster.brokers[0].process.terminate()
    cluster.brokers[0].process.wait(120)
    worker = live.worker()
    assert f"{live.topics.inbox} can acknowledge a record that one broker holds" in worker.log()
    for name in set(live.topics) - {live.topics.inbox}:
        assert {len(each.replicas) for each in admin.topics()[name].partitions.values()} == {3}
        assert admin.settings(name)["min.insync.replicas"] == "2"
