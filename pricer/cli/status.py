from typing import Annotated

from typer import Argument

from pricer.cli.options import AsJson, CatalogFile, connected, run
from pricer.errors import InputError, suggest
from pricer.stream.settings import Settings


@connected
def status(
    settings: Settings,
    catalog: CatalogFile,
    product: Annotated[str | None, Argument(help="Show this product only.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show each product's evidence, plan, and revenue against the best fixed price."""
    from pricer.catalog import load_catalog
    from pricer.cli import views
    from pricer.engine.account import Account
    from pricer.engine.summary import summarise
    from pricer.stream.status import read_status

    loaded = load_catalog(catalog)
    if product is not None and product not in loaded.products:
        raise InputError(
            f"{catalog} has no product {product!r}. {suggest(product, loaded.products)}"
        )
    found = run(read_status(settings, loaded))
    summaries = [
        summarise(loaded.products[name], found.accounts.get(name, Account()))
        for name in ([product] if product else loaded.products)
    ]
    if as_json:
        views.print_json({"products": summaries, "inputs": found.inputs})
    else:
        views.out.print(views.summaries(summaries))
        views.out.print(views.inputs(found.inputs, found.watermark))
