from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pricer.cli.log_options import reads_a_log
from pricer.cli.options import AsJson, CatalogFile, Seed, connected, run, stop_signal
from pricer.settings import Settings

if TYPE_CHECKING:
    from pricer.catalog import Catalog
    from pricer.evaluate.markets import Market
    from pricer.logs.table import Dialect
    from pricer.storefront.visits import Visit

Rate = Annotated[float, Option(min=0.001, help="Buyers a second.")]
Delay = Annotated[float, Option(min=0, help="Mean seconds from a quote to its outcome.")]
Silent = Annotated[float, Option(min=0, max=1, help="The share of refusals not reported.")]
Deadline = Annotated[float, Option(min=0.001, help="Seconds that a buyer waits for a quote.")]


@connected
@reads_a_log
def traffic(
    settings: Settings,
    dialect: "Dialect",
    catalog: CatalogFile,
    valuations: Annotated[
        Path | None, Option(help="A file with a valuation for each buyer, and maybe a product.")
    ] = None,
    distribution: Annotated[
        str,
        Option(
            help="With no file: lognormal, normal, uniform, exponential or two-segments, "
            "and maybe :TYPICAL:SPREAD."
        ),
    ] = "lognormal",
    buyers: Annotated[
        int | None, Option(min=1, max=10**8, help="[default: the file's, or until Ctrl-C]")
    ] = None,
    rate: Rate = 200,
    delay: Delay = 0,
    silent: Silent = 0,
    deadline: Deadline = 25,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Play a simulated shop against the workers, and print the shop's own tally."""
    import numpy as np

    from pricer.catalog.file import load_catalog
    from pricer.evaluate.markets import named_market
    from pricer.evaluate.panels import read_panels
    from pricer.storefront.visits import simulated

    loaded = load_catalog(catalog)
    markets: dict[str, Market] = {}
    if valuations:
        markets |= read_panels(valuations, dialect, loaded)
    else:
        for name, product in loaded.products.items():
            markets[name] = named_market(
                distribution, [*map(loaded.currency.major, product.prices)]
            )
    visits = simulated(markets, buyers, rate, np.random.default_rng(seed))
    _play(settings, loaded, visits, buyers, delay, silent, deadline, seed, as_json)


@connected
@reads_a_log
def rehearse(
    settings: Settings,
    dialect: "Dialect",
    file: Annotated[Path, Argument(help="A log of valuations, offers or events.")],
    catalog: CatalogFile,
    speed: Annotated[
        float, Option(min=1e-6, help="Times the log's own pace; inf is flat out.")
    ] = 1,
    rate: Annotated[float, Option(min=0.001, help="Buyers a second, if it has no times.")] = 200,
    into: Annotated[
        str | None, Option(help="The namespace to send to. [default: NAMESPACE-rehearsal]")
    ] = None,
    deadline: Deadline = 25,
    as_json: AsJson = False,
) -> None:
    """Replay a log into Kafka, apart from production, to rehearse a deployment."""
    from pricer.catalog.file import load_catalog
    from pricer.cli import views
    from pricer.logs.read import read_log
    from pricer.storefront.visits import logged

    loaded = load_catalog(catalog)
    visits = logged(read_log([file], dialect, loaded), loaded, speed, rate)
    apart = replace(settings, namespace=into or f"{settings.namespace}-rehearsal", topic_names="")
    views.err.print(
        f"Sending {len(visits):,} buyers. They need a worker of their own:\n"
        f"  pricer worker --catalog {catalog} --namespace {apart.namespace} --topic-names ''",
        soft_wrap=True,
    )
    _play(apart, loaded, visits, len(visits), 0, 0, deadline, 0, as_json)


def _play(
    settings: Settings,
    catalog: "Catalog",
    visits: "Iterable[Visit]",
    total: int | None,
    delay: float,
    silent: float,
    deadline: float,
    seed: int,
    as_json: bool,
) -> None:

    import numpy as np

    from pricer.cli import views
    from pricer.storefront.client import Storefront
    from pricer.storefront.traffic import Shop, Tally

    async def play() -> list[Tally]:
        async with Storefront.connect(catalog, settings) as client:
            with views.progress("Buyers", total) as advance:
                shop = Shop(
                    client, np.random.default_rng([seed, 1]), delay, silent, deadline, advance
                )
                shop.closing = stop_signal()
                await shop.run(visits)
        return sorted(shop.tallies.values(), key=lambda tally: tally.product)

    tallies = run(play())
    if as_json:
        views.print_json({"products": tallies})
    else:
        rows = [
            (t.product, f"{t.offers:,}", f"{t.sales:,}", f"{t.revenue:,.2f}", f"{t.unanswered:,}")
            for t in tallies
        ]
        views.out.print(views.table(("Product", "Offers", "Sales", "Revenue", "Unanswered"), rows))
