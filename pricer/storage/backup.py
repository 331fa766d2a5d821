"""Moves state between Redis and an export."""

from collections import ChainMap
from pathlib import Path

from msgspec import json
from msgspec.structs import replace as with_changes

from pricer.catalog import parse_catalog
from pricer.catalog.model import Earlier, as_exported
from pricer.engine.feed import as_it_was
from pricer.engine.regroup import regroup
from pricer.errors import InputError, ServiceError
from pricer.money import Currency
from pricer.partitions import partition_of
from pricer.storage.export import Controls, Export, export_file
from pricer.storage.registry import Registry
from pricer.storage.store import Store
from pricer.storage.stored import Layout, Stored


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


def for_workers(export: Export, count: int) -> Export:
    """A `Shop`'s state has read no topics, and is in one piece."""
    layout, [first, *others], controls = export
    if others or first.offsets or count == 1:
        return export
    currency = Currency(layout.currency, layout.decimals)
    parts = regroup([first.snapshot], count, lambda name: partition_of(name, count), currency)
    return Export(Layout.of(currency, count), list(map(Stored, parts)), controls)


def earlier_in(export: Export) -> Earlier:
    if not (document := export.controls.catalog.get("document")):
        return as_exported
    states = ChainMap(*(stored.snapshot.states for stored in export.partitions))
    return as_it_was(parse_catalog(json.decode(document)), states)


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
