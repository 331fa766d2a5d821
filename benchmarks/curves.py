"""Generate demand curves to tune and compare policies on.

    python -m benchmarks.curves --count 50 --seed 7 > curves.json

The valuation families differ on purpose from the one in `auto`'s prior.
"""

import argparse
from pathlib import Path

import numpy as np
from msgspec import json
from scipy import stats

from pricer.evaluate.curves import Curve, read_curves

KINDS = ("smooth", "segments", "cliffs", "smooth", "rough")
LISTS = ("narrow", "wide", "narrow", "ladder", "narrow", "wide", "ladder", "narrow", "missed")
GRID = np.geomspace(0.01, 30, 4000)


def smooth(rng):
    family = [
        stats.lognorm(rng.uniform(0.2, 0.9)),
        stats.weibull_min(rng.uniform(1, 4)),
        stats.gamma(shape := rng.uniform(1.5, 10), scale=1 / shape),
        stats.logistic(1, rng.uniform(0.12, 0.5)),
        stats.norm(1, rng.uniform(0.2, 0.6)),
        stats.uniform(0, 2),
    ][rng.integers(6)]
    return family.sf(GRID)


def segments(rng):
    share = rng.uniform(0.15, 0.6)
    thrifty = stats.lognorm(rng.uniform(0.1, 0.35)).sf(GRID)
    lavish = stats.lognorm(rng.uniform(0.1, 0.35), scale=rng.uniform(1.6, 3.5)).sf(GRID)
    return (1 - share) * thrifty + share * lavish


def with_drops(rng, count, least, most):
    demand = smooth(rng)
    peak = GRID[np.argmax(GRID * demand)]
    for place in peak * np.exp(rng.normal(0.05, 0.45, count)):
        demand = demand * np.where(place < GRID, 1 - rng.uniform(least, most), 1)
    return demand


SHAPES = {
    "smooth": smooth,
    "segments": segments,
    "cliffs": lambda rng: with_drops(rng, rng.integers(1, 4), 0.1, 0.45),
    "rough": lambda rng: with_drops(rng, 14, 0.0, 0.09),  # valuations heaped on round numbers
}


def price_list(rng, layout, peak):
    count = rng.choice([6, 10, 20, 20, 40])
    if layout == "wide":
        top = peak * rng.uniform(1.2, 3.5)
        return np.linspace(top / max(count, 10), top, max(count, 10))
    span = np.log(rng.uniform(3, 6.5) if layout == "ladder" else rng.uniform(1.5, 2.5))
    place = rng.uniform(0.05, 0.95)
    if layout == "missed":
        place = rng.choice([rng.uniform(-0.5, 0), rng.uniform(1, 1.8)])
    low = peak * np.exp(-place * span)
    return (np.geomspace if layout == "ladder" else np.linspace)(low, low * np.exp(span), count)


def generate(count, seed):
    rng = np.random.default_rng(seed)
    for number in range(count):
        kind, layout = KINDS[number % len(KINDS)], LISTS[number % len(LISTS)]
        demand = SHAPES[kind](rng)
        prices = price_list(rng, layout, GRID[np.argmax(GRID * demand)])
        interested = rng.uniform(0.4, 1) if rng.random() < 0.65 else rng.uniform(0.03, 0.15)
        yield Curve(
            np.round(prices * np.exp(rng.uniform(2.5, 5.5)), 2).tolist(),
            np.round(interested * np.interp(prices, GRID, demand), 6).tolist(),
            f"{kind}-{layout}-{number:02}",
        )


def add_curve_options(parser, runs=10):
    parser.add_argument("--curves", type=Path, help="by default, generated ones")
    parser.add_argument("--count", type=int, default=50, help="of generated curves")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--buyers", type=int, default=20_000)
    parser.add_argument("--runs", type=int, default=runs)


def chosen_curves(options):
    return (
        read_curves(options.curves)
        if options.curves
        else list(generate(options.count, options.seed))
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(json.encode(list(generate(arguments.count, arguments.seed))).decode())
