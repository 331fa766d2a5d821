"""Holds any policy to one price at a time, and to limits on how that price may change."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from msgspec import Struct

from pricer.demand.evidence import Array, Evidence, Shelf
from pricer.errors import InputError
from pricer.policies.auto import Auto
from pricer.policies.base import Plan, Policy, State, draw_prices

LASTING = "shelf_"  # state under this prefix outlives an edit of the catalog, as the limits must
SINCE = LASTING + "since"  # when the price was first offered, or -1 until that is known

_WAIT = 4  # buyers between looks at the clock


class ChangeLimits(Struct, frozen=True):
    max_changes: int | None = None
    min_interval: int = 0  # milliseconds
    max_step: float = np.inf
    max_step_share: float = np.inf  # of the price that it leaves
    change_cost: float = 0


class Shelved(Policy, frozen=True):
    sees_periods: ClassVar[bool] = True

    policy: Policy
    limits: ChangeLimits

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        prices, limits, buyers = evidence.prices, self.limits, evidence.tried.sum(axis=1)
        fresh = np.zeros(len(buyers))
        price, changes, since, began = (
            state.get(LASTING + name, fresh) for name in ("price", "changes", "since", "began")
        )
        began = np.minimum(began, buyers)  # a reset or an edit can lower the count
        first, listed = price == 0, np.isin(price, prices)
        index = np.where(first, -1, abs(prices - price[:, None]).argmin(axis=1))
        # The interval runs from the first offer, so that buyers never see a shorter one.
        since = np.where((since < 0) & (buyers > began), evidence.now, since)
        since = np.minimum(since, evidence.now)  # the clock may have been set back
        left = (
            np.full(len(buyers), np.inf)
            if limits.max_changes is None
            else limits.max_changes - changes
        )
        free = first | ((left > 0) & (since >= 0) & (evidence.now - since >= limits.min_interval))

        own = {name: value for name, value in state.items() if not name.startswith(LASTING)}
        chosen, holds = index, _WAIT if (left > 0).any() else 1000
        if free.any():
            shelf = Shelf(
                index,
                buyers - began,
                left + first,
                self._least_offers(evidence),
                limits.change_cost,
            )
            shares, holds, inner, _ = self.policy.plan(replace(evidence, shelf=shelf), own, rng)
            wanted = draw_prices(shares, 1, rng)[0]
            chosen = np.where(
                free, np.where(first, wanted, self._step_to(wanted, index, prices)), index
            )
            own = dict(inner)
            if (chosen != wanted).any():
                holds = min(holds, 16 * _WAIT)
        moved = (chosen != index) | ~listed
        lasting = {
            "price": prices[chosen],
            "changes": changes + (moved & ~first),
            "since": np.where(moved, -1, since),
            "began": np.where(moved, buyers, began),
        }
        if limits.min_interval and moved.any():
            holds = 1
        return Plan(
            np.eye(len(prices))[chosen], holds, own | {LASTING + k: v for k, v in lasting.items()}
        )

    def check(self, prices: Sequence[float]) -> None:
        self.policy.check(prices)
        if self.limits.change_cost and not isinstance(self.policy, Auto):
            raise InputError("only `auto` can weigh a `change_cost`. Use it, or `max_changes`.")
        for low, high in pairwise(prices):
            if high - low > self._reach(low):
                raise InputError(f"`max_step` cannot cross from {low:g} to {high:g}. Raise it.")

    def _reach(self, price: Any) -> Any:
        return np.minimum(self.limits.max_step, self.limits.max_step_share * price) + 1e-9

    def _step_to(self, wanted: Array, index: Array, prices: Array) -> Array:
        here = prices[index][:, None]
        reachable = abs(prices - here) <= self._reach(here)
        nearest: Array = np.where(reachable, abs(prices - prices[wanted][:, None]), np.inf).argmin(
            axis=1
        )
        return nearest

    def _least_offers(self, evidence: Evidence) -> float:
        """The buyers expected during `min_interval`."""
        if evidence.periods is None:
            return 0
        age = evidence.now - float(evidence.periods.edges[0])
        return float(evidence.tried.sum(axis=1).mean()) * min(
            self.limits.min_interval / max(age, 1), 1
        )
