import logging
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pricer.cli.controls import Note
from pricer.cli.options import AsJson, CatalogFile, connected, run
from pricer.errors import InputError, ServiceError
from pricer.settings import Settings

if TYPE_CHECKING:
    from pricer.catalog import Catalog
    from pricer.catalog.model import Earlier

_MOST_LINES = 200


@connected
def check(settings: Settings, catalog: CatalogFile, as_json: AsJson = False) -> None:
    """Validate a catalog, and show what applying it would change."""
    from pricer.catalog.file import load_catalog
    from pricer.cli import views

    edited = load_catalog(catalog, partial(_earlier, settings, must=False))
    report_problems(edited)
    changes: list[str] | None
    try:
        changes = run(_compare(settings, edited, None))
    except ServiceError as error:
        views.err.print(f"Not compared with a running catalog. {error}", soft_wrap=True)
        changes = None
    if as_json:
        views.print_json({"products": len(edited.products), "changes": changes})
    else:
        print(f"{catalog} is valid: {len(edited.products):,} products.")
        if changes is not None:
            _show(changes)


@connected
def apply(
    settings: Settings, catalog: CatalogFile, note: Note = "", as_json: AsJson = False
) -> None:
    """Make an edited catalog the current one. Workers take it up within a second or two."""
    from pricer.catalog.file import load_catalog
    from pricer.cli import views

    report_problems(edited := load_catalog(catalog, partial(_earlier, settings, must=True)))
    changes = run(_compare(settings, edited, note))
    if as_json:
        views.print_json({"changes": changes})
    else:
        _show(changes)
        print("Applied.")


def own_catalog(settings: Settings, path: Path, applies: bool = False) -> "Catalog | None":
    """None if the file cannot be loaded here but another catalog is in force: a restart goes on."""
    from pricer.catalog.file import load_catalog

    try:
        return load_catalog(path, partial(_earlier, settings, must=applies))
    except InputError as error:
        with suppress(ServiceError):
            if path.exists() and catalog_in_force(settings):
                logging.getLogger(__name__).error("%s Going by the catalog in force.", error)
                return None
        raise error from None


def report_problems(catalog: "Catalog") -> None:
    from pricer.cli.views import plain

    held = (
        f"{p.name} stays at its list price: {p.hold}" for p in catalog.products.values() if p.hold
    )
    for line in (*catalog.notes, *held):
        print(plain(line), file=sys.stderr)


def _earlier(settings: Settings, must: bool) -> "Earlier":
    """Whoever applies an export must know which of its prices are the pricer's own."""
    from pricer.catalog.model import as_exported
    from pricer.engine.feed import as_it_was
    from pricer.stream.status import read_status

    with suppress(*[] if must else [ServiceError]):
        if catalog_in_force(settings):
            found = run(read_status(settings, None))
            return as_it_was(found.catalog, found.states)
    return as_exported


def catalog_in_force(settings: Settings) -> "Catalog | None":
    from pricer.storage.registry import Registry
    from pricer.storage.store import open_store

    async def job() -> "Catalog | None":
        async with open_store(settings) as store:
            return await Registry(store).in_force()

    return run(job())


async def _compare(settings: Settings, edited: "Catalog", apply_with_note: str | None) -> list[str]:
    from pricer.catalog.changes import differences
    from pricer.storage.registry import Registry
    from pricer.storage.store import open_store

    async with open_store(settings) as store:
        await store.layout(edited.currency)
        registry = Registry(store)
        changes = list(differences(await registry.in_force(), edited))
        if apply_with_note is not None:
            await registry.install(edited, apply_with_note, changes=changes[:_MOST_LINES])
    return changes


def _show(changes: list[str]) -> None:
    from pricer.cli.views import plain

    more = [f"And {len(changes) - _MOST_LINES:,} more."] * (len(changes) > _MOST_LINES)
    print(*map(plain, changes[:_MOST_LINES] + more or ["Nothing changes."]), sep="\n")
