"""A worker's HTTP face: /metrics and /health."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, disable_created_metrics, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from pricer.errors import ServiceError
from pricer.monitoring.metrics import Metrics

DEFAULT_PORTS = range(9400, 9432)
_REFRESH_SECONDS = 0.06

log = logging.getLogger(__name__)


class _Family(Collector):
    def __init__(self, family: Metric) -> None:
        self._family = family

    def collect(self) -> list[Metric]:
        return [self._family]


async def render(metrics: Metrics) -> bytes:
    """A family at a time, so that quotes go out in between."""
    parts = []
    for family in list(metrics.registry.collect()):
        parts.append(generate_latest(_Family(family)))
        if len(family.samples) > 100:
            await asyncio.sleep(0.001)
    return b"".join(parts)


@dataclass
class Endpoints:
    """The port is taken before there is anything to show, so that a taken one refuses early."""

    metrics: Metrics | None = None
    trouble: Callable[[], str | None] = lambda: "starting"


@asynccontextmanager
async def serve(host: str, port: int | None) -> AsyncIterator[Endpoints]:
    """With no port, takes the first free default one, so that workers can share a machine."""
    shown = Endpoints()

    async def scrape(request: web.Request) -> web.Response:
        if shown.metrics is None:
            return await health(request)
        await shown.metrics.scoreboard.refresh(_REFRESH_SECONDS)
        body = await render(shown.metrics)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def health(request: web.Request) -> web.Response:
        problem = shown.trouble()
        return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

    disable_created_metrics()  # type: ignore[no-untyped-call]
    app = web.Application()
    app.add_routes([web.get("/metrics", scrape), web.get("/health", health)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        ports = DEFAULT_PORTS if port is None else [port]
        for candidate in ports:
            try:
                await web.TCPSite(runner, host, candidate).start()
                break
            except OSError as error:
                if candidate == ports[-1]:
                    raise ServiceError(f"Cannot listen on {host}: {error.strerror}.") from None
        log.info("Serving http://%s:%d/metrics and /health", host, runner.addresses[0][1])
        yield shown
    finally:
        await runner.cleanup()
