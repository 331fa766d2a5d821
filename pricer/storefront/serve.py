"""A gateway's life: listen, and follow the prices topic and the current catalog."""

import asyncio
import logging
from contextlib import AsyncExitStack, suppress
from functools import partial
from ipaddress import ip_address

from aiohttp import web
from msgspec import DecodeError, json

from pricer.catalog import Catalog
from pricer.errors import InputError, ServiceError
from pricer.events import NextPrice
from pricer.outages import OUTAGES, START_SECONDS, Outages, explain, until_first
from pricer.partitions import partition_of
from pricer.settings import Settings
from pricer.storage.registry import Registry
from pricer.storage.store import open_store
from pricer.storefront.client import Storefront
from pricer.storefront.gateway import Gateway
from pricer.stream import kafka

_read_price = json.Decoder(NextPrice).decode

log = logging.getLogger(__name__)


def check_list_prices(catalog: Catalog) -> None:
    if lacking := [name for name, product in catalog.products.items() if not product.list_price]:
        raise InputError(
            f"products.{lacking[0]}.list_price: the gateway needs one to fall back on. "
            f"Add it ({len(lacking):,} of the products lack one)."
        )


def check_token(host: str, token: str) -> None:
    with suppress(ValueError):
        host = "localhost" if ip_address(host).is_loopback else host
    if host != "localhost" and len(token) < 16:
        raise InputError(
            f"Listening on {host} needs a token of 16 characters or more. "
            "Set PRICER_GATEWAY_TOKEN or --token-file."
        )


async def run_gateway(
    settings: Settings,
    catalog: Catalog,
    stop: asyncio.Event,
    host: str,
    port: int,
    token: str,
    deadline: float,
    capacity: int,
) -> None:
    async with AsyncExitStack() as opened:

        async def connect() -> Storefront:
            return await opened.enter_async_context(Storefront.connect(catalog, settings))

        async def work() -> None:
            client = await Outages().retry("start", connect, START_SECONDS)
            gateway = Gateway(client, token, deadline, capacity)
            runner = web.AppRunner(gateway.app(), access_log=None, shutdown_timeout=6)
            await runner.setup()
            opened.push_async_callback(runner.cleanup)
            try:
                await web.TCPSite(runner, host, port, backlog=1024).start()
            except OSError as error:
                raise ServiceError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
            log.info("Serving http://%s:%d/quotes", host, runner.addresses[0][1])
            following = _follow_prices(settings, gateway), _follow_catalog(settings, client)
            await until_first(client.failure(), *following)

        await until_first(stop.wait(), work())


async def _follow_prices(settings: Settings, gateway: Gateway) -> None:
    while True:
        with suppress(ServiceError, *OUTAGES):  # quotes must go on while Kafka is down
            await _read_prices(settings, gateway)
        await asyncio.sleep(1)


async def _read_prices(settings: Settings, gateway: Gateway) -> None:
    async with kafka.consumer(settings, auto_offset_reset="earliest") as consumer:
        partitions = await kafka.partitions_of(consumer, [settings.topics.prices], wait=30)
        consumer.assign(partitions)
        ends, fetch = (
            await consumer.end_offsets(partitions),
            partial(consumer.getmany, timeout_ms=1000),
        )
        while gateway.client.partitions <= len(partitions):
            fetched = await gateway.client.outages.retry("read prices", fetch)
            for record in (record for records in fetched.values() for record in records):
                name = (record.key or b"").decode(errors="replace")
                # A product's old home keeps its old prices for a while after partitions are added.
                if partition_of(name, len(partitions)) == record.partition:
                    with suppress(DecodeError, UnicodeDecodeError, RecursionError):
                        gateway.prices[name] = _read_price(record.value) if record.value else None
            ends = {tp: end for tp, end in ends.items() if await consumer.position(tp) < end}
            gateway.has_read_prices |= not ends
            await asyncio.sleep(0.1)  # shelf prices need not compete with quotes


async def _follow_catalog(settings: Settings, client: Storefront) -> None:
    """Without Redis the gateway still works, on the last catalog that it knew."""
    file, complaint = client.catalog, ""
    while True:
        try:
            async with open_store(settings) as store:
                registry = Registry(store)
                client.catalog, complaint = await registry.in_force(file) or file, ""
                while True:
                    await asyncio.sleep(0.5)
                    if await registry.has_changed():
                        client.catalog = await registry.in_force() or client.catalog
        except (ServiceError, InputError, *OUTAGES) as error:
            if not complaint:
                log.warning("Not following catalog edits: %s", complaint := explain(error))
        await asyncio.sleep(2)
