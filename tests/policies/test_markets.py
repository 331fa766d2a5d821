"""How well `auto` does with stock, shifts, few changes and relatives."""

import json

import numpy as np
import pytest

from benchmarks.curves import generate
from benchmarks.lift import fixed_size, proven_by
from benchmarks.markets import DEMANDS, STEADFAST, after_a_fall, fluid_loss, lost
from benchmarks.sharing import ours, relatives
from pricer import InputError, Pricer
from pricer.evaluate.comparison import Trial
from pricer.evaluate.world import Weather
from pricer.policies.shelf import ChangeLimits
from tests.live import pricer

CURVES = list(generate(9, seed=98))
PRICES = np.arange(10, 101, 10)
DAY = 86_400_000


@pytest.mark.parametrize("shape", DEMANDS)
def test_besbes_zeevi_keeps_its_rate_and_auto_beats_it(shape):
    sizes = np.array([100, 1000, 10_000, 100_000])
    theirs = np.array(
        [fluid_loss("besbes-zeevi", DEMANDS[shape], 0.2, size, 4) for size in sizes.tolist()]
    )
    over_rate = theirs / (np.sqrt(np.log(sizes)) / sizes**0.25)
    assert over_rate[-1] <= 1.5 * over_rate[-2]
    assert over_rate[-1] <= over_rate[0]
    for size, loss in zip(sizes[:3].tolist(), theirs, strict=False):
        assert fluid_loss("auto", DEMANDS[shape], 0.2, size, 4) < loss / 2


def test_live_stock_is_paced_and_the_benchmark_has_the_same_stock():
    shop, rng = Pricer(PRICES, stock=300, season_end=10 * DAY, seed=1), np.random.default_rng(1)
    for ts in np.sort(rng.uniform(0, 10 * DAY, 3000)).tolist():
        quote = shop.quote(ts=ts)
        shop.record(quote.id, quote.price is not None and rng.uniform(0, 100) >= quote.price)
    summary = shop.summary()
    assert summary["revenue"] > 0.93 * 90 * 300
    assert summary["best_fixed_revenue"]["estimate"] == pytest.approx(90 * 300, rel=0.1)


def test_it_follows_a_shift():
    shares = lost(["auto", STEADFAST], CURVES, Trial(40_000, 3, weather=Weather(20)), shift=1.5)
    assert shares["auto"] < 0.6 * shares[STEADFAST]


def sell(shop, days, demand, rng):
    for hour in range(24 * days[0], 24 * days[1]):
        quotes = shop.quote_many(80, ts=hour * DAY // 24)
        shop.record_many(quotes.ids, rng.random(80) < demand(quotes.prices, hour))


def test_it_recovers_when_the_best_price_nearly_halves():
    assert np.mean([after_a_fall(seed) for seed in range(900, 910)]) < 0.04


def test_the_estimate_stays_honest_after_a_shift():
    def before(price, hour=0):
        return np.exp(-((price / 45) ** 3))

    def after(price, hour=0):
        return np.exp(-((price / 90) ** 3))

    truth, held = 8 * 24 * 80 * (PRICES * (before(PRICES) + after(PRICES))).max(), []
    for seed in range(8):
        shop, rng = Pricer(PRICES, seed=seed), np.random.default_rng(seed)
        sell(shop, (0, 8), before, rng)
        sell(shop, (8, 16), after, rng)
        summary = shop.summary()
        assert summary["best_price"] in (60, 70)
        assert "before a shift" in summary["notes"][-1]
        best = summary["best_fixed_revenue"]
        assert best["estimate"] == pytest.approx(truth, rel=0.1)
        held.append(best["low"] <= truth <= best["high"])
    assert sum(held) >= 7


def test_a_daily_swing_is_not_taken_for_a_shift():
    shop = Pricer(PRICES, seed=1)
    sell(
        shop,
        (0, 10),
        lambda p, hour: 0.7 * np.exp(-((p / 70) ** 3)) * (1 + 0.3 * np.sin(hour / 24 * 2 * np.pi)),
        np.random.default_rng(1),
    )
    summary = shop.summary()
    assert summary["best_price"] == 50
    assert not any("shift" in note for note in summary["notes"])


def test_ten_changes_go_further_than_under_etc():
    shares = lost(["auto", "etc"], CURVES, Trial(20_000, 4), limits=ChangeLimits(max_changes=10))
    assert shares["auto"] < 0.65 * shares["etc"]


def test_a_cost_for_each_change_makes_them_rarer():
    def changes(cost):
        done = pricer(*"simulate --json --runs 8 --change-cost".split(), cost)
        return json.loads(done.stdout)["markets"][0]["policies"][0]["price_changes"]["estimate"]

    assert changes(5000) < changes(1) / 2


def test_relatives_learn_faster_together():
    families = [relatives(curve, 30, 0.1, np.random.default_rng(1)) for curve in CURVES[:3]]
    together, alone = (
        sum(ours(family, 1000, np.random.default_rng(1), sharing) for family in families)
        for sharing in ("category", None)
    )
    assert together < 0.75 * alone


def test_the_lift_holds_however_often_one_looks_and_is_soon_found():
    assert proven_by(0.1, 0, 0.1, 200_000, runs=1000)[-1] <= 0.05
    assert proven_by(0.1, 0.2, 0.1, int(3 * fixed_size(0.1, 0.2, 0.1)), runs=1000)[-1] >= 0.8


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"stock": 5, "season": "1d", "segments": ["a"]}, "cannot share one season's stock"),
        ({"policy": "besbes-zeevi"}, "needs `stock`"),
        ({"policy": "ucb", "change_cost": 1}, "only `auto`"),
        ({"max_step": 5}, "cannot cross from 10 to 20"),
        ({"holdout": 0.1}, "needs a `list_price`"),
        ({"season": "1d"}, "a season needs it"),
    ],
)
def test_settings_that_do_not_combine_are_refused(settings, reason):
    with pytest.raises(InputError, match=reason):
        Pricer(PRICES, **settings)


def test_the_simulator_takes_them_all_together():
    flags = "--stock 500 --shift 1.3 --gradual --swing 0.2"
    flags += " --max-changes 8 --max-step 30 --min-interval 2h"
    done = pricer(*f"simulate --buyers 3000 --runs 4 --related --spread 0.1 --json {flags}".split())
    results = json.loads(done.stdout)["markets"][0]["policies"]
    assert all(result["price_changes"]["estimate"] <= 8 for result in results)
    assert min(results, key=lambda result: result["share_lost"]["estimate"])["policy"] == "auto"
