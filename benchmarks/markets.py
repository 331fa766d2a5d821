"""`auto` with shifting demand, limited stock and few price changes.

python -m benchmarks.markets shifts|fall|swings|stock|changes [--curves FILE]
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.curves import add_curve_options, chosen_curves
from pricer import Pricer
from pricer.evaluate.comparison import Trial, compare, read_policy
from pricer.evaluate.curves import Curve
from pricer.evaluate.world import Weather
from pricer.policies.shelf import ChangeLimits

STEADFAST = "auto(adapt=false)"
BASELINES = [f"sliding-ucb(buyers={n}, alpha={a})" for n in (5000, 20_000) for a in (0.01, 0.04)]
BASELINES += [f"discounted-thompson(half_life={n})" for n in (2000, 6000, 20_000)]


def lost(names, curves, trial, seed=0, limits=None, shift=None):
    """Each policy's mean share lost. Valuations shift up and down on alternate curves."""
    found = {name: [] for name in names}
    for number, curve in enumerate(curves):
        if shift:
            weather = replace(trial.weather, shift=shift ** (1 if number % 2 else -1))
            trial = replace(trial, weather=weather)
        for name in names:
            # Policies that plan for each buyer are held for 0.5% of growth, to save time.
            comparison = compare(
                curve,
                {name: read_policy(name, trial.buyers, limits)},
                replace(trial, growth=0.005),
                seed + number,
            )
            found[name].append(comparison.share_lost(name).mean())
    return {name: np.mean(shares) for name, shares in found.items()}


def show(title, shares):
    print(
        title,
        *(f"  {name:42} {share:6.2%}" for name, share in shares.items()),
        sep="\n",
        flush=True,
    )


def shifts(options):
    for gradual in (False, True):
        trial = Trial(2 * options.buyers, options.runs, weather=Weather(20, gradual=gradual))
        names = ["auto", STEADFAST, *BASELINES]
        shares = lost(names, chosen_curves(options), trial, options.seed, shift=1.5)
        show(f"Valuations move by a factor of 1.5, {'gradually' if gradual else 'at once'}", shares)


def after_a_fall(seed):
    """Valuations fall by 45% after 20,000 buyers. The share lost from 10,000 to 20,000 later."""
    prices, luck = np.arange(10.0, 201, 5), np.random.default_rng(seed)
    interested, scale, sharpness = luck.uniform([0.3, 120, 2], [1, 180, 8])
    before, after = interested * np.exp(-((prices / scale / np.c_[[1, 0.55]]) ** sharpness))
    pricer, offered = Pricer(prices, seed=seed), []
    for hour in range(500):
        quotes, demand = pricer.quote_many(80, ts=hour * 3_600_000), before if hour < 250 else after
        offered.append(picks := prices.searchsorted(quotes.prices))
        pricer.record_many(quotes.ids, luck.random(80) < demand[picks])
    return 1 - (prices * after)[offered[375:]].mean() / (prices * after).max()


def fall(options):
    shares = [after_a_fall(options.seed + number) for number in range(options.count)]
    show("After valuations fall by 45%", {"mean": np.mean(shares), "worst": max(shares)})


def swings(options):
    # Scaled down so that a swing fits under 1, and both markets have the same mean conversion.
    curves = [
        Curve(c.prices, (np.array(c.buy_probability) / max(1.3 * c.buy_probability[0], 1)).tolist())
        for c in chosen_curves(options)
    ]
    for title, weather in {
        "Steady": Weather(),
        "Swinging 30% daily, 10 days": Weather(10, swing=0.3),
        "Swinging 30% daily, 3 days": Weather(3, swing=0.3),
    }.items():
        trial = Trial(options.buyers, options.runs, weather=weather)
        show(title, lost(["auto", STEADFAST], curves, trial, options.seed))


def fluid_loss(name, demand, stock_per_buyer, size, runs, seed=0):
    """Against the known-demand optimum over the whole range of prices."""
    prices, fine = np.linspace(0.25, 10, 40), np.linspace(0.25, 10, 4000)
    optimum = size * (fine * np.minimum(demand(fine), stock_per_buyer)).max()
    earned = []
    for season in range(seed, seed + 8):
        buyers = np.random.default_rng(season).poisson(size)
        trial = Trial(buyers, runs, stock=round(stock_per_buyer * size))
        curve = Curve(prices.tolist(), demand(prices).tolist())
        earned.append(
            compare(curve, {name: read_policy(name, size)}, trial, season).earned[name][-1]
        )
    return 1 - np.mean(earned) / optimum


DEMANDS = {"linear": lambda p: 1 - p / 10.5, "exponential": lambda p: np.exp(-p / 3)}


def stock(options):
    for shape, demand in DEMANDS.items():
        for label, per_buyer in {"tight": 0.2, "loose": 0.7}.items():
            for size in (100, 1000, 10_000, 100_000):
                ours, theirs = (
                    fluid_loss(name, demand, per_buyer, size, options.runs, options.seed)
                    for name in ("auto", "besbes-zeevi")
                )
                print(f"{shape:12} {label} {size:7,}  auto {ours:6.2%}  besbes-zeevi {theirs:6.2%}")


def changes(options):
    names = ["auto", "etc", "etc(trials=60)", "etc(trials=400)"]
    trial, limits = Trial(options.buyers, options.runs), ChangeLimits(max_changes=10)
    show("At most 10 changes", lost(names, chosen_curves(options), trial, options.seed, limits))


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (shifts, fall, swings, stock, changes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", choices=benchmarks)
    add_curve_options(parser, runs=6)
    options = parser.parse_args()
    benchmarks[options.which](options)
