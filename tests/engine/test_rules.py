"""The engine's eight rules, on state in memory and in Redis alike."""

from collections import Counter

import pytest
from msgspec import msgpack
from msgspec.structs import astuple

from benchmarks.estimate import Uniform
from pricer.catalog import parse_catalog
from pricer.events import Arrival, Outcome
from tests.engine.driver import DAY, HOUR, MINUTE, SECOND


class TestOutcomesJoinQuotes:
    def test_silence_for_the_window_is_a_refusal(self, shop):
        shop.arrive("a")
        shop.wait(30 * MINUTE - 1)
        assert shop.counts == (0, 0, 0)
        shop.wait(1)
        assert shop.counts == (1, 0, 0)

    def test_a_late_purchase_corrects_the_counts_once(self, shop):
        price = shop.arrive("a").price
        shop.wait(23 * HOUR)
        shop.answer("a", "bought")
        shop.wait(20 * MINUTE)
        shop.answer("a", "bought")
        assert shop.counts == (1, 1, price)
        assert shop.inputs.duplicate == 1

    def test_later_still_it_is_a_dead_letter(self, shop):
        shop.arrive("a")
        shop.wait(7 * DAY + 30 * MINUTE)
        shop.answer("a", "bought")
        shop.wait(30 * MINUTE)
        assert shop.counts == (1, 0, 0)
        assert [(d.reason, d.source.value) for d in shop.dead_letters] == [("unknown_id", b"value")]

    @pytest.mark.parametrize("results", [("bought", "declined"), ("declined", "bought")])
    def test_bought_beats_declined(self, shop, results):
        price = shop.arrive("a").price
        for result in results:
            shop.answer("a", result)
        assert shop.counts == (1, 1, price)

    @pytest.mark.parametrize("results", [("bought", "refunded"), ("refunded", "bought")])
    def test_a_refund_takes_the_reward_and_leaves_the_offer(self, shop, results):
        shop.arrive("a")
        for result in results:
            shop.answer("a", result, **({"quantity": 3} if result == "bought" else {}))
        assert shop.counts == (1, 1, 0)

    def test_partial_refunds_by_quantity_and_by_amount(self, shop):
        shop.open(prices=[20], cost=5).arrive("a")
        shop.answer("a", "bought", quantity=4)
        shop.answer("a", "refunded", quantity=1, outcome_id="r1")
        shop.answer("a", "refunded", paid=2.5, outcome_id="r2")
        shop.answer("a", "refunded", paid=2.5, outcome_id="r2")
        assert shop.counts == (1, 1, 57.5)
        assert shop.summary().margin == 57.5 - 3 * 5

    def test_outcome_ids_tell_a_second_purchase_from_a_duplicate(self, shop):
        price = shop.arrive("a").price
        for order in ("1", "2", "2"):
            shop.answer("a", "bought", outcome_id=order)
        assert shop.counts == (1, 1, 2 * price)
        shop.answer("a", "refunded")
        assert shop.counts == (1, 1, price)

    def test_a_repeated_arrival_gets_the_same_quote(self, shop):
        quote = shop.arrive("a")
        shop.wait(HOUR)
        assert shop.arrive("a", min_price=999) == quote
        assert shop.state.offered == 1


class TestLearningInQuoteOrder:
    def test_a_purchase_waits_for_earlier_quotes(self, shop):
        shop.arrive("slow")
        price = shop.arrive("quick").price
        shop.answer("quick", "bought")
        summary = shop.summary()
        assert (summary.offers, summary.revenue) == (0, 0)
        assert summary.pending_revenue == summary.total_revenue == price
        shop.answer("slow", "declined")
        assert shop.counts == (2, 1, price)
        assert shop.summary().pending_revenue == 0


class TestABacklogIsNotSilence:
    def test_the_clock_alone_expires_nothing(self, shop):
        price = shop.arrive("a").price
        shop.now += 3 * DAY
        shop.arrive("b")
        assert shop.counts == (0, 0, 0)
        shop.answer("a", "bought")
        assert shop.counts == (1, 1, price)

    def test_ids_are_kept_until_every_partition_has_been_read(self, shop):
        price = shop.arrive("a").price
        behind = shop.now
        shop.now += 9 * DAY
        shop.step(watermark=shop.now, shop_watermark=behind)
        assert shop.counts == (1, 0, 0)
        shop.answer("a", "bought")
        assert shop.counts == (1, 1, price)


class TestOnlyPricesThatBuyersSaw:
    @pytest.mark.parametrize("results", [("void", "bought"), ("bought", "void")])
    def test_a_void_quote_is_left_out(self, shop, results):
        price = shop.arrive("a").price
        for result in results:
            shop.answer("a", result)
        assert shop.counts == (0, 0, 0)
        assert shop.summary().excluded_revenue == shop.summary().total_revenue == price

    def test_another_price_is_left_out(self, shop):
        shop.arrive("a")
        shop.arrive("b")
        shop.answer("a", "bought", price=17.5, quantity=2)
        shop.answer("b", "declined", price=17.5)
        assert shop.counts == (0, 0, 0)
        assert shop.summary().excluded_revenue == 35

    def test_a_stale_arrival_gets_the_list_price_and_is_left_out(self, shop):
        quote = shop.open(list_price=10).arrive("a", waited=31 * SECOND)
        assert (quote.price, quote.reason) == (10, "stale")
        assert shop.arrive("b", waited=30 * SECOND).reason == "policy"
        shop.answer("a", "bought")
        shop.wait(HOUR)
        assert shop.counts == (1, 0, 0)
        assert shop.summary().excluded_revenue == 10

    def test_a_coupon_lowers_the_reward_and_keeps_the_sale(self, shop):
        price = shop.arrive("a").price
        shop.answer("a", "bought", price=price, paid=7.25)
        assert shop.counts == (1, 1, 7.25)

    def test_an_outcome_waits_for_its_arrival(self, shop):
        shop.answer("a", "bought")
        shop.wait(MINUTE)
        assert shop.inputs.waiting == 1
        price = shop.arrive("a").price
        assert shop.counts == (1, 1, price)
        shop.wait(DAY)
        assert (shop.inputs.waiting, shop.dead_letters) == (0, [])


class TestOneBuyerOnePrice:
    def test_repeat_quotes_are_one_offer(self, shop):
        first = shop.open(policy="ucb-hoeffding").arrive("a", buyer="ann")
        for id in "bcd":
            shop.wait(5 * HOUR)
            again = shop.arrive(id, buyer="ann")
            assert (again.price, again.probability) == (first.price, first.probability)
            assert again.reason == "sticky"
        shop.answer("c", "bought")
        shop.wait(23 * HOUR)
        shop.answer("d", "bought")
        assert shop.counts == (1, 1, 2 * first.price)

    def test_it_lasts_from_the_first_quote(self, shop):
        shop.arrive("a", buyer="ann")
        shop.wait(DAY - 1)
        assert shop.arrive("b", buyer="ann").reason == "sticky"
        shop.wait(30 * MINUTE)
        assert shop.arrive("c", buyer="ann").reason == "policy"

    def test_a_price_just_shown_outlasts_it(self, shop):
        shop.arrive("a", buyer="ann")
        shop.wait(DAY - MINUTE)
        shop.arrive("b", buyer="ann")
        for id in "cd":
            shop.wait(29 * MINUTE)
            assert shop.arrive(id, buyer="ann").reason == "sticky"

    def test_a_price_never_shown_does_not_stick(self, shop):
        shop.arrive("a", buyer="ann", min_price=30)
        shop.answer("a", "void")
        assert shop.arrive("b", buyer="ann").reason == "policy"

    def test_a_limit_starts_a_new_offer(self, shop):
        shop.arrive("a", buyer="ann", min_price=30)
        assert shop.arrive("b", buyer="ann", max_price=10).price == 10
        shop.wait(HOUR)
        assert shop.arrive("c", buyer="ann").price == 10
        assert shop.counts == (2, 0, 0)

    def test_the_offer_counts_if_any_of_its_quotes_was_seen(self, shop):
        price = shop.arrive("a", buyer="ann").price
        assert shop.arrive("b", buyer="ann").price == price
        shop.answer("a", "void")
        assert shop.counts == (0, 0, 0)
        shop.answer("b", "bought")
        assert shop.counts == (1, 1, price)

    def test_buyers_are_stored_hashed(self, shop):
        shop.arrive("a", buyer="ann@example.com")
        assert b"ann@" not in msgpack.encode([shop.engine.quotes.in_use, shop.state])


class TestEvidenceIsKeptByPrice:
    def test_editing_prices_and_policy_keeps_it(self, stored):
        stored.open(prices=[20]).arrive("a")
        stored.answer("a", "bought")
        stored.arrive("b")
        stored.open(prices=[5, 15], policy="ucb-hoeffding").answer("b", "bought")
        assert stored.arrive("c").price in (5, 15)
        assert stored.counts == (2, 2, 40)
        assert stored.summary().best_price != 20
        rows = stored.open(prices=[25, 20, 15]).summary().prices
        assert [(row.offers, row.listed) for row in rows if row.price == 20] == [(2, True)]

    def test_a_product_that_left_the_catalog_still_counts_its_sales(self, stored):
        price = stored.arrive("a").price
        stored.restart(parse_catalog({"products": {"other": {"prices": [1]}}}))
        stored.answer("a", "bought")
        assert stored.counts == (1, 1, price)


class TestListedPricesWithinLimits:
    def test_the_probability_is_the_true_one_after_limits(self, shop):
        shop.open(prices=[10, 20, 30, 40, 50], policy=Uniform())
        arrivals = [Arrival(str(n), "tea", min_price=15, max_price=40) for n in range(3000)]
        seen = Counter((quote.price, round(quote.probability, 9)) for quote in shop.step(arrivals))
        assert seen.keys() == {(20, 0.4), (30, 0.2), (40, 0.4)}
        for (_, probability), count in seen.items():
            assert count / 3000 == pytest.approx(probability, abs=0.03)

    def test_it_says_when_there_is_no_price(self, shop):
        quote = shop.arrive("a", min_price=21, max_price=29)
        assert (quote.price, quote.probability, quote.reason) == (None, None, "no_price")
        shop.answer("a", "bought")
        shop.answer("a", "bought", paid=25)
        assert [letter.reason for letter in shop.dead_letters] == ["no_amount"]
        assert shop.summary().excluded_revenue == 25

    def test_a_stale_quote_keeps_to_the_limits(self, shop):
        assert shop.open(list_price=30).arrive("a", waited=HOUR, max_price=25).price == 20

    def test_the_next_price_is_the_next_quote(self, shop):
        shop.step()
        for id in "abcdefgh":
            announced = shop.prices[-1]
            assert shop.arrive(id).price == announced.price
            assert sum(chance.probability for chance in announced.plan) == pytest.approx(1)
        published = len(shop.prices)
        shop.step()
        assert len(shop.prices) == published


class TestEveryInputIsAccountedFor:
    def test_the_counts_add_up(self, shop):
        arrivals = [Arrival("a", "tea"), Arrival("a", "tea"), Arrival("b", "nothing")]
        outcomes = [
            Outcome("a", "tea", "bought", paid=3000),
            Outcome("a", "tea", "declined"),
            Outcome("early", "tea", "bought"),
        ]
        shop.step(arrivals, outcomes, rerouted=4)
        assert astuple(shop.inputs) == (2, 1, 4, 2, 1)
        reasons = [letter.reason for letter in shop.dead_letters]
        assert reasons == ["unknown_product", "implausible_amount"]
