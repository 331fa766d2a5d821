import json

import numpy as np
import pytest

from pricer.evaluate.simulator import random_buyers, simulate
from pricer.policies import make_policy
from tests.live import pricer


def test_buyers_do_not_depend_on_how_a_policy_batches_them():
    demand, picks = np.array([0.5]), np.zeros(100, int)
    whole, pieces = random_buyers(demand, 1), random_buyers(demand, 1)
    in_turn = [[pieces(run, n, picks[n : n + 1])[0] for run in range(3)] for n in range(100)]
    assert np.array_equal([whole(run, 0, picks) for run in range(3)], np.transpose(in_turn))


def test_an_outcome_is_heard_exactly_after_the_delay():
    seen = []

    class Spy(type(make_policy("greedy", {})), frozen=True):
        def plan(self, evidence, state, rng):
            seen.append((evidence.offers.sum(), evidence.pending.sum()))
            return super().plan(evidence, state, rng)

    prices = np.array([1.0, 2.0])
    trace = simulate(Spy(), prices, random_buyers(1 / prices, 1), buyers=6, runs=1, delay=3)
    assert seen == [(0, 0), (0, 1), (0, 2), (0, 3), (1, 3), (2, 3)]
    assert trace.evidence[0].offers.sum() == 6


def test_a_fixed_price_loses_what_the_valuations_say(tmp_path):
    (tmp_path / "buyers.csv").write_text("valuation\n10\n20\n20\n30\n")
    done = pricer(
        *"simulate --prices 10:30:10 --buyers 100 --json --valuations buyers.csv".split(),
        *("--policy", "fixed(price=10)", "--policy", "fixed(price=20)"),
        cwd=tmp_path,
    )
    lost = json.loads(done.stdout)["share_lost"]
    assert {name: share["estimate"] for name, share in lost.items()} == pytest.approx(
        {"fixed(price=20)": 0, "fixed(price=10)": 1 / 3}
    )


def test_the_report_is_self_contained_and_escapes_names(tmp_path):
    curve = {"name": "<script>$x$", "prices": [1, 2, 3], "buy_probability": [0.9, 0.6, 0.1]}
    (tmp_path / "c.json").write_text(json.dumps([curve]))
    done = pricer(*"simulate --curves c.json --buyers 500 --report r.html".split(), cwd=tmp_path)
    page = (tmp_path / "r.html").read_text()
    assert "95% interval" in done.stdout
    assert page.count("<svg") == 3
    assert "&lt;script&gt;" in page
    assert not any(text in page for text in ("<script", 'src="http', 'href="http'))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--policy tompson", "Did you mean 'thompson'"),
        ("--policy etc(m=3)", "It takes: horizon, trials"),
        ("--distribution normal:x", "NAME:TYPICAL:SPREAD"),
        ("--prices 1;2", "MIN:MAX:STEP"),
        ("--curves nowhere.json", "nowhere.json"),
        ("--distribution uniform:1 --prices 50,60", "nobody buys"),
    ],
)
def test_wrong_input_exits_2(arguments, message):
    done = pricer("simulate", *arguments.split())
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_it_plays_a_made_up_shop_and_a_users_own_catalog(tmp_path):
    done = pricer(*"simulate --shop 200 --views 40000 --days 60 --runs 2 --json".split())
    wrong, right = json.loads(done.stdout)["list_prices"].values()
    assert wrong["most_lift"] > wrong["lift"]["estimate"] > right["lift"]["estimate"]

    (catalog := tmp_path / "shop.toml").write_text("[products.tea]\nprices = [4, 5, 6]\n")
    assert "list_price" in pricer("simulate", "--catalog", catalog).stderr
    catalog.write_text(catalog.read_text() + "list_price = 5")
    assert "nearly right" in pricer("simulate", "--catalog", catalog, "--days", 5).stdout
