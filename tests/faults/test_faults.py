"""How long each recovery takes depends on the machine, so only the long run holds it to a limit."""

import pytest

from tests.faults.harness import run


@pytest.mark.parametrize(("kind", "count", "brokers"), [("crashes", 13, 1), ("outages", 11, 3)])
def test_one_of_each_fault_loses_nothing_and_counts_nothing_twice(servers, kind, count, brokers):
    report = run(count, rate=200, kinds=[kind], brokers=brokers, patience=30 if brokers > 1 else 60)
    assert len(report["faults"]) == count
    assert report["offers"] > 1000
    assert report["mismatches"] == {}
    assert report["processes that exited by surprise"] == 0
