from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pricer.cli.options import AsJson, CatalogFile, Seed, connected, run
from pricer.errors import InputError
from pricer.stream.settings import Settings

if TYPE_CHECKING:
    from pricer.catalog import Catalog
    from pricer.offline.markets import Market


@connected
def traffic(
    settings: Settings,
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
    rate: Annotated[float, Option(min=0.001, help="Buyers a second.")] = 200,
    delay: Annotated[float, Option(min=0, help="Mean seconds from quote to outcome.")] = 0,
    silent: Annotated[float, Option(min=0, max=1, help="Share of refusals not reported.")] = 0,
    deadline: Annotated[float, Option(min=0.001, help="Seconds a buyer waits for a quote.")] = 25,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Play a simulated shop against the workers, and print the shop's own tally."""
    import asyncio
    import signal

    import numpy as np

    from pricer.catalog import load_catalog
    from pricer.cli import views
    from pricer.storefront.client import Storefront
    from pricer.storefront.traffic import Shop, Tally, queue_up

    markets = _markets(load_catalog(catalog), valuations, distribution)
    rng = np.random.default_rng(seed)

    async def play() -> list[Tally]:
        async with Storefront.connect(settings) as client:
            with views.progress("Buyers", buyers) as advance:
                shop = Shop(client, rng.spawn(1)[0], rate, delay, silent, deadline, advance)
                for signum in (signal.SIGINT, signal.SIGTERM):
                    asyncio.get_running_loop().add_signal_handler(signum, shop.close)
                await shop.run(queue_up(markets, buyers, rng))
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


def _markets(catalog: "Catalog", valuations: Path | None, distribution: str) -> "dict[str, Market]":
    from pricer.offline.markets import named_market
    from pricer.offline.valuations import read_valuations

    if valuations is None:
        return {
            name: named_market(distribution, [catalog.currency.major(p) for p in product.prices])
            for name, product in catalog.products.items()
        }
    panels = read_valuations(valuations)
    if "" in panels:
        return dict.fromkeys(catalog.products, panels[""])
    if missing := sorted(panels.keys() - catalog.products.keys()):
        raise InputError(f"{valuations}: the catalog has no product {missing[0]!r}. Add it there.")
    return dict(panels)
