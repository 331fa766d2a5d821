"""How honest the best-fixed-revenue estimate is, whichever policy set the prices.

python -m benchmarks.estimate [--curves FILE]
"""

import argparse

import numpy as np

from benchmarks.curves import add_curve_options, chosen_curves
from pricer.demand.estimate import Part, estimate
from pricer.demand.shifts import eras
from pricer.evaluate.simulator import random_buyers, simulate
from pricer.policies.auto import Auto
from pricer.policies.base import FOR_GOOD, Plan, Policy
from pricer.policies.thompson import Thompson


class Uniform(Policy, frozen=True):
    holds: int = FOR_GOOD

    def plan(self, evidence, state, rng):
        return Plan(np.full(evidence.offers.shape, 1 / len(evidence.prices)), self.holds)


POLICIES = {"auto": Auto(), "thompson": Thompson(), "uniform": Uniform()}


def errors(policy, curve, runs, buyers, seed):
    """For each run: the estimate's relative error, and whether its interval held the truth."""
    prices, demand = np.array(curve.prices), np.array(curve.buy_probability)
    decide = random_buyers(demand, seed)
    found = simulate(POLICIES[policy], prices, decide, buyers=buyers, runs=runs, seed=seed).evidence
    truth = (prices * demand).max()
    ranges = [
        estimate(
            [Part(era, era, share) for era, share in eras(found[n])], [True] * len(prices)
        ).revenue
        for n in range(runs)
    ]
    return np.array([(middle / truth - 1, low <= truth <= high) for middle, low, high in ranges])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_curve_options(parser)
    options = parser.parse_args()
    for policy in POLICIES:
        misses, covered = np.concatenate(
            [
                errors(policy, curve, options.runs, options.buyers, seed)
                for seed, curve in enumerate(chosen_curves(options))
            ]
        ).T
        print(
            f"{policy:9} mean error {misses.mean():+.2%}  mean absolute error "
            f"{abs(misses).mean():.2%}  interval holds the truth {covered.mean():.1%}"
        )
