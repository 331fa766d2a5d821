from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pricer.cli.catalogs import catalog_in_force
from pricer.cli.options import AsJson, CatalogFile, connected, run
from pricer.errors import ServiceError
from pricer.settings import Settings

Replace = Annotated[bool, Option("--replace", help="Overwrite the state that Redis holds.")]


@connected
def export(settings: Settings, file: Annotated[Path, Argument(help="The file to write.")]) -> None:
    """Back the state up to a JSON Lines file. Workers can keep running."""
    from pricer.storage.backup import export_state
    from pricer.storage.store import open_store

    async def job() -> int:
        async with open_store(settings) as store:
            return (await export_state(store, file)).partitions

    print(f"Exported {run(job())} partitions to {file}.")


@connected
def import_(
    settings: Settings,
    file: Annotated[Path, Argument(help="An export, or the state of `pricer reprice`.")],
    replace: Replace = False,
    partitions: Annotated[
        int, Option(envvar="PRICER_PARTITIONS", min=1, max=4096, help="For a state that has none.")
    ] = 12,
) -> None:
    """Load an export into Redis. If events have come since it was made, use `rebuild`."""
    from pricer.storage.backup import for_workers, import_state
    from pricer.storage.export import read_export
    from pricer.storage.store import open_store

    exported = for_workers(read_export(file), partitions)

    async def job() -> None:
        async with open_store(settings) as store:
            await import_state(store, exported, replace)

    run(job())
    print(f"Imported {exported.layout.partitions} partitions from {file}.")


@connected
def rebuild(
    settings: Settings,
    catalog: CatalogFile,
    file: Annotated[
        Path | None, Argument(help="The latest export. Without one, the topics must be whole.")
    ] = None,
    replace: Replace = False,
    as_json: AsJson = False,
) -> None:
    """Restore Redis from an export and the topics. Stop the workers first."""
    from pricer.catalog.file import load_catalog
    from pricer.cli import views
    from pricer.storage.backup import earlier_in
    from pricer.storage.export import read_export
    from pricer.stream import rebuild
    from pricer.stream.services import open_services

    exported = read_export(file) if file else None
    products = load_catalog(catalog, partial(earlier_in, exported) if exported else None)
    layout = exported.layout if exported else None
    if layout:
        layout.check(products.currency, str(file))

    async def job() -> dict[str, int]:
        partitions = layout.partitions if layout else None
        async with open_services(settings, products.currency, partitions, create=False) as services:
            done = await rebuild.rebuild(services, products, exported, replace)
        return {name: done[name] for name in ("quotes", "outcomes", "unanswered")}

    done = run(job())
    if as_json:
        views.print_json(done)
    else:
        print(
            f"Applied {done['quotes']:,} quotes and {done['outcomes']:,} outcomes. "
            f"{done['unanswered']:,} arrivals are left for the workers."
        )


@connected
def repartition(
    settings: Settings,
    partitions: Annotated[int, Argument(min=2, max=4096, help="How many there are to be.")],
    file: Annotated[
        Path, Argument(help="Where to export the result. Older exports no longer fit.")
    ],
) -> None:
    """Add partitions to the topics, and move the state to match. Stop the workers first."""
    from pricer.stream import rebuild
    from pricer.stream.services import open_services

    if (catalog := catalog_in_force(settings)) is None:
        raise ServiceError(f"No worker has run in the namespace {settings.namespace} yet.")

    async def job() -> None:
        async with open_services(settings, catalog.currency, create=False) as services:
            await rebuild.repartition(services, catalog, partitions, file)

    run(job())
    print(f"There are now {partitions} partitions, exported to {file}.")
