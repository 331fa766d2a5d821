from typing import Annotated

from typer import Argument

from pricer.cli.catalogs import own_catalog
from pricer.cli.options import AsJson, CatalogFile, connected, run
from pricer.errors import InputError, suggest
from pricer.settings import Settings


@connected
def status(
    settings: Settings,
    catalog: CatalogFile,
    product: Annotated[str | None, Argument(help="Explain this product's price.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show each product's evidence, plan, and revenue against the best fixed price."""
    from pricer.cli import views
    from pricer.engine.appraisal import Appraisal
    from pricer.engine.explain import explain
    from pricer.engine.state import ProductState
    from pricer.engine.summary import whole_shop
    from pricer.stream.status import read_status

    found = run(read_status(settings, own_catalog(settings, catalog)))
    products = found.catalog.products
    if product is not None and product not in products:
        raise InputError(f"There is no product {product!r}. {suggest(product, products)}")
    names, summaries = [product] if product else products, []
    shop = {name: (each, found.states.get(name, ProductState())) for name, each in products.items()}
    appraisal = Appraisal([*shop.values()])
    with views.progress("Products", len(names)) as advance:
        for name in names:
            summaries.append(appraisal.summarise(*shop[name]))
            advance()
    gains = appraisal.gains()
    words = list(explain(products[product], summaries[0], found.paused)) if product else []
    if as_json:
        report = whole_shop(summaries, products, gains) | {
            "inputs": found.inputs,
            "paused": found.paused,
        }
        report |= {"catalog_refused": found.refusal} if found.refusal else {}
        views.print_json(report | ({"explanation": words} if product else {}))
        return
    if words or found.paused:
        views.out.print(*words or ["Everything is paused."], "", sep="\n")
    if not product and gains.shop.lift:
        views.out.print(views.gains(gains, found.catalog.currency.code))
    views.out.print(views.summaries(summaries))
    views.out.print(views.inputs(found.inputs, found.watermark))
