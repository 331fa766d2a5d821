import json

import numpy as np
import polars as pl
import pytest
from estimators.bandits import ips, snips

from benchmarks.curves import generate
from benchmarks.off_policy import LOGGERS, holds_truth, write_log
from pricer import InputError, Pricer
from pricer.catalog.file import load_catalog
from pricer.evaluate.curves import Curve
from pricer.evaluate.replay.analysis import analyse
from pricer.evaluate.replay.answer import Question
from pricer.logs.read import read_log
from pricer.logs.table import Dialect
from tests.live import pricer

CURVE = Curve([10, 20, 30, 40], [0.9, 0.7, 0.3, 0.1])


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.csv"


def answer(path, text=None, policies=("auto",), **question):
    if text:
        path.write_text(text)
    return next(analyse(read_log([path], Dialect()), Question(policies, **question))).as_dict()


def test_valuations_give_the_exact_best_price(log):
    found = answer(log, "valuation\n10\n19.95\n20\n20\n50", ["fixed(price=20)"], prices=[10, 20])
    assert (found["best_price"], found["revenue"], found["basis"]) == (20, 60, "exact")
    assert found["policies"][0]["reward"] == {"estimate": 60, "low": 60, "high": 60}
    found = answer(log)
    assert (found["best_price"], found["best_fixed_revenue"]["low"]) == (19.95, 79.8)
    assert answer(log, cost=15)["best_fixed_margin"]["estimate"] == 35


def test_counts_are_observational_unless_vouched_for(log):
    found = answer(log, "price,visitors,orders\n10,500,450\n20,1000,700\n30,500,150\n20,10,7")
    assert (found["best_price"], found["offers"], found["revenue"]) == (20, 2010, 23_140)
    assert found["basis"] == "observational"
    assert "if price alone moved demand" in found["decision"]
    assert answer(log, random=True)["decision"].startswith("Charge 20.00.")


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("price,bought\n5,1\n5,0", "one price only"),
        ("price,bought\n5,1\n6,1", "not the visitors"),
        ("date,price,quantity\n1/1/12,5,40\n1/2/12,6,30", "not the visitors"),
        ("price,bought\n5,0\n6,0", "nobody bought"),
        ("time,event,user,price\n1,purchase,a,5\n2,purchase,b,6", "not the visitors"),
    ],
)
def test_a_log_that_cannot_answer_says_what_is_missing(log, text, missing):
    found = answer(log, text)
    assert (found["best_price"], found["best_fixed_revenue"]) == (None, None)
    assert missing in found["decision"]


def test_a_shops_events_are_joined_by_the_engines_rules(log):
    found = answer(
        log,
        """event_time,event_type,product_id,price,user_id
        2026-01-01 10:00,view,tea,10,ann
        2026-01-01 11:00,view,tea,10,ann
        2026-01-01 11:05,cart,tea,10,ann
        2026-01-01 18:00,purchase,tea,10,ann
        2026-01-01 18:00,purchase,tea,10,ann
        2026-01-01 10:00,view,tea,12,bob
        2026-01-03 10:00,view,tea,12,bob
        2026-01-01 10:00,view,tea,12,cy
        2026-01-01 10:01,purchase,tea,9,cy
        2026-01-01 10:00,purchase,tea,7,dee""",
    )
    assert [(row["price"], row["offers"], row["sales"]) for row in found["prices"]] == [
        (10, 1, 1),
        (12, 2, 0),
    ]
    assert (found["revenue"], found["excluded_revenue"]) == (20, 16)


@pytest.mark.parametrize("logger", LOGGERS)
def test_intervals_hold_the_truth(logger, tmp_path):
    held = holds_truth(logger, list(generate(25, seed=7)), 10_000, 1, tmp_path)
    assert np.mean(held["self_normalised"]) >= 0.92
    assert np.mean(held["doubly_robust"]) >= 0.92
    assert all(np.mean(each) >= 0.84 for each in held.values())  # the others have only 25 tries


@pytest.mark.parametrize("logger", LOGGERS)
def test_weighted_estimates_agree_with_vw_estimators(log, logger):
    write_log(log, logger, Curve([10, 20, 30], [0.9, 0.5, 0.32]), 5000, seed=3)
    rows = pl.read_csv(log).with_columns(reward=pl.col("price") * pl.col("bought"))
    supported = [value for value in answer(log)["fixed_prices"] if value["self_normalised"]]
    assert len(supported) > 1
    for value in supported:
        model = rows.filter(price=value["price"])["reward"].mean()
        normalised, residual = snips.Estimator(), ips.Estimator()
        for price, _, probability, _, reward in rows.iter_rows():
            normalised.add_example(probability, reward, price == value["price"])
            residual.add_example(probability, reward - model, price == value["price"])
        assert value["self_normalised"]["estimate"] == pytest.approx(normalised.get())
        assert value["doubly_robust"]["estimate"] == pytest.approx(model + residual.get())


def test_an_unsupported_price_gets_no_value(log):
    write_log(log, "uniform", CURVE, 1000, seed=1)
    twenty, unseen = answer(log, prices=[20, 25])["fixed_prices"]
    assert twenty["effective_offers"] > 200
    assert (unseen["effective_offers"], unseen["self_normalised"], unseen["doubly_robust"]) == (
        0,
        None,
        None,
    )


def test_weights_undo_a_log_that_showed_high_prices_to_keen_buyers(log):
    rng = np.random.default_rng(1)
    keen = rng.random(40_000) < 0.2
    high = rng.random(40_000) < np.where(keen, 0.9, 0.1)
    bought = rng.random(40_000) < np.where(keen, 0.9, np.where(high, 0.05, 0.6))
    columns = {
        "price": 10 + 10 * high,
        "bought": bought,
        "probability": np.where(keen == high, 0.9, 0.1),
    }
    pl.DataFrame(columns).write_csv(log)
    found = answer(log, policies=["fixed(price=20)", "epsilon-greedy(epsilon=1)"])
    assert found["best_price"] == 10
    earned = [policy["reward_per_buyer"]["estimate"] for policy in found["policies"]]
    assert earned == pytest.approx([4.4, 5.5], abs=0.45)


def test_the_report_opens_with_the_decision_and_the_catalog_loads(log, tmp_path):
    log.write_text('sku,price,offers,sales\n"<b>""é",10,500,450\n"<b>""é",20,900,700\nsolo,8,5,1')
    done = pricer(
        "replay",
        log,
        "--random",
        "--report",
        "r.html",
        "--write-catalog",
        "c.toml",
        "--json",
        cwd=tmp_path,
    )
    assert json.loads(done.stdout)["products"][0]["best_price"] == 20
    page = (tmp_path / "r.html").read_text()
    assert page.index("&lt;b&gt;&quot;é: Charge 20.00.") < page.index("<svg")
    products = load_catalog(tmp_path / "c.toml").products
    assert (products['<b>"é'].prices, products["solo"].list_price) == ((1000, 2000), 800)
    again = pricer("replay", log, "--write-catalog", "c.toml", cwd=tmp_path)
    assert (again.returncode, "exists" in again.stderr) == (2, True)


def share_at_20(pricer, buyers):
    rng = np.random.default_rng(1)
    offered = []
    for _ in range(buyers // 50):
        quotes = pricer.quote_many(50)
        pricer.record_many(
            quotes.ids,
            rng.random(50) < np.interp(quotes.prices, CURVE.prices, CURVE.buy_probability),
        )
        offered += quotes.prices.tolist()
    return np.mean(np.array(offered[buyers // 2 :]) == 20)


def test_a_warm_start_helps_counts_no_revenue_and_loads_once(log):
    log.write_text("price,offers,sales\n9.99,900,810\n19.99,900,630\n29.99,900,270\n39.99,900,90")
    once, twice = Pricer(CURVE.prices, seed=1), Pricer(CURVE.prices, seed=1)
    for each in (once, twice, twice):
        each.warm_start(log)
    assert (once.summary()["best_price"], once.summary()["offers"]) == (20, 0)
    assert share_at_20(once, 100) == share_at_20(twice, 100) > 0.9
    assert once.summary() == twice.summary()
    with pytest.raises(InputError, match="weight"):
        once.warm_start(log, weight=-1)


def test_a_biased_history_is_unlearned(log):
    log.write_text("price,offers,sales\n10,1e6,9e5\n20,1e6,3.5e5\n30,1e6,3.3e5\n40,1e6,3.2e5")
    pricer = Pricer(CURVE.prices, seed=1)
    pricer.warm_start(log)
    assert pricer.summary()["best_price"] == 40
    assert share_at_20(pricer, 20_000) > 0.9


def test_quantities_count_in_counts_and_in_a_warm_start(log):
    found = answer(log, "price,visitors,sold,units\n10,1000,100,500\n20,1000,100,100")
    assert (found["offers"], found["revenue"], found["best_price"]) == (2000, 7000, 10)
    pricer = Pricer([10, 20], seed=1)
    pricer.warm_start(log)
    assert pricer.summary()["best_price"] == 10
    with pytest.raises(InputError, match="within 25%"):
        Pricer([100, 200]).warm_start(log)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("price,visitors,units\n10,100,30", "Counts take `sales`"),
        ("price,currency,views,orders\n10,USD,9,1\n1500,JPY,9,1", "line 3, column 'currency'"),
    ],
)
def test_a_log_that_would_mislead_is_refused(log, text, message):
    with pytest.raises(InputError, match=message):
        answer(log, text)


def test_a_report_never_replaces_a_log(log):
    log.write_text("price,bought\n10,1")
    assert pricer("replay", log, "--report", log).returncode == 2
    assert log.read_text() == "price,bought\n10,1"
