from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pricer.cli.log_options import reads_a_log
from pricer.cli.market_options import MarketOptions, in_a_market
from pricer.cli.options import AsJson, Cost, Policies, Prices, ReportFile, Seed, read_prices
from pricer.errors import InputError, plain, suggest

if TYPE_CHECKING:
    from pricer.evaluate.curves import Curve
    from pricer.logs.table import Dialect

_DEFAULT_POLICIES = ["auto", "thompson", "ucb-hoeffding", "etc"]


@reads_a_log
@in_a_market
def simulate(
    dialect: "Dialect",
    market: MarketOptions,
    catalog: Annotated[
        Path | None, Option(help="Play this whole catalog, in made-up markets.")
    ] = None,
    shop: Annotated[
        int | None, Option(min=1, max=100_000, help="Play a made-up shop of so many products.")
    ] = None,
    views: Annotated[
        float | None,
        Option(min=1, max=10**7, help="The shop's in a day. [default: 30 for each product]"),
    ] = None,
    conversion: Annotated[
        float | None, Option(min=1e-5, max=0.5, help="The shop's, by view. [default: 0.02]")
    ] = None,
    policy: Policies = None,
    distribution: Annotated[
        str | None,
        Option(
            help="lognormal, normal, uniform, exponential or two-segments, "
            "and maybe :TYPICAL:SPREAD. [default: lognormal]"
        ),
    ] = None,
    valuations: Annotated[
        Path | None, Option(help="Draw buyers from this file of valuations.")
    ] = None,
    curves: Annotated[
        Path | None, Option(help="JSON curves, each with `prices` and `buy_probability`.")
    ] = None,
    only: Annotated[str | None, Option(help="Just this curve or product of the file.")] = None,
    prices: Prices = None,
    cost: Cost = 0,
    buyers: Annotated[int, Option(min=1, max=10**8, help="In each run.")] = 20_000,
    runs: Annotated[
        int | None,
        Option(min=2, max=2000, help="For each policy and market. [default: 30, or 4 for a shop]"),
    ] = None,
    delay: Annotated[int, Option(min=0, max=10**5, help="Buyers until an outcome is heard.")] = 0,
    seed: Seed = 0,
    report: ReportFile = None,
    as_json: AsJson = False,
) -> None:
    """Compare policies on the same simulated buyers, or see what a whole shop would gain."""
    weather, limits, stock, related, days = market
    if catalog or shop:
        from pricer.cli.simulate_shop import simulate_shop

        one_product = policy, distribution, valuations, curves, only, prices, cost, delay, report
        if any([*one_product, limits, stock, related, weather != type(weather)(weather.days)]):
            raise InputError("A shop takes only --views, --conversion, --days, --runs and --seed.")
        if catalog and shop:
            raise InputError("Give --catalog or --shop, not both.")
        source, length = catalog or shop or 0, max(round(days or 90), 1)
        simulate_shop(source, views, conversion, length, runs or 4, seed, as_json)
        return
    if views or conversion:
        raise InputError("--views and --conversion are for a whole shop. Add --catalog or --shop.")

    from pricer.cli import views as shown
    from pricer.evaluate.comparison import Trial, compare, overall, read_policy
    from pricer.evaluate.wording import percent_range

    runs = runs or 30
    usual = ["auto"] if limits and limits.change_cost else _DEFAULT_POLICIES
    policies = {text: read_policy(text, buyers, limits) for text in policy or usual}
    if stock is None and any(text.startswith("besbes-zeevi") for text in policies):
        raise InputError("besbes-zeevi needs --stock.")
    markets = _markets(distribution, valuations, curves, prices, dialect)
    if only is not None:
        names = [each.name for each in markets]
        if only not in names:
            raise InputError(f"--only: there is no {only!r}. {suggest(only, names)}")
        markets = [markets[names.index(only)]]
    trial = Trial(
        buyers, runs, cost, delay, stock, limits.change_cost if limits else 0, related, weather
    )
    with shown.progress("Buyers", buyers * len(policies) * len(markets)) as advance:
        comparisons = [
            compare(each, policies, trial, seed + number, advance)
            for number, each in enumerate(markets)
        ]

    ranking, first = overall(comparisons), comparisons[0]
    where = (
        f"{len(markets)} markets"
        if markets[1:]
        else f"{first.name} (best price {first.best_price:g})"
    )
    setup = f"{runs} runs of {buyers:,} buyers on {where}."
    if as_json:
        by_market = [
            {"market": each.name, "best_price": each.best_price, "policies": each.results()}
            for each in comparisons
        ]
        shown.print_json(
            {"buyers": buyers, "runs": runs, "share_lost": ranking, "markets": by_market}
        )
    else:
        rows = [(name, f"{s.estimate:.2%}", percent_range(s)) for name, s in ranking.items()]
        shown.out.print(plain(setup))
        shown.out.print(shown.table(("Policy", "Share lost", "95% interval"), rows))
    if report:
        from pricer.evaluate.report import page
        from pricer.evaluate.report.simulation import simulation_page

        page.write(report, "Pricing policies compared", simulation_page(comparisons, setup))


def _markets(
    distribution: str | None,
    valuations: Path | None,
    curves: Path | None,
    prices: str | None,
    dialect: "Dialect",
) -> "list[Curve]":
    import numpy as np

    from pricer.evaluate.curves import Curve, read_curves
    from pricer.evaluate.markets import Market, named_market, price_grid

    if sum(source is not None for source in (distribution, valuations, curves)) > 1:
        raise InputError("Give only one of --distribution, --valuations and --curves.")
    if curves:
        if prices:
            raise InputError("A curve has its own prices. Leave out --prices.")
        return read_curves(curves)
    listed = read_prices(prices) if prices else None
    markets: dict[str, Market]
    if valuations:
        from pricer.evaluate.panels import read_panels

        markets = dict(read_panels(valuations, dialect))
    else:
        name = distribution or "lognormal"
        markets = {name: named_market(name, listed or [100])}
    return [
        Curve(grid, market.demand(np.array(grid)).tolist(), name)
        for name, market in markets.items()
        for grid in [listed or price_grid(market)]
    ]
