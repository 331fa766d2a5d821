"""What Redis holds, for `pricer status` and the like."""

from pricer.catalog import Catalog
from pricer.engine.snapshot import Inputs
from pricer.engine.standing import Standing
from pricer.errors import ServiceError
from pricer.settings import Settings
from pricer.storage.registry import Registry
from pricer.storage.sources import counts_by_topic
from pricer.storage.store import open_store
from pricer.times import wall_clock


class NoCatalog(ServiceError):
    pass


async def read_status(settings: Settings, file: Catalog | None) -> Standing:
    async with open_store(settings) as store:
        registry = Registry(store)
        if (catalog := await registry.in_force(file)) is None:
            raise NoCatalog(f"No catalog is in force in the namespace {settings.namespace}.")
        found = Standing(catalog, wall_clock(), inputs=Inputs(), refusal=registry.refusal)
        if (layout := await store.layout(catalog.currency)) is None:
            return found
        # Progress first, so that the states hold at least the inputs that it reports.
        progress = await store.progress(layout.partitions)
        found.states, found.sources = (
            await store.states(layout.partitions),
            await counts_by_topic(store),
        )
    found.inputs = Inputs.total(each.inputs for each in progress)
    found.watermark = min(each.watermark for each in progress)
    found.paused = any(each.paused for each in progress)
    found.now = max(wall_clock(), *(each.clock for each in progress))
    return found
