"""Several policies on the same buyers."""

import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from pricer.demand.evidence import Array
from pricer.engine.summary import Interval
from pricer.errors import InputError
from pricer.offline.curves import Curve
from pricer.offline.simulator import Trace, random_buyers, simulate
from pricer.policies import make_policy
from pricer.policies.base import Policy


def read_policy(text: str, horizon: int) -> Policy:
    """NAME, or NAME(OPTION=VALUE, ...). Textbook policies are told the horizon; `auto` is not."""
    name, _, options = text.removesuffix(")").partition("(")
    try:
        table = tomllib.loads(f"options = {{{options}}}")["options"]
        return make_policy(name, table, horizon=None if name == "auto" else max(horizon, 2))
    except tomllib.TOMLDecodeError:
        raise InputError(f"--policy {text}: write options like etc(trials=50).") from None
    except InputError as error:
        raise InputError(f"--policy: {error}") from None


def mean_interval(values: Array) -> Interval:
    """The mean over runs, with its 95% interval."""
    mean, runs = float(values.mean()), len(values)
    reach = float(stats.t.ppf(0.975, runs - 1) * values.std(ddof=1) / np.sqrt(runs))
    return Interval(mean, mean - reach, mean + reach)


@dataclass(slots=True)
class Comparison:
    name: str
    prices: Array
    demand: Array
    cost: float
    traces: dict[str, Trace]

    @property
    def rewards(self) -> Array:
        return (self.prices - self.cost) * self.demand

    @property
    def best_price(self) -> float:
        return float(self.prices[self.rewards.argmax()])

    def share_lost(self, policy: str) -> Array:
        return self.traces[policy].share_lost(self.demand)

    def results(self) -> list[dict[str, object]]:
        return [
            {
                "policy": policy,
                "share_lost": mean_interval(self.share_lost(policy)),
                "regret": mean_interval(trace.regret(self.demand)[-1]),
                "revenue": mean_interval(trace.evidence.sales @ self.prices),
            }
            for policy, trace in self.traces.items()
        ]


def compare(
    curve: Curve,
    policies: dict[str, Policy],
    *,
    buyers: int,
    runs: int,
    cost: float,
    delay: int,
    seed: int,
    on_progress: Callable[[int], object],
) -> Comparison:
    prices, demand = np.array(curve.prices), np.array(curve.buy_probability)
    prices, demand = prices[prices > cost], demand[prices > cost]
    if not demand.any():
        raise InputError(
            f"{curve.name}: nobody buys at any price above the cost. Try other prices."
        )
    traces = {}
    for name, policy in policies.items():
        policy.check(prices.tolist())
        traces[name] = simulate(
            policy,
            prices,
            random_buyers(demand, seed),
            buyers=buyers,
            runs=runs,
            cost=cost,
            delay=delay,
            seed=seed,
            on_progress=on_progress,
        )
    return Comparison(curve.name, prices, demand, cost, traces)


def overall(comparisons: Sequence[Comparison]) -> dict[str, Interval]:
    """Each policy's share lost, averaged over the markets, best first."""
    lost = {
        policy: mean_interval(np.mean([each.share_lost(policy) for each in comparisons], axis=0))
        for policy in comparisons[0].traces
    }
    return dict(sorted(lost.items(), key=lambda item: item[1].estimate))
