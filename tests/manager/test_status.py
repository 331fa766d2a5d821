"""What `pricer status` leads with, and what it says needs a look."""

import json

import numpy as np
import pytest

from pricer import Shop
from pricer.catalog import parse_catalog
from pricer.engine.standing import Standing
from pricer.evaluate.overview.concerns import concerns
from pricer.evaluate.overview.results import Results
from pricer.evaluate.overview.timeline import timeline
from pricer.evaluate.shop.buyers import Trade
from pricer.evaluate.shop.play import Play, made_up_catalog
from pricer.monitoring.scoreboard import COLUMNS, Scoreboard
from pricer.times import DAY, rfc3339
from tests.live import pricer
from tests.manager.conftest import ODD

START = 20_000 * DAY


def status(state, *options):
    return json.loads(pricer("status", "--state", state, "--json", *options).stdout)


def results(shop):
    return Results(Standing(shop.catalog, shop._engine.progress.clock, shop._states()))


def test_it_leads_with_the_shop_in_one_screen_and_names_stay_text(traded):
    text = pricer("status", "--state", traded).stdout
    assert text.startswith("The shop, 120 products, since 2024-10-04\nRevenue")
    assert "of extra margin" in text
    assert len(text.splitlines()) < 45
    for command in (
        ["status", "--top", 0],
        ["status", ODD],
        ["history", ODD],
        ["promote", "--list"],
        ["pin", ODD, 0.01],
        ["restock", ODD, 1],
    ):
        done = pricer(*command, "--state", traded)
        assert "\x1b" not in done.stdout + done.stderr
        assert done.returncode == 2 * (command[0] in ("pin", "restock")), done.stderr


def test_periods_and_categories_add_up(traded):
    day = rfc3339(START + 19 * DAY)[:10]
    whole, early = status(traded), status(traded, "--until", day)
    late = status(traded, "--since", rfc3339(START + 20 * DAY)[:10], "--sort", "revenue")
    assert (
        whole["period"]["shop"]["revenue"]
        == whole["shop"]["total_revenue"]
        > whole["shop"]["revenue"]
    )
    for name in ("revenue", "margin", "units"):
        total = whole["period"]["shop"][name]
        assert sum(each["period"]["shop"][name] for each in (early, late)) == pytest.approx(total)
        assert sum(each[name] for each in whole["period"]["categories"]) == pytest.approx(total)
    extra = [
        each["period"]["shop"]["gain"]["extra_margin"]["estimate"] for each in (whole, early, late)
    ]
    assert extra[1] + extra[2] == pytest.approx(extra[0], rel=0.05)
    revenues = [each["revenue"] for each in late["period"]["products"]]
    assert revenues == sorted(revenues, reverse=True)
    assert [each["product"] for each in status(traded, "--category", ODD)["products"]] == [ODD]


def test_the_timeline_sets_the_books_beside_a_best_that_is_near_the_truth():
    shop = Shop(made_up_catalog(150, 2), seed=2)
    earned = Play(shop.catalog, shop, Trade(views=60_000, shop_mistake=0.4), 2).run(40)
    days = timeline(results(shop))
    assert days.earned[0].sum() == round(100 * shop.summary()["shop"]["total_revenue"])
    gap, truth = days.at_best[1].sum() / days.earned[1].sum() - 1, earned.at_best / earned.ours - 1
    assert 0 < gap < truth + 0.02


def test_a_lone_learners_shortfall_falls_on_the_days_when_it_was_learning():
    shop, luck = (
        Shop({"products": {"tea": {"prices": [*range(10, 50, 2)]}}}),
        np.random.default_rng(0),
    )
    for hour in range(0, 240, 6):
        quotes = shop.quote_many(["tea"] * 1000, ts=START + hour * DAY // 24)
        shop.record_many(quotes.ids, luck.lognormal(3, 0.5, 1000) >= quotes.prices)
    days, tea = timeline(results(shop)), shop.summary("tea")
    gaps = (days.at_best - days.earned)[0] / 100
    assert gaps.sum() == pytest.approx(tea["best_fixed_revenue"]["estimate"] - tea["revenue"])
    assert gaps[0] > 2 * gaps[-1] > 0


@pytest.mark.parametrize("kind", [None, "no_orders", "storefront", "margin", "edge"])
def test_what_needs_a_look(kind):
    defaults = {"prices": [16, 18, 20, 22, 24], "list_price": 20, "cost": 10, "min_interval": "1d"}
    document = {"defaults": defaults, "products": {name: {} for name in "abcdef"}}
    shop, luck = Shop(document), np.random.default_rng(0)
    for day in range(20):
        prices = shop.prices(ts=START + day * DAY)
        shown = np.array([*prices.values()])
        sales = luck.poisson(40 * (shown / 20) ** (0 if kind == "edge" else -2))
        if day > 17:
            sales *= kind != "no_orders"
            shown[0] += kind == "storefront"
        shop.observe([*prices], shown, sales=sales, views=[900] * 6, ts=START + (day + 1) * DAY - 1)
    if kind == "margin":
        shop.apply(document | {"products": document["products"] | {"a": {"cost": 15}}})
    found = {each.kind: each.products for each in concerns(results(shop))}
    assert kind in found if kind else not found
    assert kind not in ("storefront", "margin") or found[kind] == ["a"]


def test_the_products_that_earn_most_get_the_series_and_totals_do_not_move():
    products = {f"p{number}": {} for number in range(300)}
    shop = Shop(catalog := parse_catalog({"defaults": {"prices": [10]}, "products": products}))
    shop.observe([*products], [10] * 300, sales=range(300), views=[300] * 300)
    (board := Scoreboard(catalog)).open(0, shop._engine.products.joins)
    board.name_first(board.top_earners(0))
    named = board.named_lines(sheet := board.sheets[0])
    assert named.keys() == {f"p{number}" for number in range(200, 300)}
    assert (sheet.others + sum(named.values()))[COLUMNS.index("revenue")] == 10 * sum(range(300))
