"""A gateway's life: listen, and follow the current catalog."""

import asyncio
import logging
from contextlib import AsyncExitStack, suppress
from ipaddress import ip_address

from aiohttp import web

from pricer.catalog import Catalog
from pricer.errors import InputError, ServiceError
from pricer.outages import OUTAGES, START_SECONDS, Outages, explain, until_first
from pricer.settings import Settings
from pricer.storage.registry import Registry
from pricer.storage.store import open_store
from pricer.storefront.client import Storefront
from pricer.storefront.gateway import Gateway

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
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    async with AsyncExitStack() as opened:

        async def connect() -> Storefront:
            return await opened.enter_async_context(
                Storefront.connect(catalog, settings, needs_topics=False)
            )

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
            await until_first(client.failure(), _follow_catalog(settings, client))

        await until_first(stop.wait(), work())


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a broken body again, after its sender has been told."""
    return not (record.exc_info and isinstance(record.exc_info[1], web.RequestPayloadError))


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
