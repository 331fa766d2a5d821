"""How long a daily run of `pricer reprice` takes, on a Shopify export and order lines.

python -m benchmarks.reprice [--products 10000] [--days 90]
python -m benchmarks.reprice --products 60 --compare      a run for every day, beside one `Shop`
"""

import argparse
import csv
import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from pricer import Shop
from pricer.times import DAY, rfc3339, wall_clock


def write_log(path, days, prices, rates, luck):
    with path.open("w") as file:
        file.write("Created at,Lineitem sku,Lineitem price,Lineitem quantity\n")
        for day in days:
            for at in np.flatnonzero(sold := luck.poisson(rates)).tolist():
                file.write(f"{rfc3339(day * DAY)},sku-{at},{prices[at]},{sold[at]}\n")
    return sold


def main(folder, products, days, compare):
    def pricer(*arguments):
        began, command = time.perf_counter(), [sys.executable, "-m", "pricer", *arguments]
        done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        return done.stdout, time.perf_counter() - began

    def reprice(*logs):
        text, seconds = pricer("reprice", "--catalog", "shop.toml", "--state", "state", *logs)
        return [row["price"] for row in csv.DictReader(io.StringIO(text))], seconds

    luck, today = np.random.default_rng(0), wall_clock() // DAY
    listed, rates = luck.integers(9, 200, products), luck.lognormal(-3, 1.55, products)
    with (folder / "export.csv").open("w") as file:
        file.write("Handle,Body (HTML),Type,Variant SKU,Variant Price,Cost per item\n")
        for n, price in enumerate(listed.tolist()):
            cost = price * luck.uniform(0.4, 0.7)
            file.write(f'item-{n},"{"Fine, " * 50}",type {n % 60},sku-{n},{price}.99,{cost:.2f}\n')
    print(f"init {pricer('init', 'export.csv')[1]:.1f} s")
    prices, _ = reprice()
    if compare:
        shop, names = Shop(folder / "shop.toml"), [f"sku-{n}" for n in range(products)]
        for day in range(today - days, today):
            shown = list(map(float, prices))
            assert [*shop.prices(ts=day * DAY).values()] == shown
            sold = write_log(
                folder / "log.csv", [day], prices, 30 * rates * (listed / shown) ** 3, luck
            )
            shop.observe(names, shown, sales=sold, ts=(day + 1) * DAY - 1)
            prices, _ = reprice("log.csv")
        shop.prices(ts=today * DAY)
        summary = shop.summary()
        assert Shop.load(folder / "state").summary() == summary
        print(
            f"Equal on all {days} days, with a lift of {summary['shop']['lift']['estimate']:+.1%}"
        )
        return
    # The history comes in one run, which leaves as many days to store and fit.
    write_log(folder / "log.csv", range(today - days, today - 3), prices, rates, luck)
    for day in range(today - 3, today):
        prices, _ = reprice("log.csv") if day == today - 3 else (prices, 0)
        write_log(folder / "log.csv", [day], prices, rates, luck)
        prices, seconds = reprice("log.csv")
        size = (folder / "state").stat().st_size / 1e6
        print(f"reprice {seconds:.1f} s, with a state of {size:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--products", type=int, default=10_000)
    parser.add_argument("--days", type=int, default=90)
    parser.add_argument("--compare", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), options.products, options.days, options.compare)
