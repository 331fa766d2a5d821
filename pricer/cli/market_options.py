"""The simulator's options for stock, shifting demand, few price changes and related products."""

from collections.abc import Callable
from inspect import signature
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

from pricer.cli.options import with_options

if TYPE_CHECKING:
    from pricer.evaluate.world import Weather
    from pricer.policies.shelf import ChangeLimits


class MarketOptions(NamedTuple):
    weather: "Weather"
    limits: "ChangeLimits | None"
    stock: int | None
    related: bool
    days: float | None  # as given


def _market(
    days: Annotated[
        float | None,
        Option(min=1e-3, max=3660, help="How long a run lasts. [default: 10, or 90 for a shop]"),
    ] = None,
    stock: Annotated[int | None, Option(min=1, help="Units for the whole run.")] = None,
    shift: Annotated[
        float, Option(min=0.05, max=20, help="Valuations change by this factor at half time.")
    ] = 1,
    gradual: Annotated[bool, Option("--gradual", help="Spread the shift over the run.")] = False,
    swing: Annotated[float, Option(min=0, max=1, help="Daily swing in conversion, like 0.3.")] = 0,
    max_changes: Annotated[int | None, Option(help="Of price, in a run.")] = None,
    min_interval: Annotated[str | None, Option(help="Between changes, like 6h.")] = None,
    max_step: Annotated[str | None, Option(help="For one change, like 5 or 10%.")] = None,
    change_cost: Annotated[float | None, Option(help="What each change costs.")] = None,
    related: Annotated[
        bool, Option("--related", help="Runs share what they learn, as a category or segments do.")
    ] = False,
    spread: Annotated[
        float, Option(min=0, max=2, help="How much runs' valuations differ, like 0.15.")
    ] = 0,
) -> MarketOptions:
    from pricer.catalog import Section
    from pricer.catalog.parse import parse_change_limits
    from pricer.evaluate.world import Weather

    step = float(max_step) if max_step and max_step.replace(".", "", 1).isdigit() else max_step
    limits = {
        "max_changes": max_changes,
        "min_interval": min_interval,
        "max_step": step,
        "change_cost": change_cost,
    }
    weather = Weather(days or Weather.days, shift, gradual, swing, spread)
    return MarketOptions(weather, parse_change_limits(Section(limits, "--")), stock, related, days)


def in_a_market(command: Callable[..., Any]) -> Callable[..., Any]:
    """Turn a command's `market` parameter into those options."""
    return with_options(command, "market", list(signature(_market).parameters.values()), _market)
