"""A worker's life: start, watch, and stop within a deadline."""

import asyncio
import gc
import logging
import sys
from contextlib import suppress
from typing import Any

from pricer.catalog import Catalog
from pricer.errors import ServiceError
from pricer.stream.endpoints import serve
from pricer.stream.partition import Context
from pricer.stream.registry import Registry
from pricer.stream.services import open_services
from pricer.stream.settings import Settings
from pricer.stream.worker import Worker

_STOP_SECONDS = 5

log = logging.getLogger(__name__)


async def run_worker(
    settings: Settings,
    catalog: Catalog,
    stop: asyncio.Event,
    *,
    partitions: int | None,
    host: str,
    port: int | None,
    patience: float,
    accept_loss: bool,
) -> None:
    """Returns once `stop` is set. Raises on any failure, for a supervisor to restart."""
    async with open_services(settings, catalog.currency, partitions) as services:
        registry = Registry(services.store)
        await registry.install(catalog, "a worker started with it", only_if_new=True)
        worker = Worker(Context(services, await registry.in_force(catalog), accept_loss), registry)
        # A batch makes thousands of short-lived objects, and each collection would visit them all.
        gc.freeze()
        gc.set_threshold(200_000, 20, 100)
        sys.setswitchinterval(0.0005)  # or each hop to Faust's consumer thread can wait 5 ms
        async with serve(worker.metrics, worker.trouble, host, port):
            jobs = (
                stop.wait(),
                _run_faust(worker),
                _watch(worker, settings, patience),
                worker.keep_time(),
                worker.keep_score(),
                worker.keep_kinships(),
                worker.keep_group_informed(),
            )
            tasks: list[asyncio.Future[Any]] = [asyncio.ensure_future(job) for job in jobs]
            done, _ = await asyncio.wait([*tasks, worker.failure], return_when="FIRST_COMPLETED")
            for task in tasks:
                task.cancel()
            await _leave(worker, finish_batch=stop.is_set())
            for finished in done:
                finished.result()


async def _run_faust(worker: Worker) -> None:
    await worker.app.start()
    await worker.app.wait_until_stopped()
    raise ServiceError(f"Faust stopped: {worker.app.crash_reason!r}")


async def _watch(worker: Worker, settings: Settings, patience: float) -> None:
    while worker.silence() < patience:
        await asyncio.sleep(0.5)
    raise ServiceError(
        f"No progress for {patience:g} s with Kafka at {settings.kafka} and Redis at "
        f"{settings.redis_address}. Exiting, to be restarted."
    )


async def _leave(worker: Worker, finish_batch: bool) -> None:
    """Leaving the group hands our partitions on at once, with no session timeout."""
    log.info("Stopping")
    with suppress(TimeoutError):
        async with asyncio.timeout(_STOP_SECONDS):
            if finish_batch:
                await worker.busy.acquire()
                await worker.tell_group()
            await worker.leave_group()
