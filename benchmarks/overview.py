"""How long `pricer status` and `pricer report` take, and the page to open, after 90 days.

scripts/with-servers python -m benchmarks.overview [--products 10000] [--state FILE]
"""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.deployment import deployment
from pricer import Shop
from pricer.evaluate.shop.buyers import Trade
from pricer.evaluate.shop.play import Play, made_up_catalog
from pricer.times import DAY, wall_clock
from tests.manager.test_report import QUIET


def trade(products, state):
    shop = Shop(made_up_catalog(products))
    play = Play(shop.catalog, shop, Trade(views=30_000), 0)
    play.day += (wall_clock() - play.now) // DAY - 90
    play.run(90)
    shop.save(state)


def main(live, products, state):
    def timed(*arguments):
        command, seconds = [sys.executable, "-m", "pricer", *map(str, arguments)], []
        for _ in range(3):
            began = time.perf_counter()
            subprocess.run(command, env=live.variables, check=True, stdout=subprocess.DEVNULL)
            seconds.append(time.perf_counter() - began)
        print(
            f"{sorted(seconds)[1]:5.2f} s  pricer",
            *(each for each in arguments if type(each) is str),
        )

    if not state.exists():
        trade(products, state)
    assert live.run("import", state).returncode == 0
    timed("status")
    timed("status", "--state", state)
    timed("status", "--json")
    timed("report", "--out", path := live.folder / "report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, began = browser.new_page(), time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("#timeline svg")
        opened = time.perf_counter()
        page.locator(".products td button").first.click()
        page.wait_for_selector("dialog svg")
        print(
            f"The page has {path.stat().st_size / 1e6:.1f} MB and opens in {opened - began:.2f} s, "
            f"and its first product in {time.perf_counter() - opened:.2f} s"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--products", type=int, default=10_000)
    parser.add_argument("--state", type=Path, help="made if it is not there")
    options = parser.parse_args()
    with deployment() as live:
        main(live, options.products, options.state or live.folder / "state")
