"""Moves state between Redis and an export."""

from pathlib import Path

from msgspec.structs import replace as with_changes

from pricer.errors import InputError, ServiceError
from pricer.storage.export import Controls, Export, export_file
from pricer.storage.registry import Registry
from pricer.storage.store import Store
from pricer.storage.stored import Layout


async def controls_of(store: Store) -> Controls:
    registry = Registry(store)
    return Controls(await registry.dump(), await registry.trail())


async def export_state(store: Store, path: Path) -> Layout:
    """Safe while workers run: each partition is read at one commit."""
    layout = await store.layout()
    if layout is None:
        raise ServiceError(f"Redis holds no state in the namespace {store.namespace}.")
    with export_file(path, layout, await controls_of(store)) as add:
        for number in range(layout.partitions):
            add(await store.load(number))
    return layout


async def import_state(store: Store, export: Export, replace: bool) -> None:
    if (
        not replace
        and (present := await store.layout())
        and await store.holds_offers(present.partitions)
    ):
        raise InputError(
            f"Redis already holds state in the namespace {store.namespace}. "
            "Export it first, then pass --replace."
        )
    await store.replace_layout(with_changes(export.layout, partitions=0))
    await Registry(store).restore(export.controls.catalog, export.controls.audit)
    for number, stored in enumerate(export.partitions):
        await store.replace(number, stored)
    await store.replace_layout(export.layout)
