from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pricer.cli.controls import give
from pricer.cli.log_options import reads_a_log
from pricer.cli.options import AsJson, CatalogFile, connected
from pricer.errors import InputError
from pricer.settings import Settings

if TYPE_CHECKING:
    from pricer.logs.table import Dialect


@connected
@reads_a_log
def warm_start(
    settings: Settings,
    dialect: "Dialect",
    file: Annotated[Path, Argument(help="Any log that `pricer replay` reads.")],
    catalog: CatalogFile,
    weight: Annotated[
        float, Option(min=0, max=1e9, help="The most offers that a product's history counts for.")
    ] = 1000,
    as_json: AsJson = False,
) -> None:
    """Give the live pricer a log's evidence. It replaces any history loaded before."""
    from pricer.catalog.file import load_catalog
    from pricer.cli import views
    from pricer.evaluate.replay.starting import warm_starts
    from pricer.logs.read import read_log

    products = load_catalog(catalog)
    reading = read_log([file], dialect, products)
    found = list(warm_starts(reading, products, weight))
    if not found:
        raise InputError(f"{file} and {catalog} have no product in common.")
    views.err.print(give(settings, lambda _: found, f"from {file}", products))
    weights = {each.product: round(sum(row.offers for row in each.counts)) for each in found}
    skipped = len(reading.products) - len(found)
    if as_json:
        views.print_json({"offers": weights, "products_not_in_catalog": skipped})
    else:
        rows = [(name, f"{offers:,}") for name, offers in weights.items()]
        views.out.print(views.table(("Product", "Counts as offers"), rows))
        if skipped:
            print(f"{skipped:,} of the log's products are not in the catalog.")
