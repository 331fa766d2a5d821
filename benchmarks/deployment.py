"""A throw-away namespace on the servers that scripts/with-servers started."""

import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.live import Live


@contextmanager
def deployment(partitions=12):
    servers = {name: os.environ[name] for name in ("PRICER_KAFKA", "PRICER_REDIS")}
    with tempfile.TemporaryDirectory() as folder, Live(servers, Path(folder)) as live:
        live.variables["PRICER_PARTITIONS"] = str(partitions)
        live.show_logs = False
        yield live


def list_products(live, count, *defaults):
    lines = [
        "[defaults]",
        "prices = { min = 10, max = 48, step = 2 }",
        "list_price = 20",
        *defaults,
    ]
    live.catalog.write_text("\n".join([*lines, *(f"[products.p{n}]" for n in range(count))]))


async def timed_quote(shop, product, deadline):
    began = time.perf_counter()
    await shop.quote(product, deadline=deadline)
    return time.perf_counter() - began
