import os
from contextlib import suppress
from typing import Annotated

from typer import Option

from pricer.cli.catalogs import catalog_in_force, own_catalog
from pricer.cli.options import CatalogFile, Host, connected, run, stop_signal
from pricer.errors import ServiceError
from pricer.settings import Settings, secret


@connected
def gateway(
    settings: Settings,
    catalog: CatalogFile,
    host: Host = "127.0.0.1",
    port: Annotated[
        int, Option(envvar="PRICER_GATEWAY_PORT", min=0, max=65535, help="To listen on.")
    ] = 8400,
    token_file: Annotated[
        str, Option(envvar="PRICER_GATEWAY_TOKEN_FILE", help="Or set PRICER_GATEWAY_TOKEN.")
    ] = "",
    deadline_ms: Annotated[
        int, Option(envvar="PRICER_DEADLINE_MS", min=1, max=10_000, help="Then it falls back.")
    ] = 250,
    capacity: Annotated[
        int, Option(envvar="PRICER_CAPACITY", min=1, help="Requests at once, before it says 503.")
    ] = 2000,
) -> None:
    """Serve quotes and take outcomes over HTTP."""
    from pricer.storefront.serve import check_list_prices, check_token, run_gateway

    if file := own_catalog(settings, catalog):
        check_list_prices(file)
    token = secret(os.environ.get("PRICER_GATEWAY_TOKEN", ""), token_file)
    check_token(host, token)
    with suppress(*[ServiceError] if file else []):  # it can do without Redis
        file = catalog_in_force(settings, file)
    if (products := file) is None:
        raise ServiceError(f"No catalog is in force in the namespace {settings.namespace}.")

    async def job() -> None:
        await run_gateway(
            settings, products, stop_signal(), host, port, token, deadline_ms / 1000, capacity
        )

    run(job())
