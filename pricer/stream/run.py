"""A worker's life: start, watch, and stop within a deadline."""

import asyncio
import gc
import logging
import sys
from contextlib import AsyncExitStack

from pricer.catalog import Catalog
from pricer.errors import ServiceError
from pricer.monitoring.endpoints import serve
from pricer.outages import START_SECONDS, Outages, at_most, until_first
from pricer.settings import Settings
from pricer.storage.registry import Registry, tried_out
from pricer.storage.store import open_store
from pricer.stream.assortment import Assortment
from pricer.stream.partition import Context
from pricer.stream.services import open_services
from pricer.stream.worker import Worker

_STOP_SECONDS = 5

log = logging.getLogger(__name__)


async def run_worker(
    settings: Settings,
    file: Catalog | None,
    stop: asyncio.Event,
    *,
    partitions: int | None,
    host: str,
    port: int | None,
    patience: float,
    accept_loss: bool,
) -> None:
    """Returns once `stop` is set. Raises on any failure, for a supervisor to restart."""
    currency = file.currency if file else None
    async with serve(host, port) as endpoints, AsyncExitStack() as opened:

        async def start() -> Worker:
            async with open_store(settings) as store:
                if file and not await store.layout():
                    tried_out(file)  # a first start has no other to fall back on
            async with AsyncExitStack() as attempt:
                services = await attempt.enter_async_context(
                    open_services(settings, currency, partitions, as_worker=True)
                )
                registry = Registry(services.store)
                if own := file and await registry.if_safe(file):
                    await registry.install(own, "a worker started with it", only_if_new=True)
                context = Context(
                    services,
                    Assortment(await registry.take_up(own), services.partitions),
                    accept_loss,
                )
                opened.push_async_exit(attempt.pop_all())
            return Worker(context, registry)

        async def work() -> None:
            worker = await Outages().retry("start", start, START_SECONDS)
            opened.push_async_callback(lambda: at_most(_STOP_SECONDS, _leave(worker, stop)))
            endpoints.metrics, endpoints.trouble = worker.metrics, worker.trouble
            # A batch makes thousands of short-lived objects, and each collection would visit all.
            gc.freeze()
            gc.set_threshold(200_000, 20, 100)
            sys.setswitchinterval(0.0005)  # or each hop to Faust's consumer thread can wait 5 ms
            watch = _watch(worker, settings, patience)
            await until_first(_run_faust(worker), watch, worker.app.failure, *worker.chores())

        await until_first(stop.wait(), work())


async def _run_faust(worker: Worker) -> None:
    await worker.app.start()
    await worker.app.wait_until_stopped()
    raise ServiceError(f"Faust stopped: {worker.app.crash_reason!r}")


async def _watch(worker: Worker, settings: Settings, patience: float) -> None:
    while worker.silence()[0] < patience:
        await asyncio.sleep(0.5)
    raise ServiceError(
        f"No progress for {patience:g} s with Kafka at {settings.kafka} and Redis at "
        f"{settings.redis_address}: {worker.silence()[1]}. Exiting, to be restarted."
    )


async def _leave(worker: Worker, stop: asyncio.Event) -> None:
    """Leaving the group hands our partitions on at once, with no session timeout."""
    log.info("Stopping")
    if stop.is_set():
        await worker.busy.acquire()
        await worker.tell_group()
    await worker.leave_group()
