"""How often replay's 95% intervals hold the truth, on simulated logs.

python -m benchmarks.off_policy
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.curves import add_curve_options, chosen_curves
from pricer import Pricer
from pricer.evaluate.replay.analysis import analyse
from pricer.evaluate.replay.answer import Question
from pricer.evaluate.simulator import random_buyers, simulate
from pricer.logs.read import read_log
from pricer.logs.table import Dialect
from pricer.policies import make_policy

LOGGERS = ("uniform", "skewed", "auto")


def write_log(path, logger, curve, buyers, seed):
    prices, demand = np.array(curve.prices), np.array(curve.buy_probability)
    rng = np.random.default_rng(seed)
    if logger == "auto":
        pricer, parts = Pricer(prices, seed=seed), []
        for size in np.diff(np.geomspace(1, buyers + 1, 120).round().astype(int)):
            quotes = pricer.quote_many(size)
            bought = rng.random(size) < np.interp(quotes.prices, prices, demand)
            pricer.record_many(quotes.ids, bought)
            parts.append((quotes.prices, bought, quotes.probabilities))
        offered, bought, probability = map(np.concatenate, zip(*parts, strict=True))
    else:
        shares = np.geomspace(1, 8 if logger == "skewed" else 1, len(prices))
        shares /= shares.sum()
        picks = rng.choice(len(prices), buyers, p=shares)
        offered, bought, probability = (
            prices[picks],
            rng.random(buyers) < demand[picks],
            shares[picks],
        )
    frame = pl.DataFrame({"price": offered, "bought": bought, "probability": probability})
    frame.with_columns(time=1_700_000_000 + pl.int_range(pl.len())).write_csv(path)


def holds_truth(logger, curves, buyers, runs, folder):
    """By estimator: whether each interval held the truth."""
    held, path = defaultdict(list), folder / "log.csv"
    for seed, curve in enumerate(curves * runs):
        write_log(path, logger, curve, buyers, seed)
        [answer] = analyse(read_log([path], Dialect()), Question(["auto"], seed=seed))
        prices, demand = np.array(curve.prices), np.array(curve.buy_probability)
        truth = dict(zip(curve.prices, prices * demand, strict=True))
        found = [
            (name, getattr(v, name), truth[v.price])
            for v in answer.fixed_prices
            for name in ("self_normalised", "doubly_robust")
        ]
        best = max(truth[row.price] for row in answer.summary.prices)
        found.append(("best_fixed_revenue", answer.summary.best_fixed_revenue, best * buyers))
        for value in answer.policies if logger != "auto" else ():
            decide = random_buyers(demand, seed)
            lives = simulate(
                make_policy("auto", {}), prices, decide, buyers=value.buyers, runs=20, seed=seed + 1
            )
            earned = (lives.offers[-1] @ (prices * demand)).mean() / value.buyers
            found.append(("rejection_replay", value.reward_per_buyer, earned))
        for name, interval, true in found:
            if interval:
                held[name].append(interval.low - 1e-9 <= true <= interval.high + 1e-9)
    return held


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_curve_options(parser, runs=4)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for logger in LOGGERS:
            held = holds_truth(
                logger, chosen_curves(options), options.buyers, options.runs, Path(folder)
            )
            print(
                f"{logger:8}",
                *(f"{name} {np.mean(h):.1%} of {len(h):,};" for name, h in held.items()),
            )
