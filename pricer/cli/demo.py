import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pricer.cli.options import AsJson, Host, Port, Seed, run, stop_signal

if TYPE_CHECKING:
    from pricer.evaluate.demo import DemoShop

_FRAMES = 60
_FRAME_SECONDS = 0.15


def demo(
    buyers: Annotated[int, Option(min=1, max=10**8, help="Over three products.")] = 30_000,
    policy: Annotated[str, Option(help="The pricing policy.")] = "auto",
    serve: Annotated[
        bool, Option("--serve", help="Then keep selling, and serve /metrics until Ctrl-C.")
    ] = False,
    host: Host = "127.0.0.1",
    port: Port = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Watch the pricer learn in a small simulated shop. Needs no servers."""
    import time
    from itertools import pairwise

    from rich.live import Live

    from pricer.cli import views
    from pricer.engine.summary import whole_shop
    from pricer.evaluate.demo import DemoShop

    shop = DemoShop(policy, seed)
    animated = views.err.is_terminal and not as_json
    # Frames start small, since most of the learning comes early.
    marks = sorted({round(buyers * (frame / _FRAMES) ** 2) for frame in range(_FRAMES + 1)})
    with Live(console=views.err, transient=True, auto_refresh=False) as live:
        for served, next_mark in pairwise(marks):
            for _ in shop.serve(next_mark - served):
                pass
            if animated:
                live.update(views.shop_floor(shop.summaries(), next_mark, buyers), refresh=True)
                time.sleep(_FRAME_SECONDS)
    summaries = shop.summaries()
    if as_json:
        views.print_json(whole_shop(summaries, shop.catalog.products))
    else:
        views.out.print(views.summaries(summaries))
        views.out.print(views.against_truth(summaries, [shop.truth(s.product) for s in summaries]))
    if serve:
        sys.stdout.flush()
        run(_keep_selling(shop, host, port))


async def _keep_selling(shop: "DemoShop", host: str, port: int | None) -> None:
    import asyncio
    from copy import copy

    from pricer.monitoring.endpoints import serve
    from pricer.monitoring.metrics import Metrics
    from pricer.times import wall_clock

    stop, metrics = stop_signal(), Metrics(shop.catalog, partitions=1)
    metrics.scoreboard.open(0, shop.engine.products.joins)
    counted = copy(shop.engine.progress.inputs)
    async with serve(host, port) as endpoints:
        endpoints.metrics, endpoints.trouble = metrics, lambda: None
        while not stop.is_set():
            for batch, outputs, changes in shop.serve(20):
                metrics.count(batch, outputs, counted, changes.progress.inputs)
                metrics.scoreboard.changed(0, changes.states)
                counted = copy(changes.progress.inputs)
            metrics.watermarks[0] = wall_clock()
            await asyncio.sleep(0.2)
