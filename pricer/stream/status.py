"""What Redis holds, for `pricer status`."""

from dataclasses import dataclass, field

from pricer.catalog import Catalog
from pricer.engine.snapshot import Inputs
from pricer.engine.state import ProductState
from pricer.errors import ServiceError
from pricer.settings import Settings
from pricer.storage.registry import Registry
from pricer.storage.store import open_store


@dataclass
class Status:
    catalog: Catalog  # the one in force
    states: dict[str, ProductState] = field(default_factory=dict)
    inputs: Inputs = field(default_factory=Inputs)
    watermark: int = 0  # of the partition that is furthest behind
    paused: bool = False
    refusal: str | None = None  # why the workers cannot use the catalog applied last


async def read_status(settings: Settings, file: Catalog | None) -> Status:
    async with open_store(settings) as store:
        registry = Registry(store)
        if (catalog := await registry.in_force(file)) is None:
            raise ServiceError(f"No catalog is in force in the namespace {settings.namespace}.")
        layout = await store.layout(catalog.currency)
        if layout is None:
            return Status(catalog)
        # Progress first, so that the states hold at least the inputs that it reports.
        progress = await store.progress(layout.partitions)
        states = await store.states(layout.partitions)
    inputs = Inputs.total(each.inputs for each in progress)
    watermark = min(each.watermark for each in progress)
    paused = any(each.paused for each in progress)
    return Status(catalog, states, inputs, watermark, paused, registry.refusal)
