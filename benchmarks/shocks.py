"""What a shock costs one product over the next ten days, beside a calm run with the same buyers.

    python -m benchmarks.shocks [SHOCK ...] [--shelf] [--runs 24]

Each run has a generated curve, 2,000 buyers a day, 5% to 30% of whom buy at the best price, and
a shock on one of its first five days. Refusals are reported in every other run.
"""

import argparse
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchmarks.curves import generate
from pricer import Pricer
from pricer.demand.evidence import Array
from pricer.times import DAY

STEPS = 48  # in a day
BUYERS = 42  # in a step
HOUR = STEPS // 24
SHOCKS = ("crawler", "big-order", "wholesale", "campaign", "lost-outcomes")
CAMPAIGN_LIFT, CAMPAIGN_STEPS = 1.8, 7 * STEPS


@dataclass(frozen=True)
class Market:
    prices: Array
    demand: Array
    shock_at: int  # a step
    reports_refusals: bool
    seed: int

    def shortfall(self, prices):
        rewards = self.prices * self.demand
        return 1 - rewards[self.prices.searchsorted(prices)] / rewards.max()


class Run(NamedTuple):
    losses: Array  # the share lost in each step, in expectation
    named: list[float]  # what the summary's best price would lose, at each step asked for


def markets(count, seed):
    rng = np.random.default_rng([seed, 1])
    for number, curve in enumerate(generate(count, seed)):
        prices, demand = np.array(curve.prices), np.array(curve.buy_probability)
        demand *= rng.uniform(0.05, 0.3) / demand[(prices * demand).argmax()]
        at = int(rng.integers(STEPS // 2, 5 * STEPS))
        yield Market(prices, demand / max(demand[0], 1), at, number % 2 == 0, seed * count + number)


def judged(market, shock):
    """Ten days from the shock's start, or from the end of the campaign's pin."""
    start = market.shock_at + CAMPAIGN_STEPS * (shock == "campaign")
    return slice(start, start + 10 * STEPS)


def play(market, shock, ends, **settings):
    """Fails unless the books hold every sale that was reported."""
    pricer = Pricer(market.prices, seed=market.seed, **settings)
    luck, sizes = (np.random.default_rng([market.seed, stream]) for stream in (2, 3))
    losses, named, revenue, big_order = [], [], 0.0, shock == "big-order"
    for step in range(max(ends)):
        ts, since = step * DAY // STEPS, step - market.shock_at
        if shock == "campaign" and since in (0, CAMPAIGN_STEPS):
            pricer.pin(None if since else market.prices[len(market.prices) // 8])
        if shock == "crawler" and 0 <= since < HOUR:
            pricer.quote_many(BUYERS * STEPS // HOUR, ts=ts)
        ids, prices, _ = pricer.quote_many(BUYERS, ts=ts)
        lift = CAMPAIGN_LIFT if shock == "campaign" and 0 <= since < CAMPAIGN_STEPS else 1
        bought = luck.random(BUYERS) < lift * market.demand[market.prices.searchsorted(prices)]
        losses.append(market.shortfall(prices).mean())

        units = bought * (_wholesale(sizes) if shock == "wholesale" else 1)
        if big_order and step >= market.shock_at // 10 and bought.any():
            units[bought.argmax()], big_order = 1000, False
        if not (shock == "lost-outcomes" and 0 <= since < 6 * HOUR):
            for id, quantity in zip(ids[units > 1], units[units > 1], strict=True):
                pricer.record(int(id), True, quantity=int(quantity))
            plain = (units <= 1) & (bought | market.reports_refusals)
            pricer.record_many(ids[plain], bought[plain])
            revenue += units @ prices
        if step + 1 in ends:
            summary = pricer.summary()
            assert abs(summary["total_revenue"] - revenue) < 0.005
            named.append(market.shortfall(summary["best_price"] or market.prices[0]))
    return Run(np.array(losses), named)


def _wholesale(rng):
    """Half are under five units, and one in a thousand is over 800."""
    return np.ceil(6 * rng.pareto(1.4, BUYERS)).astype(int)


def compare(market, shocks, **settings):
    """For each shock: the share lost, then what the best price named loses; shocked, then calm."""
    ends = sorted({judged(market, shock).stop for shock in shocks})
    calm = play(market, None, ends, **settings)
    return [
        [
            (run.losses[days].mean(), calm.losses[days].mean()),
            (run.named[0], calm.named[ends.index(days.stop)]),
        ]
        for shock in shocks
        for days in [judged(market, shock)]
        for run in [play(market, shock, [days.stop], **settings)]
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shocks", nargs="*", default=SHOCKS, help=", ".join(SHOCKS))
    parser.add_argument("--shelf", action="store_true", help="one price, changed at most daily")
    parser.add_argument("--runs", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.shocks) - set(SHOCKS):
        parser.error(f"no such shock: {', '.join(unknown)}")
    settings = {"min_interval": "1d"} if options.shelf else {}
    found = [compare(m, options.shocks, **settings) for m in markets(options.runs, options.seed)]
    for shock, (lost, named) in zip(options.shocks, np.moveaxis(found, 0, -1), strict=True):
        extra = 100 * (lost[0] - lost[1])
        print(
            f"{shock:14} lost {lost[0].mean():6.2%}, calm {lost[1].mean():5.2%}: "
            f"{extra.mean():+5.2f} ± {extra.std() / len(extra) ** 0.5:.2f} points, "
            f"at worst {extra.max():+5.1f}. "
            f"The best price named loses {named[0].mean():.2%}, calm {named[1].mean():.2%}"
        )


if __name__ == "__main__":
    main()
