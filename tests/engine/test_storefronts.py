"""Views and orders that asked for no quote, fallbacks, promotions, history and stock."""

import numpy as np
import pytest

from pricer import Shop
from pricer.catalog import parse_catalog
from pricer.engine import daily, history, turnover
from pricer.engine.evidence import stock_left
from pricer.engine.step import Batch
from pricer.events import CancelPromotion, Order, Pin, Promote, Record, Restock, SetStock
from tests.engine.driver import DAY, HOUR, MINUTE, announcing, catalog

SHELF = {"list_price": 20, "cost": 8, "min_interval": "1d"}


def order(shop, id, result="bought", **details):
    shop.step(outcomes=[Order("tea", result, id, **details).as_outcome("")])


def days(shop):
    """Views and units, by days ago and price."""
    rows = np.frombuffer(daily.packed(shop.state), daily.ROW)
    ago = shop.now // DAY - rows["start"] // DAY
    return dict(
        zip(
            zip(ago.tolist(), (rows["price"] / 100).tolist(), strict=True),
            rows[["views", "units"]].tolist(),
            strict=True,
        )
    )


def turned_over(shop):
    rows = np.frombuffer(turnover.packed(shop.state), turnover.ROW)
    return rows["revenue"].sum() / 100, rows["cost"].sum() / 100, rows["units"].sum()


def test_an_order_is_a_sale_at_the_price_shown_and_no_view(shop):
    shop.open(**SHELF).step()
    for id in "aab":
        shop.arrive(id, shown_price=20, waited=HOUR)
    for id in "xxy":
        order(shop, id, price=20, quantity=2, paid=39)
    order(shop, "z", price=13)  # a coupon's
    order(shop, "x", "refunded", quantity=1, outcome_id="r")
    shop.wait(HOUR)
    assert (shop.counts, shop.state.excluded_revenue) == ((2, 2, 58.5), 1300)
    assert (sum(units for _, units in days(shop).values()), turned_over(shop)) == (3, (71.5, 32, 4))
    assert (shop.inputs.applied, shop.inputs.duplicate) == (6, 2)


def test_an_order_joins_its_buyers_quote_for_as_long_as_that_is_remembered(shop):
    price = shop.arrive("a", buyer="ann").price
    shop.wait(3 * DAY)
    shop.engine.products.tidy(pack=True)
    order(shop, "x", buyer="ann")
    assert shop.counts == (1, 1, price)


def test_late_views_and_orders_count_on_the_day_that_their_price_was_shown(shop):
    shop.now -= shop.now % DAY - HOUR
    shop.open(**SHELF).step()
    shop.arrive("a", shown_price=20)
    shop.obey(Pin("tea", 30))
    shop.wait(2 * DAY)
    shop.arrive("b", shown_price=10)
    shop.arrive("c", shown_price=10, ts=shop.now - DAY)
    shop.arrive("d", shown_price=10, ts=shop.now - 30 * DAY)
    order(shop, "x", price=20)  # from an old cart
    order(shop, "y", price=10, ts=shop.now - DAY)
    order(shop, "z", price=30)
    assert days(shop) == {(2, 20): (1, 1), (1, 10): (1, 1), (0, 10): (1, 0)}
    assert turned_over(shop)[0] == 60


def test_a_refund_waits_for_its_order_and_cents_are_not_taken_for_dollars(shop):
    order(shop, "x", "refunded", paid=5)
    shop.wait(5 * HOUR)
    order(shop, "x", price=20)
    order(shop, "y", price=2000)
    assert turned_over(shop)[0] == 15
    assert [letter.reason for letter in shop.dead_letters] == ["implausible_amount"]


def test_with_no_views_a_price_is_exposed_for_its_time_on_the_shelf(shop):
    shop.now -= shop.now % DAY
    shop.open(**SHELF, views=False, policy="fixed").step()
    shop.wait(DAY + 6 * HOUR)
    order(shop, "x", price=20)
    shop.obey(Pin("tea", 30))
    shop.wait(DAY)
    assert days(shop) == {(2, 20): (8640, 0), (1, 20): (2160, 1)}
    assert shop.counts == (0, 1, 20)


def test_orders_with_no_views_do_not_look_like_buyers_who_pay_anything(shop):
    shop.open(**SHELF).step()
    for day in range(6):
        for number in range(30):
            order(shop, f"{day} {number}", price=20)
        shop.wait(DAY)
    assert ({news.price for news in shop.prices}, shop.counts) == ({20}, (0, 180, 3600))


def test_a_buyer_keeps_the_price_that_a_fallback_showed(shop):
    shop.open(policy="fixed", options={"price": 30})
    shop.arrive("a", buyer="ann", waited=MINUTE)
    shop.answer("a", "void", price=10, shown_to="ann")
    kept = shop.arrive("b", buyer="ann")
    assert (kept.price, kept.reason, shop.arrive("c", buyer="bob").price) == (10, "sticky", 30)
    shop.answer("b", "bought")
    shop.wait(DAY)
    assert (shop.counts, shop.state.excluded_revenue) == ((1, 0, 0), 1000)
    assert shop.arrive("d", buyer="ann").price == 30


def test_a_promotion_starts_and_ends_by_itself_and_its_sales_teach_nothing(shop):
    shop.open(**SHELF).step()
    shop.obey(Promote("tea", "sale", 14.5, shop.now + HOUR, shop.now + 3 * HOUR))
    assert shop.arrive("before", buyer="ann").price == 20
    shop.wait(HOUR)
    assert (shop.prices[-1].price, shop.prices[-1].lowest_30d) == (14.5, 20)
    quote = shop.arrive("during", buyer="ann", max_price=15)
    assert (quote.price, quote.reason) == (14.5, "promotion")
    shop.answer("during", "bought")
    order(shop, "x", price=14.5)
    shop.wait(2 * HOUR)
    order(shop, "y", price=14.5)
    assert (shop.prices[-1].price, shop.prices[-1].lowest_30d) == (20, 14.5)
    assert (shop.counts, turned_over(shop)) == ((1, 0, 0), (43.5, 24, 3))
    assert sum(units for _, units in days(shop).values()) == 0
    shop.wait(32 * DAY)
    assert shop.prices[-1].lowest_30d == 20


@pytest.mark.parametrize(("below_cost", "price"), [(False, 9), (True, 5)])
def test_a_promotion_keeps_to_the_cost_floor_and_can_be_cancelled(shop, below_cost, price):
    shop.open(**SHELF, min_margin=1)
    shop.obey(Promote("tea", "sale", 5, 0, shop.now + DAY, below_cost))
    assert shop.arrive("a").price == price
    shop.obey(CancelPromotion("tea", "sale", shop.now))
    assert shop.arrive("b").price == 20


def test_the_lowest_price_takes_in_tests_that_few_buyers_saw(shop):
    shop.open(policy="epsilon-greedy")
    quoted = {shop.arrive(str(number)).price for number in range(12)}
    product = shop.engine.catalog.products["tea"]
    past = history.told(product, shop.state, 0, shop.now)
    assert ({each.price for each in past.prices}, past.lowest_30d) == (quoted, 10)


def test_stock_is_set_never_goes_below_zero_and_starts_again_when_counted(shop):
    def left():
        return stock_left(shop.engine.catalog.products["tea"], shop.state)

    shop.open(stock=10)
    order(shop, "x", price=20, quantity=3)
    shop.obey(Restock("tea", -50))
    shop.obey(Restock("tea", 2))
    assert left() == 2
    shop.obey(SetStock("tea", 6))
    order(shop, "y", price=20)
    assert left() == 5
    shop.engine.use(catalog(stock=10, stock_counted="today"))
    order(shop, "z", price=20)
    assert left() == 9


def test_each_variant_in_an_order_is_a_sale():
    shop = Shop({"products": {"tee": {"prices": [20], "variants": ["S", "M"]}}})
    assert [shop.record_order(name, 1, price=20) for name in "SMS"] == [True, True, False]
    assert shop.record_order("M", 1, result="refunded")
    assert shop.summary("tee")["total_revenue"] == 20


def test_a_product_that_is_thought_sold_out_learns_from_neither_views_nor_orders(shop):
    shop.open(**SHELF, stock=1).step()
    for id in "abc":
        shop.arrive(id, shown_price=20)
        order(shop, id, price=20)
        shop.wait(DAY)
    assert (shop.counts, turned_over(shop)[0]) == ((1, 1, 20), 60)


@pytest.mark.parametrize("shows", ["a day late", "list prices for ten days"])
def test_with_no_views_it_learns_from_what_a_late_storefront_really_showed(shows):
    """Buyers here would pay 15% more than the list price."""
    usual = {"prices": [85, 90, 95, 100, 105, 110, 115], "list_price": 100, "cost": 50}
    usual |= {"min_interval": "1d", "views": False}
    names, luck, feeds = [f"p{n}" for n in range(30)], np.random.default_rng(0), []
    products = {name: {"category": name[-1]} for name in names}
    engine = announcing(parse_catalog({"defaults": usual, "products": products}))
    for day in range(20_000, 20_040):
        for _ in range(2):  # it counts yesterday's time, and then prices by it
            engine.progress.refit.at = 0
            engine.refit_if_due()
            engine.step(Batch(day * DAY))
            engine.unannounced = [*names]
            while engine.unannounced:
                engine.announce_next()
        feeds.append({name: engine.products.joins[name].state.shelf_price / 100 for name in names})
        shown = feeds[-2:][0] if shows == "a day late" else feeds[-1 if len(feeds) > 10 else 0]
        orders = [
            (Order(name, "bought", f"{day} {n}", price=price).as_outcome(""), Record())
            for name, price in shown.items()
            for n in range(luck.poisson(5 * np.exp((100 - price) / 100)))
        ]
        engine.step(Batch(day * DAY + 12 * HOUR, outcomes=orders))
    assert np.mean([[*feed.values()] for feed in feeds[-5:]]) > 110
