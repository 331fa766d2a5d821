import json
from datetime import UTC, datetime

import numpy as np
import pytest

from pricer import InputError, Pricer

PRICES = [39, 49, 59, 69, 79]
NOON = datetime(2026, 5, 1, 12, tzinfo=UTC)


def counts(pricer, **options):
    summary = pricer.summary(**options)
    return summary["offers"], summary["sales"], summary["revenue"]


def test_it_finds_the_best_price_one_buyer_at_a_time():
    pricer, earned = Pricer(prices=PRICES, seed=1), 0
    for valuation in np.random.default_rng(1).normal(70, 8, 6000):
        quote = pricer.quote()
        pricer.record(quote.id, bought=valuation >= quote.price)
        earned += quote.price * (valuation >= quote.price)
    summary = json.loads(json.dumps(pricer.summary()))
    assert (summary["best_price"], summary["offers"], summary["revenue"]) == (59, 6000, earned)
    best = summary["best_fixed_revenue"]
    assert best["low"] < 6000 * 59 * 0.9154 < best["high"]
    assert earned > 0.97 * best["estimate"]


def test_batches_keep_the_same_books_as_single_outcomes():
    rng, turns = np.random.default_rng(2), []
    batched, single = Pricer(PRICES, seed=3), Pricer(PRICES, seed=3)
    for size in (1, 10, 0, 500, 3000, 3000):
        quotes = batched.quote_many(size, ts=NOON)
        assert single.quote_many(size, ts=NOON).prices.tolist() == quotes.prices.tolist()
        turns.append((quotes.ids, rng.normal(60, 15, size) >= quotes.prices))
        if len(turns) > 1:  # a turn late
            batched.record_many(*turns[-2])
            for id, sold in zip(*turns[-2], strict=True):
                single.record(id, sold)
    for pricer in (batched, single):
        for id in range(1, 7000, 11):
            pricer.record(min(id, 6511), result=("bought", "void", "refunded")[id % 3])
    assert batched.summary() == single.summary()
    assert batched._rules.join.state.periods == single._rules.join.state.periods != []


def test_batch_probabilities_are_the_true_ones():
    quotes = Pricer(PRICES, policy="benchmarks.estimate:Uniform", seed=1).quote_many(50_000)
    assert quotes.probabilities == pytest.approx(0.2)
    assert np.unique(quotes.prices, return_counts=True)[1] == pytest.approx(10_000, abs=300)


def test_late_repeated_and_shuffled_batches_count_once():
    pricer = Pricer([10], seed=1)
    ids = np.concatenate([pricer.quote_many(3000, ts=NOON).ids for _ in range(3)])
    assert counts(pricer, ts="2026-05-01T13:00:00Z") == (9000, 0, 0)
    late = np.random.default_rng(0).choice(ids, 2000)
    pricer.record_many(late, np.ones(2000, bool))
    pricer.record_many(ids, np.zeros(9000, bool))
    assert pricer.record(late[0], result="refunded")
    sold = len(set(late))
    assert counts(pricer) == (9000, sold, 10 * sold - 10)


def test_time_settles_silence_and_then_forgets():
    pricer = Pricer([10], window="1m", remember="1h")
    first, second = pricer.quote(ts=NOON), pricer.quote()
    assert counts(pricer, ts="2026-05-01T12:02:00Z") == (2, 0, 0)
    assert pricer.record(first.id, True, quantity=2, paid=15)
    assert not pricer.record(first.id, True)
    assert counts(pricer) == (2, 1, 15)
    with pytest.raises(InputError, match="past `remember`"):
        pricer.record(second.id, True, ts="2026-05-01T14:00:00Z")


def test_buyers_and_limits():
    pricer = Pricer(PRICES, seed=1)
    assert pricer.quote(buyer="ann", min_price=79).price == 79
    pricer.record_many(pricer.quote_many(9000).ids, np.zeros(9000, bool))
    assert (pricer.quote(buyer="ann").price, pricer.quote(max_price=1).reason) == (79, "no_price")


def test_with_a_cost_it_seeks_margin():
    pricer, rng = Pricer(PRICES, cost=38, seed=1), np.random.default_rng(1)
    for _ in range(100):
        quotes = pricer.quote_many(200)
        pricer.record_many(quotes.ids, rng.uniform(0, 100, 200) >= quotes.prices)
    summary = pricer.summary()
    assert summary["best_price"] == 69
    assert summary["margin"] == summary["revenue"] - 38 * summary["sales"]
    assert summary["best_fixed_margin"]["estimate"] == pytest.approx(20_000 * 31 * 0.31, rel=0.04)
    assert summary["best_fixed_revenue"]["estimate"] == pytest.approx(20_000 * 69 * 0.31, rel=0.06)


def test_no_evidence_names_no_best_price():
    summary = Pricer(PRICES).summary()
    assert summary["best_price"] is None
    assert summary["best_fixed_revenue"] == {"estimate": 0, "low": 0, "high": 0}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: Pricer(PRICES, windw="1m"), "Did you mean 'window'"),
        (lambda p: p.record(99, True), "id 99"),
        (lambda p: p.record("1", True), "id '1'"),
        (lambda p: p.record(1), "neither True nor False"),
        (lambda p: p.record(1, "no"), "neither True nor False"),
        (lambda p: p.record(1, True, quantity=-1), "quantity"),
        (lambda p: p.record(1, True, payed=5), "payed"),
        (lambda p: p.record_many([1, 99], [True, True]), "id 99"),
        (lambda p: p.record_many([1], [True, True]), "one `bought` for each id"),
        (lambda p: p.record_many([1], [0.5]), "True or False"),
        (lambda p: p.quote(ts="noon"), "not a time"),
        (lambda p: p.quote(min_price=float("nan")), "min_price"),
        (lambda p: p.quote_many(-1), "count"),
    ],
)
def test_a_wrong_call_says_why_and_changes_nothing(call, message):
    pricer = Pricer(PRICES)
    pricer.quote()
    before = pricer.summary()
    with pytest.raises(InputError, match=message):
        call(pricer)
    assert pricer.summary() == before


def test_a_look_or_a_wrong_id_does_not_move_the_clock():
    pricer = Pricer([10])
    pricer.summary()
    quote = pricer.quote(ts="2024-01-01")
    for wrong in (quote, 2):
        with pytest.raises(InputError, match="No quote has the id"):
            pricer.record(wrong, True, ts="2042-01-01")
    assert pricer.record(quote.id, True, ts="2023-01-01")
    assert counts(pricer) == (1, 1, 10)
