"""Keeps one product's plan fresh, and draws prices from it."""

from bisect import bisect_right
from itertools import accumulate

import numpy as np
from xxhash import xxh3_64_intdigest, xxh64_intdigest

from pricer.catalog import Product
from pricer.engine.account import Account, StoredPlan
from pricer.policies.base import checked


class Planner:
    """Each draw depends only on the seed, the product and the offer's number."""

    __slots__ = ("_account", "_choices", "_edges", "_plan", "_product", "_stream")

    def __init__(self, product: Product, account: Account, seed: int) -> None:
        self._product, self._account = product, account
        self._stream = f"{seed} {product.name}".encode()
        made_for = xxh3_64_intdigest(repr((product.policy, product.prices, product.cost)).encode())
        if account.plan and account.plan.made_for == made_for:
            self._follow(account.plan)
        else:
            self._follow(StoredPlan(made_for))

    def draw(self) -> tuple[int, float]:
        """The next offer's price and its probability."""
        account, plan = self._account, self._plan
        if account.offered >= plan.until_offered or account.learned >= plan.until_learned:
            self._refresh()
        return self._choices[
            bisect_right(self._edges, xxh64_intdigest(self._stream, account.offered))
        ]

    def draw_between(self, low: int, high: int) -> tuple[int, float]:
        """A draw outside these two listed prices moves to the nearer, with its probability."""
        price = min(max(self.draw()[0], low), high)
        moved = sum(share for other, share in self._choices if min(max(other, low), high) == price)
        return price, min(moved, 1.0)

    def think_again(self) -> None:
        self._plan.until_offered = 0

    def favourite(self) -> int:
        self.draw()
        return max(self._choices, key=lambda choice: choice[1])[0]

    def _refresh(self) -> None:
        product, account = self._product, self._account
        evidence = account.evidence(product.prices, product.cost, product.currency)
        state = {name: np.array([value]) for name, value in self._plan.state.items()}
        rng = np.random.default_rng([xxh3_64_intdigest(self._stream), account.offered])
        plan = checked(product.policy.plan(evidence, state, rng), product.policy, evidence)
        shares = zip(product.prices, plan.probabilities[0].tolist(), strict=True)
        account.plan = StoredPlan(
            made_for=self._plan.made_for,
            probabilities={price: share for price, share in shares if share > 0},
            until_offered=account.offered + plan.holds,
            until_learned=account.learned + plan.holds,
            state={name: value[0].tolist() for name, value in plan.state.items()},
        )
        self._follow(account.plan)

    def _follow(self, plan: StoredPlan) -> None:
        self._plan = plan
        self._choices = list(plan.probabilities.items())
        self._edges = [int(edge * 2**64) for edge in accumulate(plan.probabilities.values())][:-1]
