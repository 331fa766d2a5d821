from typing import Annotated

from typer import Option

from pricer.cli.options import AsJson, Seed

_FRAMES = 60
_FRAME_SECONDS = 0.15


def demo(
    buyers: Annotated[int, Option(min=1, max=10**8, help="Over three products.")] = 30_000,
    policy: Annotated[str, Option(help="The pricing policy.")] = "auto",
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Watch the pricer learn in a small simulated shop. Needs no servers."""
    import time
    from itertools import pairwise

    from rich.live import Live

    from pricer.cli import views
    from pricer.offline.demo import DemoShop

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
        views.print_json({"products": summaries})
        return
    views.out.print(views.summaries(summaries))
    views.out.print(views.against_truth(summaries, [shop.truth(s.product) for s in summaries]))
