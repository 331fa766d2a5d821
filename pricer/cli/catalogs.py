import logging
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pricer.cli.options import AsJson, CatalogFile, Confirmed, Note, StateFile, connected, run
from pricer.errors import InputError, ServiceError, plain
from pricer.settings import Settings

if TYPE_CHECKING:
    from pricer.catalog import Catalog
    from pricer.catalog.model import Earlier
    from pricer.stream.sources.sample import Sample

_MOST_LINES = 200


@connected
def check(
    settings: Settings, catalog: CatalogFile, state: StateFile = None, as_json: AsJson = False
) -> None:
    """Validate a catalog, try its sources, and show what applying it would change."""
    from pricer.api.files import read_standing
    from pricer.catalog.changes import differences
    from pricer.catalog.file import load_catalog
    from pricer.cli import views
    from pricer.engine.feed import as_it_was

    saved = read_standing(state) if state else None
    if saved:
        edited = load_catalog(catalog, lambda: as_it_was(saved.catalog, saved.states), True)
    else:
        edited = load_catalog(catalog, partial(_earlier, settings, patience=None))
    report_problems(edited)
    found: dict[str, Any] = {"products": len(edited.products), "changes": None}
    try:
        if saved:
            found |= {
                "changes": [*differences(saved.catalog, edited)],
                "risks": saved.risks(edited),
            }
        else:
            found |= run(_compare(settings, edited))
    except ServiceError as error:
        views.err.print(f"Not compared with a running catalog. {error}", soft_wrap=True)
    samples = _samples(settings, edited) if edited.sources else []
    if as_json:
        views.print_json(found | ({"sources": samples} if samples else {}))
    else:
        print(f"{catalog} is valid: {len(edited.products):,} products.")
        if found["changes"] is not None:
            _show(found)
        if found.get("risks"):
            print(f"`pricer {'reprice' if saved else 'apply'}` will need --yes.")
        views.out.print(*map(views.sampled, samples), end="")
    if broken := [sample.source for sample in samples if sample.is_broken]:
        raise InputError(f"Nothing would be counted from {' or '.join(broken)}.")


@connected
def apply(
    settings: Settings,
    catalog: CatalogFile,
    confirmed: Confirmed = False,
    note: Note = "",
    as_json: AsJson = False,
) -> None:
    """Make an edited catalog the current one. Workers take it up within a second or two."""
    from pricer.catalog.file import load_catalog
    from pricer.cli import views

    report_problems(edited := load_catalog(catalog, partial(_earlier, settings, patience=0)))
    found = run(_compare(settings, edited, note, confirmed))
    if as_json:
        views.print_json(found)
    else:
        _show(found)
        print("Applied.")


def own_catalog(settings: Settings, path: Path, patience: float | None = None) -> "Catalog | None":
    """None if the file cannot be loaded here but another catalog is in force: a restart goes on."""
    from pricer.catalog.file import load_catalog

    try:
        return load_catalog(path, partial(_earlier, settings, patience))
    except InputError as error:
        with suppress(ServiceError):
            if path.exists() and catalog_in_force(settings):
                logging.getLogger(__name__).error("%s Going by the catalog in force.", error)
                return None
        raise error from None


def report_problems(catalog: "Catalog") -> None:
    held = (
        f"{p.name} stays at its list price: {p.hold}" for p in catalog.products.values() if p.hold
    )
    for line in (*catalog.notes, *held):
        print(plain(line), file=sys.stderr)


def _earlier(settings: Settings, patience: float | None) -> "Earlier":
    """Whoever applies an export must know which of its prices are the pricer's own.

    Others give no `patience`, and do without Redis.
    """
    from pricer.catalog.model import as_exported
    from pricer.engine.feed import as_it_was
    from pricer.outages import Outages
    from pricer.stream.status import NoCatalog, read_status

    with suppress(ServiceError if patience is None else NoCatalog):
        found = run(Outages().retry("start", partial(read_status, settings, None), patience or 0))
        return as_it_was(found.catalog, found.states)
    return as_exported


def catalog_in_force(settings: Settings, file: "Catalog | None" = None) -> "Catalog | None":
    from pricer.storage.registry import Registry
    from pricer.storage.store import open_store

    async def job() -> "Catalog | None":
        async with open_store(settings) as store:
            return await Registry(store).in_force(file)

    return run(job())


async def _compare(
    settings: Settings, edited: "Catalog", apply_with: str | None = None, confirmed: bool = False
) -> dict[str, list[str]]:
    """With a note, it also applies it."""
    from pricer.catalog.changes import check_safe, differences
    from pricer.storage.registry import Registry
    from pricer.storage.store import open_store

    async with open_store(settings) as store:
        await store.layout(edited.currency)
        current = await (registry := Registry(store)).in_force()
        risky = await registry.risks(current, edited)
        if apply_with is not None and not confirmed:
            check_safe(risky)
        changes = list(differences(current, edited))
        if apply_with is not None:
            await registry.install(edited, apply_with, changes=(risky + changes)[:_MOST_LINES])
    return {"changes": changes} | ({"risks": risky} if risky else {})


def _samples(settings: Settings, catalog: "Catalog") -> "list[Sample]":
    from pricer.stream.sources.sample import sample

    try:
        return run(sample(settings, catalog))
    except ServiceError as error:
        print(f"The sources were not tried. {error}", file=sys.stderr)
        return []


def _show(found: dict[str, Any]) -> None:
    from pricer.catalog.changes import in_short

    if risky := found.get("risks"):
        print(f"Look at these first:{in_short(risky)}")
    changes = found["changes"]
    more = [f"And {len(changes) - _MOST_LINES:,} more."] * (len(changes) > _MOST_LINES)
    print(*map(plain, changes[:_MOST_LINES] + more or ["Nothing changes."]), sep="\n")
