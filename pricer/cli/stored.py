"""A shop as it stands, in Redis or in a state file."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pricer.cli.catalogs import own_catalog
from pricer.cli.options import run
from pricer.errors import InputError, ServiceError, suggest
from pricer.settings import Settings

if TYPE_CHECKING:
    from pricer.catalog import Catalog, Product
    from pricer.engine.standing import Standing


def read_shop(settings: Settings, state: Path | None, catalog: Path | None = None) -> "Standing":
    """The catalog's file stands in only until one has been applied."""
    if state:
        from pricer.api.files import read_standing

        return read_standing(state)

    from pricer.stream.status import NoCatalog, read_status

    try:
        return run(read_status(settings, None))
    except ServiceError as error:
        file = catalog and own_catalog(settings, catalog)  # if that is wrong, say so first
        if not (file and isinstance(error, NoCatalog)):
            raise
        return run(read_status(settings, file))


def product_named(catalog: "Catalog", name: str) -> "Product":
    """A variant's name will do."""
    if product := catalog.products.get(catalog.items.get(name, name)):
        return product
    raise InputError(f"There is no product {name!r}. {suggest(name, catalog.products)}")


def in_category(catalog: "Catalog", name: str) -> "Sequence[Product]":
    if members := [each for each in catalog.products.values() if each.category == name]:
        return members
    known = {each.category for each in catalog.products.values() if each.category}
    hint = suggest(name, known) if known else "No product has one."
    raise InputError(f"There is no category {name!r}. {hint}")
