"""What a learning policy would have earned, by rejection replay."""

from typing import NamedTuple

import numpy as np

from pricer.demand.evidence import Array
from pricer.engine.state import Arm
from pricer.engine.summary import Interval
from pricer.evaluate.simulator import products_for, random_buyers, simulate
from pricer.policies.base import Policy

GROWTH = 0.02  # a plan holds at least until the buyers so far have grown by this share
LEAST_BUYERS = 30

_PERIODS = 5
_RERUNS, _MOST_RERUN_BUYERS = 12, 5000


class EvenLog(NamedTuple):
    """Offers in which every price was equally likely."""

    prices: Array
    picks: Array  # indices into the prices
    sold: Array
    rewards: Array
    times: Array | None = None


def offered_throughout(picks: Array, probabilities: Array, count: int) -> Array:
    """Which prices could be drawn in every part of the log.

    Summed weights estimate the number of buyers for whom a price was possible.
    """
    possible = np.ones(count, bool)
    for part, chances in zip(
        np.array_split(picks, _PERIODS), np.array_split(probabilities, _PERIODS), strict=True
    ):
        weights = 1 / chances
        total, squares = np.bincount(part, weights, count), np.bincount(part, weights**2, count)
        possible &= total + 4 * np.sqrt(squares) >= len(part)
        possible &= total > 0.3 * len(part)
    return possible


def thin(probabilities: Array, rng: np.random.Generator) -> Array:
    """Which offers to keep so that every price was as likely as the least likely."""
    kept: Array = rng.random(len(probabilities)) * probabilities <= probabilities.min()
    return kept


def replay(policy: Policy, log: EvenLog, cost: float, seed: int) -> tuple[int, Interval] | None:
    """The buyers that the policy got to see, and its reward for each. None if too few."""
    rng, count = np.random.default_rng([seed, 3]), len(log.prices)
    _, [rules] = products_for(policy, log.prices, cost, 1, seed, GROWTH)
    product, at, buyers, earned, squares = rules.product, 0, 0, 0.0, 0.0
    while at < len(log.picks):
        now = buyers if log.times is None else int(log.times[at])
        wanted, plan = rules.planner.holds_for(now), rules.planner.plan
        shares = np.array([plan.probabilities.get(price, 0) for price in product.prices])
        # Keeping an offer in proportion to its price's share leaves the plan's own mix.
        ahead = log.picks[at : at + int((wanted + 3) * count * shares.max() * 1.1)]
        kept = at + np.flatnonzero(rng.random(len(ahead)) * shares.max() < shares[ahead])[:wanted]
        at = kept[-1] + 1 if len(kept) == wanted else at + len(ahead)
        picks, rewards = log.picks[kept], log.rewards[kept]
        sizes = rewards / (log.prices - cost)[picks]  # in units at the full price
        sums = (
            np.bincount(picks, each, count).tolist()
            for each in (None, log.sold[kept], sizes, sizes**2)
        )
        for price, share, offers, sales, units, spread in zip(
            product.prices, shares, *sums, strict=True
        ):
            if offers:
                # The sizes are in the revenue, beyond one unit's cost for each sale.
                revenue = round(units * (price - product.cost)) + int(sales) * product.cost
                counts = Arm(
                    offers,
                    int(sales),
                    revenue,
                    int(sales),
                    0,
                    spread,
                    revenue / share,
                    sales / share,
                )
                rules.join.observe(price, counts, now)
        buyers, earned = buyers + len(kept), earned + float(rewards.sum())
        squares += float(rewards @ rewards)
    if buyers < LEAST_BUYERS:
        return None
    mean = earned / buyers
    variance = (squares / buyers - mean**2) / buyers + _luck_of_the_policy(
        policy, log, cost, buyers, seed
    )
    reach = 2.1 * float(np.sqrt(max(variance, 0)))
    return buyers, Interval(mean, mean - reach, mean + reach)


def _luck_of_the_policy(policy: Policy, log: EvenLog, cost: float, buyers: int, seed: int) -> float:
    """One replay is one life of the policy. Simulated lives show how much they differ."""
    offers = np.bincount(log.picks, minlength=len(log.prices)) + 1
    demand = (np.bincount(log.picks, log.sold, len(offers)) + 0.5) / offers
    lived = min(buyers, _MOST_RERUN_BUYERS)
    decide = random_buyers(demand, seed)
    trace = simulate(
        policy,
        log.prices,
        decide,
        buyers=lived,
        runs=_RERUNS,
        cost=cost,
        seed=seed,
        growth=5 * GROWTH,
        checkpoints=1,
    )
    rewards = np.bincount(log.picks, log.rewards, len(offers)) / offers
    return float((trace.offers[-1] @ rewards / lived).var(ddof=1))
