"""Keeps the plan of one product or segment fresh, and draws prices from it."""

from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest, xxh64_intdigest

from pricer.catalog import Product
from pricer.demand.evidence import Array, Evidence, Kinship
from pricer.engine import evidence as counts
from pricer.engine.account import Account, StoredPlan
from pricer.engine.timeline import mark_new_plan
from pricer.policies.base import Plan, Policy, checked
from pricer.policies.shelf import LASTING


class Planner:
    """Each draw depends only on the seed, the product, the segment and the offer's number."""

    __slots__ = (
        "_account",
        "_choices",
        "_edges",
        "_kinship",
        "_product",
        "_root",
        "_stream",
        "plan",
    )

    def __init__(
        self,
        product: Product,
        root: Account,
        segment: str | None,
        seed: int,
        kinship: Callable[[], Kinship | None],
    ) -> None:
        self._product, self._root, self._kinship = product, root, kinship
        self._account = account = root if segment is None else root.segments[segment]
        self._stream = repr((seed, product.name, segment)).encode()
        season = product.stock, product.season, product.season_end
        made_for = _digest(product.policy, product.prices, product.cost, season)
        self._follow(account.plan or StoredPlan(made_for))
        if self.plan.made_for != made_for:
            self.start_over(made_for)

    def draw(self, now: int) -> tuple[int, float]:
        """The next offer's price and its probability."""
        account, plan = self._account, self.plan
        if account.offered >= plan.until_offered or account.learned >= plan.until_learned:
            self._refresh(now)
        if not self._edges:
            return self._choices[0]
        return self._choices[
            bisect_right(self._edges, xxh64_intdigest(self._stream, account.offered))
        ]

    def draw_many(self, now: int, most: int) -> tuple[list[tuple[int, float]], Array]:
        """The plan's prices and probabilities, and picks among them for as long as it holds."""
        self.draw(now)
        offered, edges = self._account.offered, np.array(self._edges, float) / 2**64
        count = min(most, self.plan.until_offered - offered)
        if not self._edges:
            return self._choices, np.zeros(count, np.uint8)
        luck = np.random.default_rng(xxh64_intdigest(self._stream, offered)).random(count)
        return self._choices, edges.searchsorted(luck, side="right").astype(np.uint8)

    def draw_between(self, now: int, low: int, high: int) -> tuple[int, float]:
        """A draw outside these two listed prices moves to the nearer, with its probability."""
        price = min(max(self.draw(now)[0], low), high)
        moved = sum(share for other, share in self._choices if min(max(other, low), high) == price)
        return price, min(moved, 1.0)

    def favourite(self, now: int) -> int:
        self.draw(now)
        return max(self._choices, key=lambda choice: choice[1])[0]

    def think_again(self) -> None:
        self.plan.until_offered = 0

    def start_over(self, made_for: int | None = None) -> None:
        self._account.plan = StoredPlan(made_for or self.plan.made_for, state=self._lasting())
        self._follow(self._account.plan)

    def _lasting(self) -> dict[str, Any]:
        return {name: value for name, value in self.plan.state.items() if name.startswith(LASTING)}

    def _refresh(self, now: int) -> None:
        product, account = self._product, self._account
        season, kinship = counts.season_of(product, self._root, now), self._kinship()
        if not (account.offered or account.history or self.plan.state or season or kinship):
            plan = _first_plan(product.policy, product.prices, product.cost, product.currency.scale)
        else:
            periods_until = now if product.policy.sees_periods else None
            scale = product.currency.scale
            evidence = counts.of_account(
                account, product.prices, product.cost, scale, periods_until
            )
            evidence.now, evidence.season, evidence.kinship = now, season, kinship
            state = {name: np.array([value]) for name, value in self.plan.state.items()}
            plan = _ask(
                product.policy, evidence, state, xxh64_intdigest(self._stream, ~account.offered)
            )
        mark_new_plan(account)
        shares = zip(product.prices, plan.probabilities[0].tolist(), strict=True)
        account.plan = StoredPlan(
            made_for=self.plan.made_for,
            made_at=now,
            probabilities={price: share for price, share in shares if share > 0},
            until_offered=account.offered + max(plan.holds, plan.holds_unheard),
            until_learned=account.learned + plan.holds,
            state=self._lasting() | {name: value[0].tolist() for name, value in plan.state.items()},
        )
        self._follow(account.plan)

    def _follow(self, plan: StoredPlan) -> None:
        self.plan = plan
        self._choices = list(plan.probabilities.items())
        self._edges = [int(edge * 2**64) for edge in accumulate(plan.probabilities.values())][:-1]


def _ask(policy: Policy, evidence: Evidence, state: dict[str, Array], seed: int) -> Plan:
    return checked(policy.plan(evidence, state, np.random.default_rng(seed)), policy, evidence)


@lru_cache(maxsize=4096)
def _first_plan(policy: Policy, prices: tuple[int, ...], cost: int, scale: int) -> Plan:
    """With no evidence, products that are set up alike start alike. A large catalog needs this."""
    return _ask(policy, counts.of_arms({}, prices, cost, scale), {}, seed=0)


@lru_cache(maxsize=4096)
def _digest(*settings: object) -> int:
    return xxh3_64_intdigest(repr(settings).encode())
