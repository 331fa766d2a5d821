"""`pricer simulate`, for a whole shop."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pricer.api.shop import Shop
from pricer.catalog import Catalog
from pricer.catalog.file import load_catalog
from pricer.cli import views
from pricer.evaluate.comparison import mean_interval
from pricer.evaluate.shop.buyers import Trade
from pricer.evaluate.shop.play import Play, made_up_catalog

_VIEWS_EACH = 30
_LIST_PRICES = {
    "roughly right": Trade(),
    "nearly right": Trade(shop_mistake=0, category_mistake=0.05, own_mistake=0.07),
}


def simulate_shop(
    source: Path | int,
    visits: float | None,
    conversion: float | None,
    days: int,
    runs: int,
    seed: int,
    as_json: bool,
) -> None:
    """`source` is a catalog, or a number of products to make up."""
    catalog = load_catalog(source) if isinstance(source, Path) else made_up_catalog(source, seed)
    traffic = {
        "views": visits or _VIEWS_EACH * len(catalog.products),
        "conversion": conversion or Trade.conversion,
    }
    with views.progress("Days", days * runs * len(_LIST_PRICES)) as advance:
        results = {
            kind: _results(
                catalog, replace(trade, **traffic), days, range(seed, seed + runs), advance
            )
            for kind, trade in _LIST_PRICES.items()
        }
    setup = {"products": len(catalog.products), **traffic, "days": days, "runs": runs}
    if as_json:
        views.print_json(setup | {"list_prices": results})
        return
    views.out.print(
        f"{runs} made-up markets for a catalog of {len(catalog.products):,}, over {days} days, "
        f"with {traffic['views']:,.0f} views a day and about {traffic['conversion']:.1%} buying."
    )
    headings = "If the list prices are", "Lift", "Worst run", "Extra margin", "The most", "Known to"
    rows = [
        (
            kind,
            *(f"{figure:+.1%}" for figure in (found["lift"].estimate, found["worst_lift"])),
            f"{found['extra_margin'].estimate:+,.0f} {catalog.currency.code}",
            f"{found['most_lift']:+.1%}",
            f"±{found['claim_within']:.1%}",
        )
        for kind, found in results.items()
    ]
    views.out.print(views.table(headings, rows))
    views.out.print(
        "Lift is margin over what the list prices would earn. The most is that of the best fixed "
        "prices, were demand known. The last column is how well the pricer knows its own lift."
    )


def _results(
    catalog: Catalog, trade: Trade, days: int, seeds: range, advance: Any
) -> dict[str, Any]:
    rows = []
    for seed in seeds:
        play = Play(catalog, shop := Shop(catalog, seed=seed), trade, seed)
        ours, at_list, at_best = play.run(days, advance)
        claim = shop.lift()["lift"]
        lifts = ours / at_list - 1, at_best / at_list - 1
        rows.append((*lifts, ours - at_list, (claim["high"] - claim["low"]) / 2))
    lift, most, extra, within = np.array(rows).T
    return {
        "lift": mean_interval(lift),
        "worst_lift": float(lift.min()),
        "extra_margin": mean_interval(extra),
        "most_lift": float(most.mean()),
        "claim_within": float(within.mean()),
    }
