"""Holds any policy to one price at a time, and to limits on how that price may change."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import ClassVar, TypeVar

import numpy as np
from msgspec import Struct

from pricer.demand.evidence import Evidence, Shelf
from pricer.errors import InputError
from pricer.policies.auto import Auto
from pricer.policies.base import Plan, Policy, State, draw_prices

LASTING = "shelf_"  # state under this prefix outlives an edit of the catalog, as the limits must
PRICE = LASTING + "price"
SINCE = LASTING + "since"  # when the price was first offered, or -1 until that is known

Price = TypeVar("Price", int, float)

_STORED = [LASTING + name for name in ("price", "changes", "since", "began")]
_WAIT = 4  # buyers between looks at the clock


class ChangeLimits(Struct, frozen=True):
    max_changes: int | None = None
    min_interval: int = 0  # milliseconds
    max_step: float = np.inf
    max_step_share: float = np.inf  # of the price that it leaves
    change_cost: float = 0

    def reach(self, price: float) -> float:
        return min(self.max_step, self.max_step_share * price) + 1e-9


class ShelfPrice(Struct):
    """The price on the shelf, and what the limits need to know of its past."""

    limits: ChangeLimits
    buyers: float
    now: float
    price: float  # 0 before there is one
    changes: float
    since: float
    began: float  # the buyers before it

    @classmethod
    def of(
        cls, state: Mapping[str, float], limits: ChangeLimits, buyers: float, now: float
    ) -> "ShelfPrice":
        price, changes, since, began = [state.get(name, 0) for name in _STORED]
        began = min(began, buyers)  # a reset or an edit can lower the count
        # The interval runs from the first offer, so that buyers never see a shorter one.
        since = now if since < 0 and buyers > began else min(since, now)  # a clock may go back
        return cls(limits, buyers, now, price, changes, since, began)

    def stored(self) -> dict[str, float]:
        return dict(zip(_STORED, (self.price, self.changes, self.since, self.began), strict=True))

    def changes_left(self) -> float:
        return np.inf if self.limits.max_changes is None else self.limits.max_changes - self.changes

    def is_free(self) -> bool:
        has_waited = 0 <= self.since <= self.now - self.limits.min_interval
        return not self.price or (has_waited and self.changes_left() > 0)

    def move(self, prices: Sequence[float], wanted: float, opening: float | None = None) -> None:
        """As far as one step goes. The first price is a step from `opening`, if there is one."""
        if wanted == self.price and wanted in prices:
            return
        here = nearest(self.price or opening or wanted, prices)
        reach = self.limits.reach(here)
        chosen = nearest(wanted, [price for price in prices if abs(price - here) <= reach])
        if chosen != self.price:
            self.changes += bool(self.price)
            self.price, self.since, self.began = chosen, -1, self.buyers


def nearest(wanted: Price, prices: Sequence[Price]) -> Price:
    return wanted if wanted in prices else min(prices, key=lambda price: abs(price - wanted))


class Shelved(Policy, frozen=True):
    """For one product at a time."""

    sees_periods: ClassVar[bool] = True

    policy: Policy
    limits: ChangeLimits

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        prices, buyers = evidence.prices.tolist(), float(evidence.tried.sum())
        stored = {name: state[name].item() for name in _STORED if name in state}
        own = {name: value for name, value in state.items() if not name.startswith(LASTING)}
        shelf = ShelfPrice.of(stored, self.limits, buyers, evidence.now)
        before, holds = shelf.price, _WAIT if shelf.changes_left() > 0 else 1000
        wanted = before
        if shelf.is_free():
            index = prices.index(nearest(before, prices)) if before else -1
            facts = index, buyers - shelf.began, shelf.changes_left() + (not before)
            current, offers, left = (np.array([fact]) for fact in facts)
            told = Shelf(
                current, offers, left, self._least_offers(evidence), self.limits.change_cost
            )
            shares, holds, inner, _ = self.policy.plan(replace(evidence, shelf=told), own, rng)
            wanted, own = prices[draw_prices(shares, 1, rng).item()], dict(inner)
        shelf.move(prices, wanted)
        if shelf.price != wanted:
            holds = min(holds, 16 * _WAIT)
        if self.limits.min_interval and shelf.price != before:
            holds = 1
        lasting = {name: np.array([value]) for name, value in shelf.stored().items()}
        return Plan((evidence.prices == shelf.price)[None] * 1.0, holds, own | lasting)

    def check(self, prices: Sequence[float]) -> None:
        self.policy.check(prices)
        if self.limits.change_cost and not isinstance(self.policy, Auto):
            raise InputError("only `auto` can weigh a `change_cost`. Use it, or `max_changes`.")
        for low, high in pairwise(prices):
            if high - low > self.limits.reach(low):
                raise InputError(f"`max_step` cannot cross from {low:g} to {high:g}. Raise it.")

    def _least_offers(self, evidence: Evidence) -> float:
        """The buyers expected during `min_interval`."""
        if evidence.periods is None:
            return 0
        age = evidence.now - float(evidence.periods.edges[0])
        return float(evidence.tried.sum(axis=1).mean()) * min(
            self.limits.min_interval / max(age, 1), 1
        )
