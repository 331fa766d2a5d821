"""Replay's speed: ten million offers summarised, and policy replay beside River's.

python -m benchmarks.replay
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from pricer.evaluate.replay.analysis import analyse
from pricer.evaluate.replay.answer import Question
from pricer.logs.read import read_log
from pricer.logs.table import Dialect

PRICES = (np.arange(10, 50, 2) - 0.01).round(2)


def offers(count, products):
    rng = np.random.default_rng(0)
    price = rng.choice(PRICES, count)
    return pl.DataFrame(
        {
            "sku": rng.integers(products, size=count),
            "price": price,
            "bought": rng.lognormal(3, 0.5, count) >= price,
        }
    ).with_columns(
        sku=pl.format("SKU-{}", "sku"),
        probability=1 / len(PRICES),
        time=pl.from_epoch(1_700_000_000 + pl.int_range(pl.len())).dt.strftime("%Y-%m-%d %H:%M:%S"),
    )


def write(path, count, products):
    frame = offers(count, products)
    frame.write_parquet(path) if path.suffix == ".parquet" else frame.write_csv(path)


def summarise(path, products):
    # In a process of its own, or the child would start with this one's peak memory.
    subprocess.run([sys.executable, "-m", "benchmarks.replay", path, str(products)], check=True)
    began = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "pricer", "replay", path, "--json"], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    seconds = time.perf_counter() - began
    print(f"{products} products, {path.suffix}: {seconds:.1f} s, {usage.ru_maxrss / 2**20:.2f} GB")


def policy_replay(path, count=2_000_000):
    from river import bandit

    write(path, count, 1)
    reading = read_log([path], Dialect())
    logged, arms = reading.products[0].offers, PRICES.tolist()
    history = [
        (arms, None, price, reward)
        for price, reward in zip(
            logged.prices.round(2).tolist(), (logged.revenue / PRICES[-1]).tolist(), strict=True
        )
    ][:300_000]
    began = time.perf_counter()
    bandit.evaluate_offline(bandit.UCB(delta=0.05, seed=1), history)
    river = len(history) / (time.perf_counter() - began)
    print(f"River UCB     {river:12,.0f} rows a second")
    for policy in ("ucb", "auto", "thompson"):
        began = time.perf_counter()
        [answer] = analyse(reading, Question([policy]))
        rate = count / (time.perf_counter() - began)
        assert answer.policies
        print(f"{policy:13} {rate:12,.0f} rows a second, {rate / river:.0f} times River")


if __name__ == "__main__" and sys.argv[1:]:
    write(Path(sys.argv[1]), 10_000_000, int(sys.argv[2]))
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, products in [("log.csv", 1), ("log.csv", 200), ("log.parquet", 200)]:
            summarise(Path(folder, name), products)
        policy_replay(Path(folder, "small.csv"))
