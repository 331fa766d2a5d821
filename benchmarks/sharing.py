"""Related products and segments, beside peers that share or do not.

python -m benchmarks.sharing products|unrelated|segments
"""

import argparse

import numpy as np

from benchmarks.curves import generate
from benchmarks.peers import BayesianBandits, VowpalWabbit
from benchmarks.regret import play_peer
from pricer import Pricer
from pricer.evaluate.curves import Curve


def relatives(curve, count, spread, rng):
    """Each has its own valuations, scaled by a lognormal factor, and its own conversion."""
    prices = np.array(curve.prices)
    scaled = (curve.demand(prices / scale) for scale in rng.lognormal(0, spread, count))
    return [Curve(curve.prices, (demand * rng.uniform(0.7, 1)).tolist()) for demand in scaled]


def share_lost(family, offers):
    rewards = [np.array(curve.prices) * curve.buy_probability for curve in family]
    return np.mean(
        [1 - counts @ r / counts.sum() / r.max() for counts, r in zip(offers, rewards, strict=True)]
    )


def ours(family, buyers, rng, sharing):
    """Through the Python API. The members take turns, a few buyers at a time."""
    names, seed = [f"m{number}" for number in range(len(family))], int(rng.integers(10**9))
    if sharing == "segments":
        pricers = [Pricer(family[0].prices, segments=names, seed=seed)] * len(family)
    else:
        category = f"family {seed}" if sharing else None
        pricers = [
            Pricer(c.prices, name=n, category=category, seed=seed)
            for c, n in zip(family, names, strict=True)
        ]
    offers, served = [np.zeros(len(curve.prices)) for curve in family], 0
    while (size := min(max(8, served // 20), buyers - served)) > 0:
        for pricer, name, curve, counts in zip(pricers, names, family, offers, strict=True):
            quotes = pricer.quote_many(size, segment=name)
            picks = np.searchsorted(curve.prices, quotes.prices)
            pricer.record_many(
                quotes.ids, rng.random(size) < np.array(curve.buy_probability)[picks]
            )
            counts += np.bincount(picks, minlength=len(counts))
        served += size
    return share_lost(family, offers)


def glm_for_each(family, buyers, rng):
    picks = [
        play_peer(
            BayesianBandits(np.array(c.prices), seed),
            np.array(c.buy_probability),
            rng.random(buyers),
            "prompt",
        )
        for seed, c in enumerate(family)
    ]
    return share_lost(
        family, [np.bincount(each, minlength=len(family[0].prices)) for each in picks]
    )


def glm_for_all(family, buyers, rng):
    """One model, so one price: every member's buyers are alike to it."""
    prices, demand = (
        np.array(family[0].prices),
        np.mean([c.buy_probability for c in family], axis=0),
    )
    picks = play_peer(
        BayesianBandits(prices, 0), demand, rng.random(buyers * len(family)), "prompt"
    )
    return share_lost(family, [np.bincount(picks, minlength=len(prices))] * len(family))


def contextual_bandit(family, buyers, rng, options):
    prices = np.array(family[0].prices)
    peer, offers = VowpalWabbit(prices, 0, f"{options} -q sp"), np.zeros((len(family), len(prices)))
    for _ in range(buyers // 10):
        for number, curve in enumerate(family):
            peer.context = [f"shared |segment s{number}"]
            picks = peer.choose(10)
            peer.learn(picks, rng.random(10) < np.array(curve.buy_probability)[picks])
            offers[number] += np.bincount(picks, minlength=len(prices))
    return share_lost(family, offers)


def contenders(which):
    alone = {"auto alone": lambda *market: ours(*market, None)}
    if which == "segments":
        settings = "--epsilon 0.1 -l 0.005", "--squarecb --gamma_scale 10 -l 0.05"
        peers = {f"VW {s}": lambda *market, s=s: contextual_bandit(*market, s) for s in settings}
        return {"auto with segments": lambda *market: ours(*market, "segments")} | alone | peers
    peers = {"bayesianbandits for each": glm_for_each, "bayesianbandits for all": glm_for_all}
    shared = {"auto in one category": lambda *market: ours(*market, "category")}
    return shared | alone | (peers if which == "products" else {})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", choices=("products", "unrelated", "segments"))
    parser.add_argument("--families", type=int, default=9)
    parser.add_argument("--buyers", type=int, default=2000, help="for each member")
    parser.add_argument("--spread", type=float, default=0.15)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="contenders with this in their name")
    options = parser.parse_args()
    rng, size = np.random.default_rng(options.seed), 8 if options.which == "segments" else 100
    families = [
        list(generate(size, [options.seed, number]))
        if options.which == "unrelated"
        else relatives(curve, size, options.spread, rng)
        for number, curve in enumerate(generate(options.families, options.seed))
    ]
    for name, play in contenders(options.which).items():
        if options.only in name:
            lost = [
                play(family, options.buyers, np.random.default_rng(n))
                for n, family in enumerate(families)
            ]
            print(f"{name:42} {np.mean(lost):6.2%}", flush=True)
