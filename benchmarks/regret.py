"""Share of revenue lost while learning: `auto` beside its peers, on the same buyers.

    python -m benchmarks.regret [--curves FILE] [--feedback prompt|delayed|silent] [--list-price]

A ratio is the geometric mean over curves of (the peer's share lost + 0.001) / (ours + 0.001).
"""

import argparse
import json
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from benchmarks.curves import add_curve_options, chosen_curves
from benchmarks.peers import PEERS
from pricer import Pricer
from pricer.evaluate.simulator import simulate
from pricer.policies import make_policy

OURS = ("auto", "ucb-hoeffding")
LAG = 1000  # buyers
# How long purchases and refusals take to be heard.
FEEDBACK = {"prompt": (0, 0), "delayed": (LAG, LAG), "silent": (0, LAG)}


def play_peer(peer, demand, luck, feedback):
    """Each buyer's price index. Buyer t buys if luck[t] is below the demand at that price."""
    picks, sold = np.zeros(len(luck), int), np.zeros(len(luck), bool)
    served = 0
    while served < len(luck):
        end = min(served + max(1, int(served * peer.growth)), len(luck))
        picks[served:end] = peer.choose(end - served)
        sold[served:end] = luck[served:end] < demand[picks[served:end]]
        sales, refusals = (np.arange(max(served - lag, 0), end - lag) for lag in FEEDBACK[feedback])
        heard = np.union1d(sales[sold[sales]], refusals[~sold[refusals]])
        if len(heard):
            peer.learn(picks[heard], sold[heard])
        served = end
    return picks


def play_pricer(policy, prices, demand, luck, seed, list_price, silent):
    """Through `Pricer`, with one buyer a millisecond."""
    pricer = Pricer(
        prices,
        policy=policy,
        horizon=None if policy == "auto" else len(luck),
        list_price=list_price,
        window=f"{LAG}ms",
        seed=seed,
        decimals=4,
    )
    index, picks = {price: n for n, price in enumerate(prices.tolist())}, []
    for now, draw in enumerate(luck.tolist()):
        quote = pricer.quote(ts=now)
        picks.append(index[quote.price])
        if (bought := bool(draw < demand[picks[-1]])) or not silent:
            pricer.record(quote.id, bought, ts=now)
    return picks


def share_lost(name, settings, curve, seed, options):
    prices, demand = np.array(curve.prices), np.array(curve.buy_probability)
    luck = np.random.default_rng([options.seed, seed]).random((options.runs, options.buyers))
    list_price = curve.prices[len(prices) // 2] if options.list_price else None
    silent = options.feedback == "silent"
    # With a list price the shop's model prices it at first, and the simulator has no shop.
    if name in OURS and not silent and not (list_price and options.feedback == "prompt"):
        horizon = None if name == "auto" else options.buyers
        trace = simulate(
            make_policy(name, {}, horizon=horizon, list_price=list_price),
            prices,
            lambda run, first, picks: luck[run, first : first + len(picks)] < demand[picks],
            buyers=options.buyers,
            runs=options.runs,
            delay=FEEDBACK[options.feedback][0],
            seed=seed,
        )
        return trace.share_lost(demand).mean()
    picks = [
        play_pricer(name, prices, demand, row, run, list_price, silent)
        if name in OURS
        else play_peer(PEERS[name](prices, run, **settings), demand, row, options.feedback)
        for run, row in enumerate(luck, seed * options.runs)
    ]
    rewards = prices * demand
    return 1 - rewards[np.array(picks)].mean() / rewards.max()


def ratio(theirs, ours):
    return np.exp(np.log((theirs + 0.001) / (ours + 0.001)).mean())


def show(name, lost, ours, note):
    print(
        f"{name:20} mean {lost.mean():7.2%}  worst {lost.max():7.2%}  "
        f"ratio {ratio(lost, ours):5.2f}  {note or ''}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", default=[*OURS[1:], *PEERS], help="whom to compare with"
    )
    add_curve_options(parser)
    parser.add_argument("--feedback", choices=FEEDBACK, default="prompt")
    parser.add_argument("--list-price", action="store_true", help="the middle price is one")
    parser.add_argument("--peers", type=Path, help="JSON of share lost, by peer and curve name")
    parser.add_argument("--tune", action="store_true", help="try each peer's grid of settings")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    curves = chosen_curves(options)
    print(f"{len(curves)} curves, {options.runs} runs of {options.buyers:,}, {options.feedback}")
    # A process for each curve, since Vowpal Wabbit never frees its examples.
    with Pool(options.jobs, maxtasksperchild=1) as pool:
        for name in ["auto", *(name for name in options.names if name != "auto")]:
            for settings in PEERS[name].grid if options.tune and name in PEERS else [{}]:
                jobs = [(name, settings, curve, n, options) for n, curve in enumerate(curves)]
                lost = np.array(pool.starmap(share_lost, jobs, chunksize=1))
                if name == "auto":
                    ours = lost
                show(name, lost, ours, settings)
    for name, by_curve in json.loads(options.peers.read_text()).items() if options.peers else ():
        show(name, np.array([by_curve[curve.name] for curve in curves]), ours, "as recorded")


if __name__ == "__main__":
    main()
