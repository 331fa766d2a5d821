"""Stock, segments, holdout and the operator's controls, on state in memory and in Redis."""

from collections import Counter
from datetime import datetime

import numpy as np
import pytest

from benchmarks.estimate import Uniform
from pricer.events import Arrival, Outcome, Pause, Pin, Reset, Restock, Resume
from tests.engine.driver import DAY, HOUR, MINUTE


def sell(shop, count, buys, tag, **fields):
    quotes = shop.step([Arrival(f"{tag} {n}", "tea", **fields) for n in range(count)])
    shop.step(outcomes=[Outcome(q.id, "tea", "bought" if buys(q) else "declined") for q in quotes])
    return quotes


def test_stock_sells_out_and_comes_back_with_refunds_and_restocks(shop):
    shop.open(stock=3, season="7d").arrive("a")
    shop.arrive("void")
    shop.answer("a", "bought", quantity=2)
    shop.answer("void", "void")
    shop.answer("void", "bought")
    quote = shop.arrive("b")
    assert (quote.price, quote.reason, shop.prices[-1].reason) == (None, "sold_out", "sold_out")
    shop.answer("a", "refunded", quantity=1)
    assert (shop.arrive("c").reason, shop.summary().stock) == ("policy", 1)
    shop.obey(Restock("tea", 10))
    shop.wait(8 * DAY)
    assert (shop.arrive("d").reason, shop.summary().stock) == ("policy", 11)


def test_segments_end_at_their_own_prices_and_undeclared_ones_add_nothing(shop):
    shop.open(segments=["thrifty", "lavish"])
    for turn in range(25):
        sell(shop, 30, lambda quote: quote.price <= 10, f"t{turn}", segment="thrifty")
        sell(shop, 30, lambda quote: True, f"l{turn}", segment="lavish")
        shop.arrive(f"x{turn}", segment=f"made up {turn}")
    summary = shop.summary()
    assert {own.segment: own.best_price for own in summary.segments} == {
        "thrifty": 10,
        "lavish": 30,
    }
    assert (summary.offers, summary.pending_offers) == (1500, 25)
    assert shop.prices[-1].segments == {"thrifty": 10, "lavish": 30}
    shop.arrive("here", buyer="ann", segment="thrifty")
    assert shop.arrive("there", buyer="ann", segment="lavish").price == 10
    shop.answer("there", "bought")
    assert shop.state.segments["thrifty"].totals().offers == 751


def test_held_out_buyers_stay_at_the_list_price_and_out_of_the_evidence(shop):
    shop.open(list_price=10, holdout="25%", policy="fixed", options={"price": 30})
    quotes = shop.step([Arrival(str(n), "tea", buyer=f"b{n % 1000}") for n in range(2000)])
    held = {int(quote.id) % 1000 for quote in quotes if quote.reason == "holdout"}
    assert len(held) == pytest.approx(250, abs=40)
    assert all((quote.price == 10) == (int(quote.id) % 1000 in held) for quote in quotes)
    shop.step(outcomes=[Outcome(str(n), "tea", "bought") for n in range(1, 1000, 2)])
    assert shop.summary().holdout.offers == 0  # the first buyer has not settled, so none has

    shop.wait(HOUR)
    summary, bought = shop.summary(), sum(n % 2 for n in held)
    assert (summary.holdout.offers, summary.offers) == (len(held), 1000 - len(held))
    assert (summary.excluded_revenue, summary.revenue) == (10 * bought, 30 * (500 - bought))
    assert 0 < summary.holdout.lift.low < 2 < summary.holdout.lift.high


def test_a_full_holdout_is_a_dry_run(shop):
    quotes = sell(shop.open(list_price=20, holdout=1), 50, lambda quote: True, "a")
    assert {(quote.price, quote.reason) for quote in quotes} == {(20, "holdout")}
    assert (shop.counts, shop.summary().total_revenue, shop.prices[-1].price) == (
        (0, 0, 0),
        1000,
        20,
    )


def test_a_pin_overrides_a_standing_price_and_ends_with_it(shop):
    shop.open(policy="fixed").arrive("a", buyer="ann")
    shop.obey(Pin("tea", 30))
    assert [(q.price, q.reason) for q in (shop.arrive(id, buyer="ann") for id in "bc")] == [
        (30, "pinned")
    ] * 2
    shop.obey(Pin("tea", 99))
    assert (shop.dead_letters[0].reason, shop.prices[-1].price) == ("invalid", 30)
    shop.obey(Pin("tea", None))
    assert shop.arrive("d", buyer="ann").price == 20
    shop.wait(HOUR)
    assert shop.counts == (3, 0, 0)


@pytest.mark.parametrize("scope", ["tea", None])
def test_a_pause_quotes_the_list_price_and_learns_nothing(shop, scope):
    shop.open(list_price=10).obey(Pause(scope))
    quotes = sell(shop, 5, lambda quote: True, "a")
    assert {(quote.price, quote.reason) for quote in quotes} == {(10, "paused")}
    assert (shop.counts, shop.summary().total_revenue) == ((0, 0, 0), 50)
    shop.obey(Resume(scope))
    assert shop.arrive("b").reason == "policy"


def test_a_reset_forgets_what_was_learned_and_keeps_the_books(shop):
    for turn in range(12):
        first = sell(shop, 40, lambda quote: quote.price <= 10, f"old {turn}")
    before = shop.counts
    shop.obey(Reset("tea"))
    assert (shop.counts, shop.summary().best_price) == (before, None)
    for turn in range(12):
        quotes = sell(shop, 40, lambda quote: True, f"new {turn}")
    assert Counter(quote.price for quote in quotes).most_common(1)[0][0] == 30
    shop.answer(first[0].id, "void")
    assert (shop.counts[0], shop.summary().best_price) == (959, 30)


def test_late_purchases_land_in_the_period_of_their_offer(shop):
    shop.open(policy=Uniform(holds=50))
    for turn in range(8):
        shop.step([Arrival(f"{turn} {n}", "tea") for n in range(50)])
        shop.wait(40 * MINUTE)
    shop.step(outcomes=[Outcome(f"1 {n}", "tea", "bought") for n in range(50)])
    counts = [
        np.sum(list(period.counts.values()), axis=0).tolist() for period in shop.state.periods
    ]
    assert counts == [[50, 0], [50, 50], *[[50, 0]] * 5]


def test_a_void_says_what_was_shown_instead(shop):
    shop.open(prices=[30]).arrive("a")
    shop.answer("a", "bought", quantity=2)
    shop.answer("a", "void", price=12.5)
    assert shop.summary().total_revenue == 25


def test_a_waiting_outcome_with_an_impossible_date_is_stored(shop):
    shop.answer("a", "bought", ts=datetime.fromisoformat("0001-01-01T00:00:00+01:00"))
    price = shop.arrive("a").price
    assert shop.counts == (1, 1, price)


def test_a_refund_cannot_reach_past_its_purchase(shop):
    shop.open(prices=[20]).arrive("a")
    shop.answer("a", "bought", outcome_id="1", paid=5)
    shop.answer("a", "refunded", outcome_id="in cents", paid=500)
    shop.answer("a", "bought", outcome_id="2", paid=10)
    shop.answer("a", "refunded", outcome_id="1", quantity=2)
    assert (shop.counts, shop.dead_letters[0].reason) == ((1, 1, 10), "implausible_amount")


def test_a_reset_does_not_freeze_a_shelf_price(shop):
    shop.open(max_step=10)
    for turn in range(40):
        sell(shop, 100, lambda quote: quote.price <= (30 if turn < 20 else 10), f"old {turn}")  # noqa: B023
    shop.obey(Reset("tea"))
    for turn in range(10):
        quotes = sell(shop, 50, lambda quote: True, f"new {turn}")
    assert quotes[-1].price == 30
