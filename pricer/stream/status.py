"""What Redis holds, for `pricer status`."""

from dataclasses import dataclass

from msgspec.structs import astuple

from pricer.catalog import Catalog
from pricer.engine.account import Account
from pricer.engine.state import Inputs
from pricer.stream.settings import Settings
from pricer.stream.store import open_store


@dataclass
class Status:
    accounts: dict[str, Account]
    inputs: Inputs
    watermark: int  # of the partition that is furthest behind


async def read_status(settings: Settings, catalog: Catalog) -> Status:
    async with open_store(settings) as store:
        layout = await store.layout(catalog.currency)
        if layout is None:
            return Status({}, Inputs(), 0)
        accounts = await store.accounts(layout.partitions)
        progress = await store.progress(layout.partitions)
    inputs = Inputs(*map(sum, zip(*(astuple(each.inputs) for each in progress), strict=True)))
    return Status(accounts, inputs, min(each.watermark for each in progress))
