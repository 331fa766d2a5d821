"""The shop's model, through `Shop`. Small shops with many buyers stand in for large, thin ones."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from pricer import Pricer, Shop
from pricer.engine import daily
from pricer.engine.rules import ANYONE
from pricer.evaluate.shop.buyers import Trade
from pricer.evaluate.shop.play import Play, made_up_catalog
from pricer.times import DAY

MISPRICED = Trade(views=30_000, shop_mistake=0.35, diversion=0)
WELL_PRICED = replace(MISPRICED, shop_mistake=0, category_mistake=0.05, own_mistake=0.07)
LADDER = {"prices": [80, 85, 90, 95, 100, 105, 110, 115, 120], "list_price": 100, "cost": 50}


def start(trade, seed, products=250, **settings):
    catalog = made_up_catalog(products, seed, **settings)
    return Play(catalog, Shop(catalog, seed=seed), trade, seed)


def lift(earned):
    return earned.ours / earned.at_list - 1


def holds(interval, truth):
    return interval["low"] <= truth <= interval["high"]


@pytest.mark.parametrize("settings", [{}, {"max_step": "4%"}, {"min_interval": "1d"}])
@pytest.mark.parametrize("more", [{}, {"segments": ["web"]}])
def test_it_opens_at_the_list_price(settings, more):
    pricer = Pricer({"min": 60, "max": 160, "step": 2}, list_price=80, **settings, **more)
    assert set(pricer.quote_many(10, ts=0).prices) == {80}


@pytest.mark.parametrize(
    ("trade", "settings", "counts_views"),
    [
        (MISPRICED, {}, True),
        (MISPRICED, {}, False),
        (MISPRICED, {"min_interval": "7d"}, True),
        (replace(MISPRICED, diversion=0.4), {}, True),
    ],
    ids=["daily", "no views", "weekly", "rivals"],
)
def test_it_beats_wrong_list_prices_and_knows_by_how_much(trade, settings, counts_views):
    ours, most, held = [], [], []
    for seed in range(4):
        play = start(trade, seed, **settings)
        play.counts_views = counts_views
        earned, claim = play.run(60), play.shop.lift()
        ours.append(lift(earned))
        most.append(earned.at_best / earned.at_list - 1)
        held.append(holds(claim["lift"], lift(earned)))
        held.append(holds(claim["extra_margin"], earned.ours - earned.at_list))
    assert np.mean(ours) > np.mean(most) / 3
    assert np.mean(held) >= 0.75


@pytest.mark.parametrize("waiting", [0, 0.2])
def test_a_well_priced_shop_loses_little(waiting):
    trade = replace(WELL_PRICED, waiting=waiting)
    assert np.mean([lift(start(trade, seed).run(90)) for seed in range(4)]) > -0.005


def test_a_price_for_each_buyer_learns_too():
    earned = start(replace(MISPRICED, views=5000, conversion=0.1), 0, min_interval=None).run(30)
    assert lift(earned) > (earned.at_best / earned.at_list - 1) / 3


def test_it_learns_how_much_rivals_win_back():
    def won_back(diversion):
        play = start(replace(MISPRICED, diversion=diversion), 1)
        play.run(40)
        return np.mean(
            [state.advice.won_back / (own.list_price - own.cost) for own, state in play.shop._all()]
        )

    assert won_back(0) < 0.1
    assert 0.25 < won_back(0.5) < 0.7


def test_prices_keep_to_their_limits():
    play, shown = start(MISPRICED, 2, 60, min_interval="7d", max_step="7%"), []
    for _ in range(50):
        shown.append([*play.shop.prices(ts=play.now).values()])
        play.run(1)
    steps = np.diff(shown, axis=0) / shown[:-1]
    assert 0 < abs(steps).max() <= 0.07
    assert min(np.diff(np.flatnonzero(each)).min(initial=7) for each in steps.T) == 7


def trade_for(shop, days, rate, first=0):
    """`rate` gives a product's expected sales in a day, at a price."""
    luck = np.random.default_rng(first)
    for day in range(first, first + days):
        names, prices = zip(*shop.prices(ts=day * DAY).items(), strict=True)
        sales = luck.poisson([*map(rate, names, prices)])
        shop.observe(names, prices, sales=sales, ts=(day + 1) * DAY - 1)


def test_a_new_product_starts_from_what_its_category_knows():
    elasticities = {"keen": 4.5, "loyal": 0.9}
    products = {f"{kind} {n}": {"category": kind} for kind in elasticities for n in range(40)}
    catalog = {"defaults": LADDER | {"min_interval": "1d"}, "products": products}
    shop = Shop(catalog)
    trade_for(shop, 40, lambda name, price: 2 * (price / 100) ** -elasticities[name.split()[0]])
    own = {"prices": [16, 18, 20, 22, 24], "list_price": 20, "cost": 9}
    products |= {kind: own | {"category": kind} for kind in elasticities}
    shop.apply(catalog)
    prices = shop.prices(ts=40 * DAY)
    assert prices["keen"] <= 20 <= prices["loyal"]
    assert shop.summary("keen")["best_price"] < 20 < shop.summary("loyal")["best_price"]


def test_a_busy_product_finds_its_own_cliff():
    thin = {f"thin {n}": {"min_interval": "1d"} for n in range(50)}
    shop = Shop({"defaults": LADDER | {"category": "all"}, "products": thin | {"busy": {}}})
    luck = np.random.default_rng(0)
    for hour in range(0, 20 * 24, 4):
        ids, prices, _ = shop.quote_many(["busy"] * 500, ts=(now := hour * DAY // 24))
        shop.record_many(ids, luck.random(500) < np.where(prices <= 110, 0.2, 0.08))
        shelf = np.array([shop.prices(ts=now)[name] for name in thin])
        shop.observe([*thin], shelf, sales=luck.poisson(0.1 * (shelf / 100) ** -3))
    assert np.mean(prices == 110) > 0.9
    assert shop.summary("busy")["best_price"] == 110


def test_a_product_with_three_sales_has_a_sensible_best_fixed_price():
    catalog = made_up_catalog(300, 3)
    play = Play(catalog, shop := Shop(catalog), replace(MISPRICED, views=9000), 3)
    play.run(40)
    thin = [each for each in shop.summary()["products"] if 2 <= each["sales"] <= 4]
    best, earned = np.sum([(e["best_fixed_margin"]["estimate"], e["margin"]) for e in thin], axis=0)
    assert len(thin) > 20
    assert 0.95 < best / earned < 1.3


def test_a_shelf_holdout_is_whole_categories_and_measures_the_lift():
    trade = replace(MISPRICED, views=100_000, shop_mistake=0.7)
    play, priced, at_list = start(trade, 0, holdout=0.3), 0, 0
    products, held_out = play.shop._all(), []
    for _ in range(60):
        prices, members = play.shop.prices(ts=play.now), defaultdict(set)
        for product, _ in products:
            reason = play.shop._engine.rules(product.name).choose(None, play.now, ANYONE, None)[2]
            members[product.category].add(reason == "holdout")
            assert reason != "holdout" or round(prices[product.name] * 100) == product.list_price
        assert {len(each) for each in members.values()} == {1}
        held_out += [each.pop() for each in members.values()]
        earned = play.run(1)
        priced, at_list = priced + earned.ours, at_list + earned.at_list
    assert np.mean(held_out) == pytest.approx(0.3, abs=0.07)
    summary = play.shop.summary()
    assert summary["shop"]["measured_lift"]["low"] > 0
    assert holds(summary["shop"]["measured_extra_margin"], priced - at_list)
    parts = [each["extra_margin"]["estimate"] for each in summary["categories"].values()]
    assert sum(parts) == pytest.approx(summary["shop"]["extra_margin"]["estimate"], abs=1)


def test_a_cost_edit_leaves_the_lift_so_far():
    play = start(MISPRICED, 1, 60)
    play.run(20)
    before, edited = play.shop.lift(), play.shop.catalog.document
    dearer = {
        name: own | {"cost": round(own["cost"] * 1.05, 2)}
        for name, own in edited["products"].items()
    }
    play.shop.apply({**edited, "products": dearer})
    assert play.shop.lift() == before


def test_a_reset_leaves_the_lift_so_far():
    play = start(MISPRICED, 0, 60)
    play.run(30)
    before = play.shop.lift()
    for name in play.names:
        play.shop.reset(name)
    assert play.shop.lift() == before


def test_old_days_keep_their_lift_when_demand_changes():
    products = {f"{n}": {"category": f"{n % 6}"} for n in range(60)}
    shop, extra = Shop({"defaults": LADDER | {"min_interval": "1d"}, "products": products}), 0

    def rate(elasticity, name, price):
        nonlocal extra
        extra += 2 * (price / 100) ** -elasticity * (price - 50) - 2 * 50
        return 2 * (price / 100) ** -elasticity

    trade_for(shop, 150, partial(rate, 5))
    trade_for(shop, 300, partial(rate, 0.7), first=150)
    claim = shop.lift()["extra_margin"]
    # The months around the change are misjudged. Judged by today's curve, all would be a loss.
    assert claim["low"] > 0
    assert extra / 2 < claim["estimate"] < extra * 1.5
    assert max(len(state.days) for _, state in shop._all()) <= 211 * daily.ROW.itemsize


def test_a_report_is_about_the_turn_and_the_pin_that_it_covers():
    def run(is_late):
        shop = Shop(
            {"defaults": LADDER | {"min_interval": "1d", "holdout": 0.5}, "products": {"a": {}}}
        )
        for day in range(12):
            shop.pin("a", 80 if day == 5 else None)
            price = shop.prices(ts=day * DAY)["a"]
            if is_late:
                shop.pin("a", None)
                shop.prices(ts=(day + 1) * DAY)
            shop.observe(["a"], [price], sales=[0], views=[9], ts=(day + 1) * DAY - 1)
        return np.frombuffer(daily.packed(shop._all()[0][1]), daily.ROW)

    on_time = run(False)
    assert run(True).tolist() == on_time.tolist()
    assert (set(on_time["price"]), set(on_time["holdout"])) == ({10_000}, {-0.5, 0.5})


def test_the_lift_goes_by_what_was_paid():
    shop, luck, extra = Shop({"products": {"a": LADDER}}), np.random.default_rng(0), 0
    for day in range(20):
        ids, prices, _ = shop.quote_many(["a"] * 1000, ts=day * DAY)
        chances = 0.1 * (prices / 100) ** -6
        extra += chances @ (0.8 * prices - 50) - 1000 * 0.1 * 30
        for at in np.flatnonzero(luck.random(1000) < chances):
            shop.record("a", ids[at], True, paid=0.8 * prices[at])
    assert holds(shop.lift()["extra_margin"], extra)


@pytest.mark.parametrize("seed", range(25))
def test_any_reports_give_listed_prices_and_ordered_intervals(seed, tmp_path):
    luck = np.random.default_rng(seed)
    products = {}
    for name in range(luck.integers(1, 12)):
        prices = np.unique(np.ceil(luck.lognormal(3, luck.choice([0.1, 2]), luck.integers(1, 40))))
        products[name] = {
            "prices": prices,
            "list_price": luck.choice(prices),
            "cost": round(prices[0] * luck.choice([0, 0.5, 0.99]), 2),
            "category": luck.choice([None, "a", "b"]),
            "min_interval": luck.choice([None, "1h", "3d"]),
            "holdout": luck.choice([0, 0, 0.5]),
        }
    shop, now = Shop({"products": products}), 0
    for _ in range(12):
        shown = shop.prices(ts=now)
        assert all(price in products[int(name)]["prices"] for name, price in shown.items())
        names = [name for name in shown if luck.random() < 0.8]
        sales, views = luck.poisson(luck.choice([0, 1, 10**5], (2, len(names))))
        now += int(luck.choice([0, 1, DAY, DAY, 400 * DAY]))
        paid = [shown[name] * luck.choice([1, 1, 1, 0.5]) for name in names]
        shop.observe(names, paid, sales=sales, views=views if seed % 2 else None, ts=now)
    summary = shop.summary()
    for each in (summary["shop"], *summary["categories"].values()):
        for name in ("lift", "extra_margin"):
            assert (
                -np.inf < each[name]["low"] <= each[name]["estimate"] <= each[name]["high"] < np.inf
            )
    shop.save(tmp_path / "state")
    assert Shop.load(tmp_path / "state").summary() == summary
