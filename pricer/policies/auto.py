"""The default: test a price only while what the test could teach is worth more than it costs."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from pricer.demand.evidence import Array, Evidence, Shelf
from pricer.demand.posterior import posterior
from pricer.demand.shapes import leaning_to
from pricer.demand.shifts import Present, present
from pricer.demand.shocks import ordinary
from pricer.policies.base import Horizon, Plan, Policy, State, all_on_best
from pricer.policies.guard import guard, second_opinion
from pricer.policies.knowledge import Outlook
from pricer.policies.pacing import pace

_GROWTH, _LEAST_HOLD = 0.1, 16  # a plan holds until the evidence has grown by a tenth
_WATCHFULNESS = 7  # or by this many times its square root, so that a shift is soon seen
_GUARD_AFTER = 4000  # sales; with fewer, the raw counts rule out too little to guide it
_TESTS = 2  # in one plan
_TEST_SIZES = np.array([0.0055, 0.055, 0.55])  # as shares of the buyers so far
_PACE = 0.15  # the share of a test carried out while the evidence grows by a tenth
_USUAL_LIFE = 11_000  # buyers still to come, for all that is known of a new product
_LIFE_ROOT, _LIFE_SHARE = 140, 0.2  # buyers to come, by the root of those so far, and by them
_CHANGES_LAST = 0.7  # for this share of the buyers to come
_SALES_TO_JUDGE = 12  # a shelf price stays for about this many sales at least


class Auto(Policy, frozen=True):
    """Knowledge gradient on a posterior over whole demand curves. See docs/auto.md."""

    sees_periods: ClassVar[bool] = True

    horizon: Horizon | None = None
    adapt: bool = True
    list_price: Annotated[float, Meta(gt=0)] | None = None

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        usual, in_freak = ordinary(evidence)
        leaning: Array | float = 0
        if self.list_price:
            if not usual.tried.any() or (evidence.shelf and (evidence.shelf.current < 0).all()):
                listed = np.full(len(usual.offers), abs(evidence.prices - self.list_price).argmin())
                return Plan(_all_on(listed, len(evidence.prices)), _LEAST_HOLD)
            leaning = leaning_to(self.list_price, evidence.prices, evidence.margins)
        known, swing = present(usual) if self.adapt else Present(usual, np.zeros(1))
        buyers = known.tried.sum(axis=1)
        belief = posterior(known, rng, leaning=leaning).belief()
        outlook = Outlook.of(known, belief)
        to_come = self._buyers_to_come(evidence, buyers)
        holds = _holds(np.maximum(known.offers.sum(axis=1), buyers / 2).min())
        if in_freak:  # it may yet turn out to be a shift
            holds = max(holds // 4, _LEAST_HOLD)

        margins = np.broadcast_to(evidence.margins, known.offers.shape)
        shares = all_on_best(outlook.units.mean * margins)
        if season := evidence.season:
            if not season.gone:  # nothing yet says how fast buyers come: the stock should suit them
                to_come = (season.stock + 1) / (shares * outlook.units.mean).sum(axis=1).clip(1e-3)
            shares, scarcity = pace(outlook.units.mean, evidence.margins, season.stock / to_come)
            margins = margins - scarcity
            holds = min(holds, max(int(_GROWTH * min(to_come.min(), buyers.min() + 20)), 1))

        if evidence.shelf:
            return _one_price(outlook, margins, evidence.shelf, buyers, to_come, holds)
        # While conversion swings, a test means something only beside the usual price.
        shares = _with_tests(
            shares, outlook, margins, buyers, to_come, holds, room=np.where(swing, 0.5, 1)
        )
        if known.sales.sum(axis=1).max() > _GUARD_AFTER and not season:
            worth, rewards = outlook.size * margins, outlook.units.mean * margins
            guarded = guard(known, worth, rewards, buyers) + second_opinion(known, worth, rewards)
            shares = shares * (1 - guarded.sum(axis=1, keepdims=True)) + guarded
        # With no news, a new plan would differ little from this one.
        unheard = 0 if season else int(evidence.pending.sum(axis=1).min() / 3)
        return Plan(shares, holds, holds_unheard=unheard)

    def _buyers_to_come(self, evidence: Evidence, buyers: Array) -> Array:
        """With no end in sight, a product that has sold for long will probably go on for long."""
        so_far = evidence.tried.sum(axis=1)
        life = np.maximum(_USUAL_LIFE, _LIFE_ROOT * np.sqrt(buyers))
        if (
            evidence.category_prior
        ):  # relatives' tests teach it too, so its own are worth less at first
            life = np.maximum(2 * life / evidence.category_prior.members**0.5, 1.5 * buyers).clip(
                max=life
            )
        to_come: Array = life + _LIFE_SHARE * buyers
        if season := evidence.season:
            to_come = (so_far + 1) * (1 - season.gone) / max(season.gone, 1e-6) + 1
        elif self.horizon:
            to_come = np.where(so_far < self.horizon, self.horizon - so_far, so_far)
        return to_come


def _all_on(chosen: Array, prices: int) -> Array:
    return np.equal.outer(chosen, np.arange(prices)).astype(float)


def _holds(evidence: float) -> int:
    return max(_LEAST_HOLD, int(min(_GROWTH * evidence, _WATCHFULNESS * evidence**0.5)))


def _with_tests(
    usual: Array,
    outlook: Outlook,
    margins: Array,
    buyers: Array,
    to_come: Array,
    holds: int,
    room: Array,
) -> Array:
    rows, tests = np.arange(len(usual)), np.zeros_like(usual)
    sizes = (buyers[:, None] + 20) * _TEST_SIZES
    for _ in range(_TESTS):
        profits = outlook.test_profits(margins, sizes, to_come)
        size, price = np.divmod(profits.reshape(len(rows), -1).argmax(axis=1), usual.shape[1])
        share = np.minimum(
            room / _TESTS, _PACE * sizes[rows, size] / np.maximum(holds, _GROWTH * buyers)
        )
        tests[rows, price] += share * (usual[rows, price] == 0)
        outlook = outlook.after(price, share * np.maximum(holds, _GROWTH * buyers))
    shares: Array = usual * (1 - tests.sum(axis=1, keepdims=True)) + tests
    return shares


def _one_price(
    outlook: Outlook, margins: Array, shelf: Shelf, buyers: Array, to_come: Array, holds: int
) -> Plan:
    """Each stay is longer by a steady factor, so that the changes last for most of the life."""
    rewards = outlook.units.mean * margins
    best, prices = rewards.argmax(axis=1), np.arange(rewards.shape[1])
    began = np.maximum(buyers - shelf.offers, 0)
    shortest = _SALES_TO_JUDGE / outlook.units.mean[np.arange(len(best)), best].clip(0.02)

    def stay(start: Array, changes: Array) -> Array:
        growth = ((_CHANGES_LAST * to_come + start) / (start + shortest)).clip(1) ** (
            1 / changes.clip(1)
        )
        length: Array = np.maximum((start + shortest) * np.maximum(growth - 1, 0.25), shortest)
        return length

    length = np.maximum(stay(buyers, shelf.changes_left - 1), shelf.least_offers)
    may_test = shelf.changes_left > 1
    profits = outlook.test_profits(margins, length[:, None], to_come * may_test)[:, 0]
    profits -= shelf.change_cost * (prices != shelf.current[:, None])
    profits -= shelf.change_cost * (prices != best[:, None]) * (prices != shelf.current[:, None])
    staying = (shelf.current >= 0) & (shelf.offers < stay(began, shelf.changes_left))
    chosen = np.where(staying, shelf.current, profits.argmax(axis=1))
    return Plan(_all_on(chosen, len(prices)), holds)
