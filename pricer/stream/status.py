"""What Redis holds, for `pricer status`."""

from dataclasses import dataclass, field

from msgspec.structs import astuple

from pricer.catalog import Catalog
from pricer.engine.account import Account
from pricer.engine.state import Inputs
from pricer.stream.registry import Registry
from pricer.stream.settings import Settings
from pricer.stream.store import open_store


@dataclass
class Status:
    catalog: Catalog  # the one in force
    accounts: dict[str, Account] = field(default_factory=dict)
    inputs: Inputs = field(default_factory=Inputs)
    watermark: int = 0  # of the partition that is furthest behind
    paused: bool = False


async def read_status(settings: Settings, catalog: Catalog) -> Status:
    async with open_store(settings) as store:
        catalog = await Registry(store).in_force(catalog)
        layout = await store.layout(catalog.currency)
        if layout is None:
            return Status(catalog)
        # Progress first, so that the accounts hold at least the inputs that it reports.
        progress = await store.progress(layout.partitions)
        accounts = await store.accounts(layout.partitions)
    inputs = Inputs(*map(sum, zip(*(astuple(each.inputs) for each in progress), strict=True)))
    watermark = min(each.watermark for each in progress)
    return Status(catalog, accounts, inputs, watermark, any(each.paused for each in progress))
