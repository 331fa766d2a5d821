"""Runs a policy many times over, on buyers that do not depend on it. Each run is a product."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pricer.catalog import USUAL_PRODUCT, Catalog
from pricer.demand.evidence import Array, Evidence
from pricer.engine.answers import Answers
from pricer.engine.evidence import of_state
from pricer.engine.priors import CategoryPriors
from pricer.engine.rules import ANYONE, PriceRules
from pricer.engine.step import Engine
from pricer.money import Currency
from pricer.policies.base import Plan, Policy, State

_CHECKPOINTS = 80
_MOST_AT_ONCE = 1 << 20
_FINEST = Currency("---", 6)

# Given the run, the number of the first buyer and each one's price index: who buys.
Decide = Callable[[int, int, Array], Array]


def luck_of(seed: int) -> Callable[[int, int], Array]:
    """A run's next numbers from 0 to 1, the same however they are asked for."""
    streams: dict[int, np.random.Generator] = {}

    def draw(run: int, count: int) -> Array:
        if run not in streams:
            streams[run] = np.random.default_rng([seed, 1, run])
        return streams[run].random(count)

    return draw


def random_buyers(demand: Array, seed: int) -> Decide:
    luck = luck_of(seed)
    return lambda run, first, picks: luck(run, len(picks)) < demand[picks]


class _Held(Policy, frozen=True):
    """For speed, its plans hold at least until the buyers have grown by this share."""

    policy: Policy
    growth: float

    @property
    def sees_periods(self) -> bool:  # type: ignore[override]
        return self.policy.sees_periods

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        plan = self.policy.plan(evidence, state, rng)
        return plan._replace(holds=max(plan.holds, int(self.growth * evidence.tried.sum())))


def products_for(
    policy: Policy,
    prices: Array,
    cost: float,
    count: int,
    seed: int,
    growth: float,
    **settings: Any,
) -> tuple[Engine, list[PriceRules]]:
    """So many alike, in an engine of their own. Silence never settles their quotes."""
    product = replace(
        USUAL_PRODUCT,
        currency=_FINEST,
        prices=tuple(map(_FINEST.minor, prices.tolist())),
        cost=_FINEST.minor(cost),
        policy=_Held(policy, growth) if growth else policy,
        **settings,
    )
    products = {str(run): replace(product, name=str(run)) for run in range(count)}
    priors = CategoryPriors(lambda _: [(each.product, each.join.state) for each in all_rules])
    engine = Engine(Catalog(_FINEST, seed, products), priors=priors, is_stored=False)
    all_rules = list(filter(None, map(engine.rules, products)))
    return engine, all_rules


@dataclass(slots=True)
class Trace:
    buyers: Array  # at each checkpoint
    offers: Array  # so far: (checkpoints, runs, prices)
    evidence: list[Evidence]  # of each run, at the end, with every outcome in
    sales: Array  # (runs, prices)
    changes: Array  # of price from one buyer to the next, in each run

    def regret(self, demand: Array) -> Array:
        """In a steady market. Expected, so it is free of the buyers' luck: (checkpoints, runs)."""
        rewards = demand * self.evidence[0].margins
        lost: Array = (self.offers * (rewards.max(axis=-1, keepdims=True) - rewards)).sum(axis=2)
        return lost

    def share_lost(self, demand: Array) -> Array:
        """By the end of each run."""
        best = float((demand * self.evidence[0].margins).max())
        lost: Array = self.regret(demand)[-1] / (self.buyers[-1] * best)
        return lost


class _Life:
    def __init__(
        self, number: int, rules: PriceRules, decide: Decide, times: Array, delay: int
    ) -> None:
        self._number, self._rules, self._decide = number, rules, decide
        self._times, self._delay, self._prices = times, delay, np.array(rules.product.prices)
        self._served, self._keys = 0, (number << 40) + 1
        self._unheard: deque[Array] = deque()
        self._picks: list[Array] = []
        self._buys: list[Array] = []
        self._left, self._last = rules.product.stock, np.empty(0, int)
        self.offers, self.sales = np.zeros((2, len(self._prices)))
        self.changes = 0

    def serve_up_to(self, end: int) -> None:
        rules, planner = self._rules, self._rules.planner
        while self._served < end and self._left != 0:
            served, now = self._served, int(self._times[self._served])
            until = min(served + planner.holds_for(now), planner.plan.until_learned + self._delay)
            count = min(until, end, served + _MOST_AT_ONCE) - served
            picks = self._prices.searchsorted(
                rules.quote_many(self._keys + served, count, now, ANYONE)[:, 0]
            )
            self._unheard.append(buys := self._decide(self._number, served, picks))
            if self._left is not None:  # the buyers after the last unit find it sold out
                in_time = buys.cumsum() - buys < self._left
                buys &= in_time
                picks, buys, self._left = (
                    picks[in_time],
                    buys[in_time],
                    self._left - int(buys.sum()),
                )
            self._picks.append(picks)
            self._buys.append(buys)
            self._served += count
            self.hear_up_to(self._served - self._delay)
        if self._picks:
            picks, buys = np.concatenate(self._picks), np.concatenate(self._buys)
            self.offers += np.bincount(picks, minlength=len(self._prices))
            self.sales += np.bincount(picks, buys, len(self._prices))
            self.changes += int(np.count_nonzero(np.diff(np.concatenate([self._last, picks]))))
            self._picks, self._buys, self._last = [], [], picks[-1:]

    def hear_up_to(self, buyer: int) -> None:
        join = self._rules.join
        while (heard := join.state.learned) < min(buyer, self._served):
            buys = self._unheard.popleft()
            if len(buys) > buyer - heard:
                self._unheard.appendleft(buys[buyer - heard :])
                buys = buys[: buyer - heard]
            Answers(
                join, np.arange(self._keys + heard, self._keys + heard + len(buys)), buys
            ).record()
        join.runs = [run for run in join.runs if run.learned < len(run.marks)]


def simulate(
    policy: Policy,
    prices: Array,
    decide: Decide,
    *,
    buyers: int,
    runs: int,
    cost: float = 0,
    delay: int = 0,
    seed: int = 0,
    growth: float = 0,
    times: Array | None = None,
    stock: int | None = None,
    related: bool = False,
    checkpoints: int = _CHECKPOINTS,
    on_checkpoint: Callable[[int, Array], object] = lambda served, sales: None,
) -> Trace:
    """An outcome is heard once `delay` more buyers have been quoted.

    `times` has each buyer's arrival, and the season lasts until the last. `related` runs are one
    category. For speed, a plan can be held until the buyers have grown by the share `growth`.
    """
    times = np.arange(buyers) if times is None else times
    season = (
        {"stock": stock, "season_end": int(times[-1] * (1 + 1 / buyers)) + 1}
        if stock is not None
        else {}
    )
    category = "runs" if related else None
    engine, products = products_for(
        policy, prices, cost, runs, seed, growth, category=category, **season
    )
    lives = [_Life(number, rules, decide, times, delay) for number, rules in enumerate(products)]
    marks = np.unique(np.linspace(0, buyers, checkpoints + 1).round().astype(int))
    offers, served = [np.zeros((runs, len(prices)))], 0
    for mark in marks[1:].tolist():
        while served < mark:  # relatives take turns, so that each can learn from the others
            served = min(mark, served + 8 + served // 10) if related else mark
            for life in lives:
                life.serve_up_to(served)
        engine.products.drop_changes()
        offers.append(np.array([life.offers for life in lives]))
        on_checkpoint(served, np.array([life.sales for life in lives]))
    for life in lives:
        life.hear_up_to(buyers)
    listed, cost_each, end = products[0].product.prices, products[0].product.cost, int(times[-1])
    evidence = [
        of_state(each.join.state, listed, cost_each, _FINEST.scale, end) for each in products
    ]
    sales, changes = (
        np.array([life.sales for life in lives]),
        np.array([life.changes for life in lives]),
    )
    return Trace(marks, np.array(offers), evidence, sales, changes)
