import gc
from pathlib import Path
from typing import Annotated

from typer import Option

from pricer.cli.options import AnyCatalogFile, StateFile, connected, html_file
from pricer.cli.status import Since, Until, period
from pricer.cli.stored import read_shop
from pricer.settings import Settings


@connected
def report(
    settings: Settings,
    out: Annotated[Path, Option(callback=html_file, help="The page to write.")] = Path(
        "report.html"
    ),
    since: Since = None,
    until: Until = None,
    state: StateFile = None,
    catalog: AnyCatalogFile = None,
) -> None:
    """Write the shop's results as one page, which needs no server."""
    from pricer.evaluate.overview.results import Results
    from pricer.evaluate.report import page
    from pricer.evaluate.report.shop import shop_page

    gc.disable()  # nearly everything that it makes is needed to the end
    shop = read_shop(settings, state, catalog)
    results = Results(shop, *period(since, until, shop))
    page.write(out, "Pricing report", shop_page(results), script="shop.js")
    print(f"Wrote {out}.")
