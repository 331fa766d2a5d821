"""The default: test a price only while what the test could teach is worth more than it costs."""

import numpy as np

from pricer.demand.evidence import Array, Evidence
from pricer.demand.gaussian import Gaussian, outer
from pricer.demand.orders import order_sizes
from pricer.demand.posterior import posterior
from pricer.policies.base import Plan, Policy, State
from pricer.policies.guard import guard

_GROWTH, _LEAST_HOLD = 0.1, 16  # a plan holds until the evidence has grown by a tenth
_GUARD_AFTER = 20_000  # buyers; for a shorter life, insurance costs more than it saves
_TESTS = 2  # in one plan
_TEST_SIZES = np.array([0.0055, 0.055, 0.55])  # as shares of the buyers so far
_PACE = 0.15  # the share of a test that one plan carries out, before looking again

# A test's surprise in standard deviations, with heavier tails than a normal one has.
_SURPRISES = np.array([0.45, 1.3, 2.4, 4.2, -0.45, -1.3, -2.4, -4.2], np.float32)
_CHANCES = (1 + _SURPRISES**2 / 20) ** -10.5 * np.array([0.87, 0.97, 1.45, 2.2] * 2)
_CHANCES /= _CHANCES.sum()


class Auto(Policy, frozen=True):
    """Knowledge gradient on a posterior over whole demand curves. See docs/auto.md."""

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        worth, reward, noise = _reward_per_offer(evidence, posterior(evidence, rng).belief())
        buyers = float(evidence.tried.sum(axis=1).mean())
        learned = float(evidence.offers.sum(axis=1).mean())
        holds = max(_LEAST_HOLD, int(_GROWTH * max(learned, buyers / 2)))
        if evidence.pending.any():
            # Their outcomes are on the way, so what they will teach need not be bought again.
            reward = reward.updated(reward.mean, evidence.pending / noise)
        shares = _best_with_tests(reward, noise, buyers, holds)
        if buyers > _GUARD_AFTER:
            guarded = guard(evidence, worth, reward.mean, buyers)
            shares = shares * (1 - guarded.sum(axis=1, keepdims=True)) + guarded
        return Plan(shares, holds)


def _reward_per_offer(evidence: Evidence, demand: Gaussian) -> tuple[Array, Gaussian, Array]:
    """A sale's worth, the belief about each price's mean reward, and one offer's variance."""
    share, worth = demand.mean, (evidence.margins / evidence.margins[-1])[None]
    covariance, noise = demand.covariance, share * (1 - share) + 1e-6
    if orders := order_sizes(evidence):
        size = orders.size
        covariance = covariance + size.covariance * outer(share / size.mean)
        noise = noise + share * orders.variance / size.mean**2
        worth = worth * size.mean
    return worth, Gaussian(share * worth, covariance * outer(worth)), noise * worth**2


def _buyers_to_come(buyers: float) -> float:
    """A product that has sold for long will probably sell for long yet."""
    return 11_000 + 3 * buyers**2 / (buyers + 60_000)


def _best_with_tests(reward: Gaussian, noise: Array, buyers: float, holds: int) -> Array:
    rows, count = np.arange(len(noise)), noise.shape[1]
    best = reward.mean.argmax(axis=1)
    shortfall = reward.mean[rows, best, None] - reward.mean
    sizes = _TEST_SIZES * (buyers + 20)
    covariance, shares = reward.covariance, np.zeros_like(noise)
    for _ in range(_TESTS):
        worth = _buyers_to_come(buyers) * _gain_per_buyer(covariance, shortfall, noise, sizes)
        profit = worth - sizes[:, None] * shortfall[:, None]
        size, price = np.divmod(profit.reshape(len(rows), -1).argmax(axis=1), count)
        share = np.minimum(1 / _TESTS, _PACE * sizes[size] / holds)
        shares[rows, price] += share
        shares[rows, best] += 1 / _TESTS - share
        # The next test is chosen as if this one had been run.
        told = covariance[rows, price]
        spread = told[rows, price] + noise[rows, price] / (share * holds)
        covariance = covariance - outer(told) / spread[:, None, None]
    return shares


def _gain_per_buyer(covariance: Array, shortfall: Array, noise: Array, sizes: Array) -> Array:
    """How much better the best price is expected to be after each test: (batch, size, price)."""
    variance = abs(covariance.diagonal(axis1=1, axis2=2))
    spread = np.sqrt(variance[:, None] + noise[:, None] / sizes[:, None]).astype(np.float32)
    moves = covariance.transpose(1, 0, 2).astype(np.float32, order="C")[:, :, None] / spread
    behind = shortfall.T.astype(np.float32)[:, :, None, None]
    after = np.multiply.outer(_SURPRISES, moves)
    after -= behind
    return np.tensordot(_CHANCES, after.max(axis=1), 1)
