"""Keeps the plan of one product or segment fresh, and draws prices from it."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate, repeat
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest, xxh3_128_digest, xxh3_128_intdigest

from pricer.catalog import Product
from pricer.demand.evidence import Array, CategoryPrior, Evidence
from pricer.engine import evidence as counts
from pricer.engine.following import advice_for, follow, follows_shop
from pricer.engine.periods import mark_new_plan
from pricer.engine.state import ProductState, StoredPlan
from pricer.policies.base import Plan, Policy, State, checked
from pricer.policies.shelf import LASTING, SINCE

# With no evidence, products that are set up alike start alike. A large catalog needs this.
_FIRST_PLANS: dict[tuple[int, int], Plan] = {}
_MOST_FIRST_PLANS = 4096


class Planner:
    """Each draw depends only on the seed, the product, the segment and the offer's number."""

    __slots__ = (
        *("_choices", "_edges", "_prior", "_product", "_root", "_seed", "_state", "_stream"),
        "plan",
    )

    def __init__(
        self,
        product: Product,
        root: ProductState,
        segment: str | None,
        seed: int,
        prior: Callable[[], CategoryPrior | None],
    ) -> None:
        self._product, self._root, self._prior, self._seed = product, root, prior, seed
        self._state = state = root if segment is None else root.segments[segment]
        self._stream = repr((seed, product.name, segment)).encode()
        has_season = product.season or product.season_end
        season = product.stock if has_season else None, product.season, product.season_end
        settings = product.policy, product.prices, product.list_price, product.cost, season
        made_for = xxh3_64_intdigest(repr(settings).encode())
        if state.plan and state.plan.made_for != made_for:
            start_over(state)
            state.plan.made_for = made_for
        self._use(state.plan or StoredPlan(made_for))

    def draw(self, now: int) -> tuple[int, float]:
        """The next offer's price and its probability."""
        number, plan = self._state.offered, self.plan
        if (
            number >= plan.until_offered
            or self._state.learned >= plan.until_learned
            or now >= plan.until_time
        ):
            self._replan(now)
        if not self._edges:
            return self._choices[0]
        # One hash gives four offers 32 bits each.
        luck = xxh3_128_intdigest(self._stream, number >> 2) >> (~number & 3) * 32 & 0xFFFFFFFF
        return self._choices[bisect_right(self._edges, luck)]

    def holds_for(self, now: int) -> int:
        """So many more offers, unless outcomes come first."""
        self.draw(now)
        return self.plan.until_offered - self._state.offered

    def draw_many(self, count: int) -> tuple[list[tuple[int, float]], Array]:
        """The plan's prices and probabilities, and which the next offers get."""
        if not self._edges:
            return self._choices, np.zeros(count, np.uint8)
        first = self._state.offered
        blocks = range(first >> 2, (first + count + 3) >> 2)
        luck = np.frombuffer(b"".join(map(xxh3_128_digest, repeat(self._stream), blocks)), ">u4")
        picks = np.searchsorted(self._edges, luck[first & 3 :][:count], side="right")
        return self._choices, picks.astype(np.uint8)

    def draw_between(self, now: int, low: int, high: int) -> tuple[int, float]:
        """A draw outside these two listed prices moves to the nearer, with its probability."""
        price = min(max(self.draw(now)[0], low), high)
        moved = sum(share for other, share in self._choices if min(max(other, low), high) == price)
        return price, min(moved, 1.0)

    def favourite(self, now: int) -> int:
        self.draw(now)
        return max(self._choices, key=lambda choice: choice[1])[0]

    def note_shown(self, since: int) -> None:
        """A report of what sold says when the shelf price went up, and is worth a new plan."""
        if self.plan.state.get(SINCE, 0) < 0:
            self.plan.state[SINCE] = since
        if SINCE in self.plan.state:
            self.plan.until_offered = 0

    def note_published(self, now: int) -> None:
        """A daily price that goes up a moment after midnight may change at the next."""
        product, state = self._product, self.plan.state
        if product.limits and state.get(SINCE, 0) < 0:
            late, is_first = now % product.day, not state[LASTING + "changes"]
            by_day = product.limits.min_interval >= product.day
            self.note_shown(now - late * (by_day and (is_first or late < product.day // 4)))
            self.draw(now)

    def _replan(self, now: int) -> None:
        product, state = self._product, self._state
        if follows_shop(product, state, advice_for(product, state)):
            plan = StoredPlan(self.plan.made_for, now, state=dict(self.plan.state))
            follow(product, state, self._seed, now, plan)
        else:
            plan = self._ask_policy(now)
        mark_new_plan(state)
        state.plan = plan
        self._use(plan)

    def _ask_policy(self, now: int) -> StoredPlan:
        product, state = self._product, self._state
        season, prior = counts.season_of(product, self._root, now), None
        prices, cost, scale = product.prices, product.cost, product.currency.scale
        if not product.can_follow_shop:
            prior = self._prior()
        elif advice := advice_for(product, state):  # a sale that a rival would have had is no gain
            cost += min(advice.won_back, (prices[0] - cost) * 3 // 4)
        if state.offered or state.warm_start or self.plan.state or season or prior:
            until = now if product.policy.sees_periods else None
            evidence = counts.of_state(state, prices, cost, scale, until)
            evidence.now, evidence.season, evidence.category_prior = now, season, prior
            kept = {name: np.array([value]) for name, value in self.plan.state.items()}
            plan = _ask(
                product.policy, evidence, kept, xxh3_64_intdigest(self._stream, state.offered)
            )
        elif (plan := _FIRST_PLANS.get(alike := (self.plan.made_for, scale))) is None:  # type: ignore[assignment]
            if len(_FIRST_PLANS) >= _MOST_FIRST_PLANS:
                _FIRST_PLANS.clear()
            plan = _FIRST_PLANS[alike] = _ask(
                product.policy, counts.of_arms({}, prices, cost, scale), {}, 0
            )
        shares = zip(prices, plan.probabilities[0].tolist(), strict=True)
        return StoredPlan(
            made_for=self.plan.made_for,
            made_at=now,
            probabilities={price: share for price, share in shares if share > 0},
            until_offered=state.offered + max(plan.holds, plan.holds_unheard),
            until_learned=state.learned + plan.holds,
            state=_lasting(self.plan)
            | {name: value[0].tolist() for name, value in plan.state.items()},
        )

    def _use(self, plan: StoredPlan) -> None:
        self.plan = plan
        self._choices = list(plan.probabilities.items())
        self._edges = [int(edge * 2**32) for edge in accumulate(plan.probabilities.values())][:-1]


def start_over(state: ProductState) -> None:
    if plan := state.plan:
        plan.probabilities, plan.state, plan.until_offered = {}, _lasting(plan), 0


def _lasting(plan: StoredPlan) -> dict[str, Any]:
    return {name: value for name, value in plan.state.items() if name.startswith(LASTING)}


def _ask(policy: Policy, evidence: Evidence, state: State, seed: int) -> Plan:
    return checked(policy.plan(evidence, state, np.random.default_rng(seed)), policy, evidence)
