import gc
import json
import tracemalloc
import uuid
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pytest

from pricer import InputError, Plan, Policy, Pricer, Shop
from pricer.catalog import parse_catalog
from pricer.engine.keys import product_tag
from pricer.engine.regroup import regroup
from pricer.engine.step import Batch, Engine
from pricer.events import Arrival, Outcome, Record
from tests.engine.driver import DAY, HOUR, MINUTE

PRICES = [10, 20, 30]
START = 1_800_000_000_000


def shop_of(*names, **defaults):
    products = {name: {} for name in names or ["tea"]}
    return Shop({"defaults": {"prices": PRICES} | defaults, "products": products}, seed=1)


def test_one_seed_gives_one_sequence_however_it_is_asked_for():
    single, whole, halves = (Pricer(PRICES, policy="thompson", seed=5) for _ in range(3))
    for count in (10, 600):
        prices = [single.quote().price for _ in range(count)]
        assert whole.quote_many(count).prices.tolist() == prices
        assert [price for _ in "ab" for price in halves.quote_many(count // 2).prices] == prices


@pytest.mark.parametrize("buyer", [0, 42, np.int64(42), 42.0, uuid.UUID(int=5), ("eu", 7), b"\xff"])
def test_any_hashable_id_is_a_buyer(buyer):
    shop = shop_of("7")
    first = shop.quote(7, buyer=buyer)
    assert shop.quote("7", buyer=buyer).reason == "sticky"
    assert shop.quote_many(np.array([7, 7]), [buyer, None]).prices[0] == first.price
    assert shop.record(7, first.id, True, outcome_id=buyer)
    assert shop.summary(7)["offers"] + shop.summary(7)["pending_offers"] == 2


def test_a_purchase_counts_for_a_week_and_a_refund_for_45_days_after_it(tmp_path):
    shop = shop_of(prices=[10])
    ids = shop.quote_many(["tea"] * 9000, range(9000), ts=START).ids.tolist()
    assert shop.record("tea", ids[0], True, ts=START + 7 * DAY)
    assert shop.record("tea", ids[1], True)
    with pytest.raises(InputError, match="forgotten"):
        shop.record("tea", ids[2], True, ts=START + 8 * DAY)
    shop.save(tmp_path / "state")
    shop = Shop.load(tmp_path / "state")
    assert shop.record("tea", ids[0], result="refunded", ts=START + 52 * DAY - 1)
    with pytest.raises(InputError, match="forgotten"):
        shop.record("tea", ids[1], result="refunded", ts=START + 54 * DAY)
    assert shop.summary()["shop"]["revenue"] == 10


def test_a_cost_edit_changes_neither_past_margin_nor_the_lift():
    def catalog(cost):
        tea = {"prices": PRICES, "list_price": 10, "policy": "fixed", "options": {"price": 30}}
        return {"products": {"tea": tea | {"cost": cost, "holdout": 0.5}}}

    shop = Shop(catalog(4))
    quotes = shop.quote_many(["tea"] * 400, ts=START)
    shop.record_many(quotes.ids, np.arange(400) % 2)
    before = shop.summary("tea")
    shop.apply(catalog(9))
    after = shop.summary("tea")
    assert before["margin"] == 26 * before["sales"] == after["margin"]
    assert before["holdout"]["lift"]["low"] > 0
    assert before["holdout"] == after["holdout"]
    assert after["best_fixed_margin"] == pytest.approx(before["best_fixed_margin"], rel=0.05)

    while (quote := shop.quote("tea")).price != 30:
        shop.record("tea", quote.id, False)
    shop.record("tea", quote.id, True)
    sold_before = next(
        id for id, price in zip(quotes.ids[1::2], quotes.prices[1::2], strict=True) if price == 30
    )
    shop.record("tea", sold_before, result="refunded")
    assert shop.summary("tea")["margin"] == before["margin"] + 21 - 26
    assert shop.summary("tea")["holdout"]["offers"] >= before["holdout"]["offers"]


def test_stock_counts_from_when_it_is_added():
    shop = shop_of(prices=[10])
    shop.record_many(shop.quote_many(["tea"] * 150).ids, [True] * 150)
    shop.apply({"products": {"tea": {"prices": [10], "stock": 100}}})
    assert (shop.summary("tea")["stock"], shop.prices()) == (100, {"tea": 10})
    shop.record("tea", shop.quote("tea").id, True)
    shop.restock("tea", 5)
    assert shop.summary("tea")["stock"] == 104


class Listed(Policy, frozen=True):
    shares: list[float]

    def plan(self, evidence, state, rng):
        return Plan(np.array([self.shares]))


def test_a_policy_may_have_a_list_among_its_options():
    assert Pricer(PRICES, policy=Listed([0, 0, 1])).quote().price == 30


class Spy(Policy, frozen=True):
    seen: list

    def plan(self, evidence, state, rng):
        self.seen.append(evidence)
        return Plan(np.eye(3)[:1])


def test_a_warm_start_after_a_reset_counts_in_full(tmp_path):
    (log := tmp_path / "log.csv").write_text("price,offers,sales\n10,500,100\n20,500,90\n")
    seen = []
    pricer = Pricer(PRICES, policy=Spy(seen))
    pricer._state.offered = pricer._state.learned = 500_000
    pricer.reset()
    pricer.warm_start(log)
    pricer.quote()
    assert seen[-1].offers.sum() == pytest.approx(1000)


def test_warm_starts_teach_a_category(tmp_path):
    (log := tmp_path / "log.csv").write_text(
        "price,offers,sales\n10,300,200\n20,300,199\n30,300,198\n"
    )
    seen = []
    shop = shop_of("a", "b", "new", category="tea", policy=Spy(seen))
    shop.warm_start("a", log)
    shop.warm_start("b", log)
    shop.quote("new")
    assert seen[-1].category_prior.members == 2


@pytest.mark.parametrize("counts_views", [True, False])
def test_it_learns_shelf_prices_from_daily_reports(counts_views):
    shop, rng = shop_of("tea", "pot", min_interval="1d"), np.random.default_rng(1)
    demand = {"tea": {10: 0.3, 20: 0.28, 30: 0.02}, "pot": {10: 0.3, 20: 0.29, 30: 0.28}}
    revenue, shown = 0, []
    for day in range(30):
        shown.append(prices := shop.prices(ts=START + day * DAY))
        assert shop.prices(ts=START + day * DAY + HOUR) == prices
        sales = [rng.binomial(500, demand[name][price]) for name, price in prices.items()]
        revenue += np.dot(sales, [*prices.values()])
        views = [500, 500] if counts_views else None
        shop.observe(
            [*prices], [*prices.values()], sales=sales, views=views, ts=START + (day + 1) * DAY - 1
        )
    summary = json.loads(json.dumps(shop.summary()))
    assert [product["best_price"] for product in summary["products"]] == [20, 30]
    assert shown[20:].count({"tea": 20, "pot": 30}) >= 8
    assert (summary["shop"]["revenue"], summary["shop"]["offers"]) == (
        revenue,
        30_000 * counts_views,
    )


def test_a_saved_shop_goes_on_as_it_would_have(tmp_path):
    names = [f"p{number}" for number in range(6)]
    shops, rng = [shop_of(*names, category="all", cost=3) for _ in "ab"], np.random.default_rng(0)
    for turn in range(12):
        products, values = rng.choice(names, 1500), rng.uniform(0, 45, 1500)
        buyers = rng.integers(9000, size=1500) if turn % 2 else None
        quotes = [
            shop.quote_many(products, buyers, ts=START + turn * 20 * MINUTE) for shop in shops
        ]
        assert np.array_equal(*quotes)
        shops[1].save(tmp_path / "state")
        shops[1] = Shop.load(tmp_path / "state")
        for shop in shops:
            bought = values >= quotes[0].prices
            shop.record_many(quotes[0].ids[bought], bought[bought])
    assert shops[0].summary() == shops[1].summary()
    assert shops[0].summary()["categories"]["all"] == shops[0].summary()["shop"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.quote("tae"), "Did you mean 'tea'"),
        (lambda s: s.quote("tea", buyer=[1]), "not hashable"),
        (lambda s: s.quote_many("tea"), "products: give a sequence"),
        (lambda s: s.quote_many(["tea", "cup"]), "no product 'cup'"),
        (lambda s: s.quote_many(["tea"], [1, 2]), "buyers: give one for each"),
        (lambda s: s.record("pot", 1, True), "among those of 'pot'"),
        (lambda s: s.record_many([1, 2**33 + 2], [1, 1]), "No quote has the id 8589934594"),
        (lambda s: s.observe(["tea", "pot"], [10, 10], sales=[1, -1]), r"sales\[1\]: -1"),
        (lambda s: s.observe(["tea"], [float("nan")], sales=[1]), r"prices\[0\]"),
        (lambda s: s.observe(["tea"], [10], sales=[1], views=[1.5]), r"views\[0\]"),
        (lambda s: s.pin("tea", 11), "tea: 11 is not one of its prices"),
        (lambda s: s.apply({"currency": "EUR", "products": {"tea": {"prices": [1]}}}), "USD"),
        (lambda s: Shop.load(__file__), "line 1 is not part of a pricer export"),
    ],
)
def test_a_wrong_call_says_why_and_changes_nothing(call, message):
    shop = shop_of("tea", "pot")
    shop.quote_many(["tea", "pot"])
    before = shop.summary()
    with pytest.raises(InputError, match=message):
        call(shop)
    assert shop.summary() == before


def test_a_quote_that_ended_in_silence_takes_under_40_bytes():
    names, rng = [f"p{number}" for number in range(20)], np.random.default_rng(0)
    products = {name: {"prices": [10, 20, 30 + n], "cost": n / 10} for n, name in enumerate(names)}
    engine = Engine(parse_catalog({"defaults": {"policy": "etc"}, "products": products}))
    held = []
    tracemalloc.start()
    for turn in range(40):
        now, ids = START + turn * 31 * MINUTE, (f"{turn} {n}" for n in range(4200))
        arrivals = [
            (Arrival(id, name, buyer=id), Record(timestamp=now))
            for id, name in zip(ids, rng.choice(names, 4200).tolist(), strict=True)
        ]
        engine.step(Batch(now, arrivals, watermark=now, shop_watermark=now))
        engine.products.take_changes()
        if turn in (9, 39):
            gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert len(engine.quotes.archive) == 39 * 4200
    assert (held[39] - held[9]) / (30 * 4200) <= 40


def test_a_shop_saves_the_catalog_that_it_runs_in_whatever_types_it_came(tmp_path):
    own = {"prices": np.array([10, 20]), "cost": Decimal("2.5"), "window": timedelta(hours=1)}
    shop = Shop({"products": {42: own}})
    quote = shop.quote(42, ts=START)
    own["cost"] = -5
    with pytest.raises(InputError, match="cost"):
        shop.apply({"products": {42: own}})
    shop.save(tmp_path / "shop")
    shop = Shop.load(tmp_path / "shop")
    assert shop.summary(42, ts=START + 59 * MINUTE)["pending_offers"] == 1
    shop.record(42, quote.id, True)
    assert shop.summary(42)["margin"] == quote.price - 2.5


def test_frequent_reports_with_no_views_lose_no_time_and_no_sales():
    shop = shop_of()
    shop.prices(ts=START)
    for number in range(1, 201):
        shop.observe(["tea"], [20], sales=[number % 10 == 0], ts=START + 4000 * number)
    arm = shop._product("tea")._state.arms[2000]
    assert (arm.offers, shop.summary("tea")["revenue"]) == (80, 400)


def test_time_out_of_the_catalog_is_no_time_on_the_shelf():
    def catalog(*names):
        return {"defaults": {"prices": [20]}, "products": {name: {} for name in names}}

    shop = Shop(catalog("tea", "pot"))
    shop.prices(ts=START)
    shop.apply(catalog("pot"))
    shop.observe([], [], sales=[], ts=START + 90 * DAY)
    shop.apply(catalog("tea", "pot"))
    shop.prices()
    shop.observe(["tea"], [20], sales=[1], ts=START + 91 * DAY)
    assert shop._product("tea")._state.arms[2000].offers == 8640


def test_a_batch_that_waits_behind_a_longer_window_is_saved(tmp_path):
    def catalog(window):
        return {"products": {"tea": {"prices": [20], "window": window}}}

    shop = Shop(catalog("14d"))
    for _ in range(20):  # until one plan lasts for a whole batch
        quotes = shop.quote_many(["tea"] * 1000, ts=START)
        shop.record_many(quotes.ids, quotes.prices < 0)
    shop.quote("tea")
    shop.apply(catalog("30m"))
    for day in (0, 8):
        shop.quote_many(["tea"] * 100, ts=START + day * DAY)
    shop.save(tmp_path / "shop")
    assert Shop.load(tmp_path / "shop").summary("tea", ts=START + 90 * DAY)["offers"] == 20_201


@pytest.mark.parametrize("home", [0, 1])
def test_a_sale_counts_once_after_products_that_share_a_tag_part_and_meet_again(home):
    first_with = {}
    names = (f"sku {number}" for number in range(10_000))
    name = next(name for name in names if first_with.setdefault(product_tag(name), name) != name)
    pair = [name, first_with[product_tag(name)]]
    catalog = parse_catalog({"defaults": {"prices": PRICES}, "products": {key: {} for key in pair}})
    sent, engine = Record(timestamp=START), Engine(catalog)
    arrivals = [(Arrival("x", each), sent) for each in pair]
    engine.step(Batch(START, arrivals, [(Outcome("x", each, "declined"), sent) for each in pair]))

    def buy(snapshot):
        engine = Engine(catalog, snapshot)
        engine.step(Batch(START, outcomes=[(Outcome("x", pair[home], "bought"), sent)]))
        return engine.products.snapshot()

    apart = regroup([engine.products.snapshot()], 2, pair.index, catalog.currency)
    apart[home] = buy(apart[home])
    [together] = regroup(apart, 1, lambda _: 0, catalog.currency)
    assert buy(together).states[pair[home]].totals().sales == 1


def test_a_report_may_name_a_product_that_has_just_left_the_catalog():
    both = {"defaults": {"prices": [5]}, "products": {"tea": {}, "pot": {}}}
    shop = Shop(both)
    shop.apply(both | {"products": {"tea": {}}})
    shop.observe(["tea", "pot"], [5, 5], sales=[1, 2], views=[9, 9])
    shop.apply(both)
    assert [each["total_revenue"] for each in shop.summary()["products"]] == [5, 10]
