"""A throw-away namespace on the servers that scripts/with-servers started."""

import json
import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tests.live import Live


@contextmanager
def deployment(partitions=12):
    servers = {name: os.environ[name] for name in ("PRICER_KAFKA", "PRICER_REDIS")}
    with tempfile.TemporaryDirectory() as folder, Live(servers, Path(folder)) as live:
        live.variables["PRICER_PARTITIONS"] = str(partitions)
        live.show_logs = live.forks = False
        yield live


def list_products(live, count, *defaults):
    lines = [
        "[defaults]",
        "prices = { min = 10, max = 48, step = 2 }",
        "list_price = 20",
        *defaults,
    ]
    live.catalog.write_text("\n".join([*lines, *(f"[products.p{n}]" for n in range(count))]))


def own_settings(count, prices):
    """Tables for products that each have their own cost and price list."""
    rng = np.random.default_rng(0)
    for number in range(count):
        low, high = rng.uniform(8, 12), rng.uniform(36, 60)
        listed = np.linspace(low, high, prices).round(2).tolist()
        yield f"[products.p{number}]\nprices = {listed}\ncost = {low * rng.uniform(0, 0.6):.2f}\n"


def as_toml(document):
    def lines(settings):
        plain = {key: each for key, each in settings.items() if not isinstance(each, dict | None)}
        return [f"{key} = {json.dumps(each)}" for key, each in plain.items()]

    tables = {"defaults": document["defaults"]}
    tables |= {f'products."{name}"': own for name, own in document["products"].items()}
    rest = [line for name, own in tables.items() for line in (f"[{name}]", *lines(own))]
    return "\n".join([*lines(document), *rest])


async def timed_quote(shop, product, deadline):
    began = time.perf_counter()
    await shop.quote(product, deadline=deadline)
    return time.perf_counter() - began
