"""Lift over the list prices in whole made-up shops, through `Shop`.

python -m benchmarks.shops [SHOP ...] [--mode daily|weekly|buyer] [--runs 8]
python -m benchmarks.shops [SHOP ...] --shocks      the cost of each, beside a calm run
python -m benchmarks.shops [SHOP ...] --alarms      how often a holdout finds a lift of nothing
"""

import argparse
from dataclasses import replace
from functools import partial
from multiprocessing import Pool

import numpy as np

from pricer import Shop
from pricer.evaluate.shop.buyers import Trade
from pricer.evaluate.shop.play import Play, made_up_catalog

USUAL = Trade(views=30_000, diversion=0)
WELL_PRICED = replace(USUAL, shop_mistake=0, category_mistake=0.05, own_mistake=0.07)
SHOPS = {
    "usual": (1000, USUAL),
    "rivals": (1000, replace(USUAL, diversion=0.4)),
    "no-pattern": (1000, replace(USUAL, shop_mistake=0, category_mistake=0, own_mistake=0.45)),
    "orders-only": (1000, replace(USUAL, diversion=0.2)),
    "thin": (5000, USUAL),
    "small": (200, replace(USUAL, views=3000)),
    "few": (60, replace(USUAL, views=20_000)),
    "tiny": (50, replace(USUAL, views=500)),
    "well-priced": (1000, WELL_PRICED),
    "well-priced-rivals": (1000, replace(WELL_PRICED, diversion=0.4)),
    "well-priced-small": (200, replace(WELL_PRICED, views=3000)),
    "well-priced-few": (60, replace(WELL_PRICED, views=20_000)),
    "well-priced-waiting": (1000, replace(WELL_PRICED, waiting=0.2)),
}
MODES = {"daily": "1d", "weekly": "7d", "buyer": None}
SHOCKS = "crawler", "big-order", "campaign", "lost-outcomes"
DAYS, SHOCK_DAY, CAMPAIGN_DAYS = 90, 12, 7


def start(name, mode, seed, kind=Shop, **settings):
    products, trade = SHOPS[name]
    catalog = made_up_catalog(products, seed, min_interval=MODES[mode], **settings)
    play = Play(catalog, kind(catalog, seed=seed), trade, seed)
    play.counts_views = name != "orders-only"
    return play, catalog


def lift(name, mode, seed):
    play, _ = start(name, mode, seed)
    first = np.array(play.run(30))
    ours, at_list, at_best = first + play.run(DAYS - 30)
    claim, truth = play.shop.lift()["lift"], ours / at_list - 1
    width, holds = (claim["high"] - claim["low"]) / 2, claim["low"] <= truth <= claim["high"]
    return (
        truth,
        first[0] / first[1] - 1,
        at_best / at_list - 1,
        claim["estimate"] - truth,
        width,
        holds,
    )


def show_lift(name, found):
    truth, first, most, bias, width, holds = found.mean(axis=0)
    print(
        f"{name:20} {truth:+6.2%} ± {found[:, 0].std() / len(found) ** 0.5:.2%}, worst "
        f"{found[:, 0].min():+6.2%}, first 30 days {first:+6.2%}, the most {most:6.2%}. Claim: "
        f"±{width:.2%}, off by {bias:+.2%} (sd {found[:, 3].std():.2%}), holds {holds:.0%}",
        flush=True,
    )


class Shocked(Shop):
    """Hears of the next day as the shock would have it."""

    shock = None

    def observe(self, products, prices, *, sales, views, ts):
        sales = sales.copy()
        if self.shock == "crawler":
            views = views + views.sum() // len(views)
        elif self.shock == "big-order":
            sales[sales.argmax()] += 1000
        elif self.shock == "lost-outcomes":
            sales = np.random.default_rng(ts).binomial(sales, 0.75)
        self.shock = None
        super().observe(products, prices, sales=sales, views=views, ts=ts)


def after_shock(name, mode, seed, shock):
    """The lift over ten days. All are judged from the day on which the campaign ends."""
    play, catalog = start(name, mode, seed, Shocked)
    play.run(SHOCK_DAY)
    pinned = list(catalog.products.values())[::3] if shock == "campaign" else []
    for product in pinned:
        play.shop.pin(product.name, product.currency.major(product.prices[0]))
    boost = np.where(np.isin(play.names, [product.name for product in pinned]), 1.8, 1)
    for day in range(CAMPAIGN_DAYS):
        views, conversion = play.buyers.next_day()
        play.shop.shock = shock if day == CAMPAIGN_DAYS - 1 else None
        play.serve(views, conversion * boost)
    for product in pinned:
        play.shop.pin(product.name, None)
    ours, at_list, _ = play.run(10)
    return ours / at_list - 1


def shocks(name, mode, seed):
    calm = after_shock(name, mode, seed, None)
    return [calm - after_shock(name, mode, seed, shock) for shock in SHOCKS]


def show_shocks(name, found):
    errors = found.std(axis=0) / len(found) ** 0.5
    costs = zip(SHOCKS, 100 * found.mean(axis=0), 100 * errors, strict=True)
    print(f"{name:20} points lost:", ", ".join("{} {:+.2f} ± {:.2f}".format(*c) for c in costs))


def alarms(name, mode, seed):
    """Only the list price is allowed, so there is no lift. It is looked at every third day."""
    products, trade = SHOPS[name]
    document = made_up_catalog(products, seed, min_interval=MODES[mode], holdout=0.2).document
    for settings in document["products"].values():
        settings["prices"] = [settings["list_price"]]
    shop = Shop(document, seed=seed)
    play, alarmed = Play(shop.catalog, shop, trade, seed), False
    for _ in range(DAYS // 3):
        play.run(3)
        if found := shop.lift()["measured_lift"]:
            alarmed |= not found["low"] <= 0 <= found["high"]
    return alarmed, (found["high"] - found["low"]) / 2 if found else np.nan


def show_alarms(name, found):
    print(f"{name:20} {found[:, 0].sum():.0f} of {len(found)} alarmed; ±{found[:, 1].mean():.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shops", nargs="*", default=SHOPS, help=", ".join(SHOPS))
    parser.add_argument("--mode", choices=MODES, default="daily")
    parser.add_argument("--runs", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0, help="of the first run")
    parser.add_argument("--jobs", type=int, default=2)
    parser.set_defaults(study=(lift, show_lift))
    for flag, study in {"shocks": (shocks, show_shocks), "alarms": (alarms, show_alarms)}.items():
        parser.add_argument(f"--{flag}", dest="study", action="store_const", const=study)
    options = parser.parse_args()
    measure, show = options.study
    with Pool(options.jobs) as pool:
        for name in options.shops:
            seeds = range(options.seed, options.seed + options.runs)
            show(name, np.array(pool.map(partial(measure, name, options.mode), seeds, 1)))


if __name__ == "__main__":
    main()
