"""Recorded buyers, as markets."""

from pathlib import Path

from pricer.catalog import Catalog
from pricer.errors import InputError
from pricer.evaluate.markets import Panel
from pricer.logs.model import UNNAMED
from pricer.logs.read import read_log
from pricer.logs.table import Dialect


def read_panels(path: Path, dialect: Dialect, catalog: Catalog | None = None) -> dict[str, Panel]:
    """Recorded buyers by product. If the file names none, they are every catalog product's."""
    reading = read_log([path], dialect)
    panels = {
        log.name: Panel(log.valuations) for log in reading.products if log.valuations is not None
    }
    if not panels:
        raise InputError(f"{path}: there is no `valuation` column. Name one with --column.")
    if catalog:
        reading.check_products(catalog)
    return (
        dict.fromkeys(catalog.products, panels[UNNAMED])
        if catalog and not reading.named
        else panels
    )
