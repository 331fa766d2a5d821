from tests.faults.harness import run


def test_one_of_each_fault_loses_nothing_and_counts_nothing_twice(servers):
    report = run(faults=13)
    assert len(report["faults"]) == 13
    assert report["offers"] > 1000
    assert report["mismatches"] == {}
