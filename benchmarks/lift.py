"""False alarms and power of the lift's interval, watched after every hundred buyers.

python -m benchmarks.lift
"""

import numpy as np

from pricer.demand.lift import lift

STEP = 100


def proven_by(conversion, true_lift, share, buyers, runs=2000, seed=0):
    """At each look: the share of runs whose interval has ever been wholly above zero."""
    rng, shape = np.random.default_rng(seed), (buyers // STEP, runs)
    held_out = rng.binomial(STEP, share, shape)

    def group(offers, rate, price):
        sales = rng.binomial(offers, rate).cumsum(axis=0)
        return np.array([offers.cumsum(axis=0), sales, sales * price, sales * price**2])

    # The pricer sells less often, at a higher price.
    priced = group(STEP - held_out, conversion * (1 + true_lift) / 1.5, 150.0)
    low = lift(priced, group(held_out, conversion, 100.0))[1]
    return np.maximum.accumulate(low > 0).mean(axis=1)


def fixed_size(conversion, true_lift, share):
    """What a two-sided 5% test needs for 80% power, if nobody looks early."""
    priced = conversion * (1 + true_lift) / 1.5
    variance = (1 / priced - 1) / (1 - share) + (1 / conversion - 1) / share
    return 2.8**2 * variance / np.log1p(true_lift) ** 2


if __name__ == "__main__":
    print("conversion  holdout  false alarms  buyers for a 20% lift  a fixed-size test")
    for conversion, share in [(0.02, 0.1), (0.05, 0.1), (0.2, 0.1), (0.05, 0.5)]:
        fixed = fixed_size(conversion, 0.2, share)
        alarms = proven_by(conversion, 0, share, int(min(20 * fixed, 600_000)))[-1]
        needed = STEP * (1 + (proven_by(conversion, 0.2, share, int(3 * fixed)) >= 0.8).argmax())
        print(f"{conversion:10.0%} {share:8.0%} {alarms:13.1%} {needed:22,} {fixed:18,.0f}")
