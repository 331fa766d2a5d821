"""Several policies on the same buyers."""

import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from pricer.demand.evidence import Array
from pricer.engine.summary import Interval
from pricer.errors import InputError
from pricer.evaluate.curves import Curve
from pricer.evaluate.simulator import Trace, simulate
from pricer.evaluate.world import Weather, World
from pricer.policies import make_policy
from pricer.policies.base import Policy
from pricer.policies.shelf import ChangeLimits, Shelved


def read_policy(text: str, horizon: int, limits: ChangeLimits | None = None) -> Policy:
    """NAME, or NAME(OPTION=VALUE, ...). Textbook policies are told the horizon; `auto` is not."""
    name, _, options = text.removesuffix(")").partition("(")
    try:
        table = tomllib.loads(f"options = {{{options}}}")["options"]
        told = None if name == "auto" else max(horizon, 2)
        policy = make_policy(name, table, horizon=told, max_changes=limits and limits.max_changes)
    except tomllib.TOMLDecodeError:
        raise InputError(f"--policy {text}: write options like etc(trials=50).") from None
    except InputError as error:
        raise InputError(f"--policy: {error}") from None
    return Shelved(policy, limits) if limits else policy


def mean_interval(values: Array) -> Interval:
    """The mean over runs, with its 95% interval."""
    mean, runs = float(values.mean()), len(values)
    reach = float(stats.t.ppf(0.975, runs - 1) * values.std(ddof=1) / np.sqrt(runs))
    return Interval(mean, mean - reach, mean + reach)


@dataclass(frozen=True)
class Trial:
    buyers: int = 20_000
    runs: int = 10
    cost: float = 0
    delay: int = 0
    stock: int | None = None
    change_cost: float = 0
    related: bool = False
    weather: Weather = field(default_factory=Weather)
    growth: float = 0.005  # or a policy that plans for each buyer would take minutes


@dataclass(slots=True)
class Comparison:
    name: str
    prices: Array
    demand: Array  # at the end of the first run
    best_price: float  # likewise
    best: Array  # what the best prices earn: (checkpoints, runs)
    earned: dict[str, Array] = field(default_factory=dict)  # by each policy, likewise
    traces: dict[str, Trace] = field(default_factory=dict)

    def regret(self, policy: str) -> Array:
        lost: Array = self.best - self.earned[policy]
        return lost

    def share_lost(self, policy: str) -> Array:
        lost: Array = self.regret(policy)[-1] / self.best[-1]
        return lost

    def results(self) -> list[dict[str, object]]:
        return [
            {
                "policy": policy,
                "share_lost": mean_interval(self.share_lost(policy)),
                "regret": mean_interval(self.regret(policy)[-1]),
                "revenue": mean_interval(trace.sales @ self.prices),
                "price_changes": mean_interval(trace.changes),
            }
            for policy, trace in self.traces.items()
        ]


def compare(
    curve: Curve,
    policies: dict[str, Policy],
    trial: Trial,
    seed: int,
    on_progress: Callable[[int], object] = lambda buyers: None,
) -> Comparison:
    """Against the best price of each moment or, with stock, the best fixed price under it."""
    prices = np.array([price for price in curve.prices if price > trial.cost])
    if not curve.demand(prices).any():
        raise InputError(
            f"{curve.name}: nobody buys at any price above the cost. Try other prices."
        )
    margins, earned, traces = prices - trial.cost, {}, {}
    for name, policy in policies.items():
        policy.check(prices.tolist())
        world = World(curve.demand, prices, trial.weather, trial.buyers, trial.runs, seed)
        traces[name], sales = _run(policy, prices, world, trial, seed, on_progress)
        gone = traces[name].buyers[:, None] / trial.buyers
        earned[name] = sales @ margins - trial.change_cost * traces[name].changes * gone

    visits, demand = world.visits(traces[name].buyers), world.demand[-1, 0]
    best, last = visits @ (world.demand * margins).max(axis=2), demand * margins
    if trial.stock is not None:
        sold = np.minimum(np.tensordot(visits, world.demand, 1), trial.stock) * margins
        chosen = sold[-1].argmax(axis=1)
        best, last = sold[:, np.arange(trial.runs), chosen], sold[-1, 0]
    return Comparison(
        curve.name, prices, demand, float(prices[last.argmax()]), best, earned, traces
    )


def _run(
    policy: Policy,
    prices: Array,
    world: World,
    trial: Trial,
    seed: int,
    on_progress: Callable[[int], object],
) -> tuple[Trace, Array]:
    """Also the sales at each checkpoint: expected ones, free of luck, unless stock can run out."""
    sales, reached = [world.expected_sales.copy()], [0]

    def on_checkpoint(served: int, sold: Array) -> None:
        sales.append((world.expected_sales if trial.stock is None else sold).copy())
        on_progress(served - reached[-1])
        reached.append(served)

    trace = simulate(
        policy,
        prices,
        world.decide,
        buyers=trial.buyers,
        runs=trial.runs,
        cost=trial.cost,
        delay=trial.delay,
        seed=seed,
        growth=trial.growth,
        times=world.times,
        stock=trial.stock,
        related=trial.related,
        on_checkpoint=on_checkpoint,
    )
    return trace, np.array(sales)


def overall(comparisons: Sequence[Comparison]) -> dict[str, Interval]:
    """Each policy's share lost, averaged over the markets, best first."""
    lost = {
        policy: mean_interval(np.mean([each.share_lost(policy) for each in comparisons], axis=0))
        for policy in comparisons[0].traces
    }
    return dict(sorted(lost.items(), key=lambda item: item[1].estimate))
