"""Random event sequences, held against a recount and against restarts."""

from contextlib import closing

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import astuple

from benchmarks.estimate import Uniform
from pricer.events import Arrival, Outcome
from tests.engine.driver import DAY, HOUR, MINUTE, InMemory, InRedis

IDS = st.sampled_from("abcdef")
ARRIVALS = st.builds(
    Arrival,
    id=IDS,
    product=st.just("tea"),
    buyer=st.sampled_from([None, "ann", "bob"]),
    max_price=st.sampled_from([None, None, None, 20.0, 5.0]),
)
OUTCOMES = st.builds(
    Outcome,
    id=IDS,
    product=st.just("tea"),
    result=st.sampled_from(["bought", "bought", "declined", "void", "refunded"]),
    quantity=st.sampled_from([None, 2]),
    price=st.sampled_from([None, None, None, 20.0]),
    outcome_id=st.sampled_from([None, "second"]),
)


def scripts(*pauses):
    return st.lists(st.one_of(ARRIVALS, OUTCOMES, st.sampled_from(pauses)), min_size=8, max_size=40)


def play(shop, script):
    quotes = []
    for event in script:
        if isinstance(event, Arrival):
            quotes += shop.step([event])
        elif isinstance(event, Outcome):
            shop.step(outcomes=[event])
        else:
            shop.wait(event)
    shop.wait(HOUR)
    return quotes


@settings(max_examples=60)
@given(scripts(MINUTE, 20 * MINUTE, 13 * HOUR))
def test_a_restart_after_every_step_changes_nothing(servers, script):
    steady = InMemory().open()
    with closing(InRedis(servers["PRICER_REDIS"])) as restarted:
        assert play(restarted.open(), script) == play(steady, script)
        assert restarted.state == steady.state
        assert restarted.inputs == steady.inputs
        assert restarted.dead_letters == steady.dead_letters
        assert restarted.prices == steady.prices
    assert sum(astuple(steady.inputs)) == steady.sent


@settings(max_examples=150)
@given(st.lists(ARRIVALS, min_size=1, max_size=8), st.lists(OUTCOMES, max_size=20), st.randoms())
def test_order_delay_and_repeats_do_not_change_the_books(arrivals, outcomes, random):
    # Of two reports that claim to be one purchase, the first wins, so keep one of each.
    outcomes = list({(o.id, o.result, o.outcome_id): o for o in outcomes}.values())
    outcomes = [o for o in outcomes if not (o.result == "refunded" and o.quantity is None)]
    books = []
    for script in (outcomes, random.sample([*outcomes * 2, HOUR], 2 * len(outcomes) + 1)):
        shop = InMemory().open(policy=Uniform(), cost=1)
        play(shop, [*arrivals, *script])
        books.append(shop.state.totals())
    assert books[0] == books[1]


def test_a_long_run_matches_a_recount_and_forgets_on_time(shop):
    """Long enough that quotes are packed, recalled for late purchases, and dropped."""
    rng = np.random.default_rng(1)
    shop.open(policy=Uniform(), window="15m", remember="195m", refund_window="3h", sticky="2h")
    offers, standing, due, revenue = {}, {}, {}, 0
    for step in range(60):
        buyers = [f"b{n}" for n in rng.integers(3000, size=400)] if step < 45 else []
        arrivals = [Arrival(f"{step}-{n}", "tea", buyer=buyer) for n, buyer in enumerate(buyers)]
        quotes = shop.step(arrivals, [Outcome(id, "tea", "bought") for id in due.pop(step, [])])
        for quote, buyer in zip(quotes, buyers, strict=True):
            if buyer not in standing or shop.now >= standing[buyer].ts + 2 * HOUR:
                standing[buyer], offers[quote.id] = quote, False
            assert quote.price == standing[buyer].price
            if rng.random() < 0.3:
                due.setdefault(step + rng.integers(1, 14), []).append(quote.id)
                offers[standing[buyer].id] = True
                revenue += quote.price
        shop.wait(15 * MINUTE)
    assert shop.counts == (len(offers), sum(offers.values()), revenue)
    assert not shop.dead_letters
    shop.wait(DAY)
    assert (len(shop.engine.quotes.in_use), len(shop.engine.quotes.archive)) == (0, 0)


def test_draws_are_independent_across_seeds_and_buyers():
    def draws(seed):
        shop = InMemory().open(seed, policy=Uniform())
        return np.array([q.price for q in shop.step([Arrival(str(n), "tea") for n in range(3000)])])

    first, second = draws(0), draws(1)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.06
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.06
