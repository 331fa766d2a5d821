"""No guardrail and no limit on price changes is ever broken."""

from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pricer.events import Pause, Pin, Reset, Resume
from pricer.policies import POLICIES
from tests.engine.driver import MINUTE, InMemory, catalog

PRICES = [10, 15, 20, 25, 30, 35, 40]
POLICY = st.sampled_from(sorted(POLICIES.keys() - {"besbes-zeevi"}))
EDITS = st.fixed_dictionaries(
    {
        "prices": st.sets(st.sampled_from(PRICES)).map(lambda some: sorted(some | {30})),
        "list_price": st.just(30),
        "cost": st.sampled_from([0, 12, 20]),
        "min_margin": st.sampled_from([0, 5, 10]),
        "never_above_list": st.booleans(),
        "policy": POLICY,
        "holdout": st.sampled_from([0, 0.5]),
    },
    optional={"max_changes": st.just(1), "segments": st.just(["web"])},
)
LIMIT = st.none() | st.sampled_from([12.0, 20.0, 33.0])
ARRIVALS = st.tuples(
    st.sampled_from([None, "ann", "bob"]), LIMIT, LIMIT, st.sampled_from([0, 0, 0, MINUTE])
)
COMMANDS = st.builds(Pin, st.just("tea"), st.none() | st.sampled_from(PRICES)) | st.sampled_from(
    [Pause("tea"), Resume("tea"), Reset("tea")]
)


@settings(max_examples=150)
@given(EDITS, st.lists(ARRIVALS | ARRIVALS | EDITS | COMMANDS, min_size=10, max_size=40))
def test_no_quote_breaks_a_guardrail(rules, script):
    shop = InMemory().open(**rules)
    for number, step in enumerate(script):
        if isinstance(step, dict):
            shop.engine.use(catalog(**(rules := step)))
        elif isinstance(step, tuple):
            buyer, floor, ceiling, waited = step
            quote = shop.arrive(
                str(number), waited, buyer=buyer, segment="web", min_price=floor, max_price=ceiling
            )
            low = max(rules["cost"] + rules["min_margin"], rules["cost"] + 0.01, floor or 0)
            high = min(30 if rules["never_above_list"] else 99, ceiling or 99)
            assert quote.price in (
                [price for price in rules["prices"] if low <= price <= high] or [None]
            )
            shop.answer(quote.id, "bought" if number % 3 and quote.price else "declined")
        else:
            shop.obey(step)


@settings(max_examples=60)
@given(
    POLICY,
    st.fixed_dictionaries(
        {"max_changes": st.sampled_from([0, 1, 4, 1000])},
        optional={"min_interval": st.just("20m"), "max_step": st.sampled_from([5, 10, "50%"])},
    ),
    st.integers(0, 99),
)
def test_no_limit_on_price_changes_is_broken(policy, limits, seed):
    shop, rng, seen = (
        InMemory().open(seed, prices=PRICES, policy=policy, **limits),
        np.random.default_rng(seed),
        [],
    )
    for number in range(250):
        shop.wait(int(rng.exponential(MINUTE)))
        if number == 120:  # neither an edit nor a reset starts the count again
            shop.engine.use(catalog(seed, prices=PRICES, policy="thompson", **limits))
            shop.obey(Reset("tea"))
        quote = shop.arrive(str(number), buyer=f"b{rng.integers(80)}")
        seen.append((quote.ts, quote.price))
        if rng.random() < 0.9:
            shop.answer(quote.id, "bought" if rng.uniform(0, 50) >= quote.price else "declined")

    changes = [(ts, old, new) for (_, old), (ts, new) in pairwise(seen) if old != new]
    assert len(changes) <= limits["max_changes"]
    assert changes or limits["max_changes"] < 1000
    step = limits.get("max_step", 99)
    assert all(abs(new - old) <= (old / 2 if step == "50%" else step) for _, old, new in changes)
    if "min_interval" in limits:
        times = [seen[0][0], *(ts for ts, _, _ in changes)]
        assert all(later - earlier >= 20 * MINUTE for earlier, later in pairwise(times))
