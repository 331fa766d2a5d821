"""Makes the summary behind the Python API, the commands, the metrics and the reports."""

from collections.abc import Iterator

import numpy as np
from msgspec import UNSET
from msgspec.structs import astuple

from pricer.catalog import Product
from pricer.demand.estimate import Part, estimate
from pricer.demand.lift import lift
from pricer.demand.shifts import eras
from pricer.engine import evidence as counts
from pricer.engine.account import Account, Experiment
from pricer.engine.summary import Holdout, Interval, PriceSummary, Summary


def tally(product: Product, account: Account) -> Summary:
    """The counts alone, with nothing estimated."""
    major, totals = product.currency.major, account.totals(product.cost)
    plan, left = (
        account.plan.probabilities if account.plan else {},
        counts.stock_left(product, account),
    )
    return Summary(
        product=product.name,
        currency=product.currency.code,
        offers=totals.offers,
        sales=totals.sales,
        revenue=major(totals.revenue),
        margin=major(totals.margin) if product.cost else UNSET,
        pending_offers=totals.pending_offers,
        pending_revenue=major(totals.pending_revenue),
        excluded_revenue=major(totals.excluded_revenue),
        total_revenue=major(totals.revenue + totals.pending_revenue + totals.excluded_revenue),
        stock=UNSET if left is None else left,
        pin=major(account.pin) if account.pin else UNSET,
        paused=account.paused or UNSET,
        holdout=_holdout(account.experiment, product) if account.experiment else UNSET,
        prices=[
            PriceSummary(
                price=major(price),
                offers=sum(arm.offers for arm in arms),
                sales=sum(arm.sales for arm in arms),
                revenue=major(sum(arm.revenue for arm in arms)),
                pending=sum(arm.pending for arm in arms),
                probability=plan.get(price, 0.0),
                listed=price in product.prices,
            )
            for price in _prices(product, account)
            for arms in [[each.arms[price] for each in account.family() if price in each.arms]]
        ],
    )


def summarise(product: Product, account: Account, beliefs: Account | None = None) -> Summary:
    """The estimates come from `beliefs`, if the account's own counts would mislead."""
    summary, prices = tally(product, account), _prices(product, account)
    parts = _parts(product, beliefs or account, prices)
    found = estimate(
        parts, [row.listed for row in summary.prices], _stock_per_offer(product, account, summary)
    )

    def over_all_offers(per_offer: tuple[float, ...]) -> Interval:
        return Interval(
            *(round(each * summary.offers, product.currency.decimals) for each in per_offer)
        )

    summary.best_fixed_revenue = over_all_offers(found.revenue)
    if product.cost:
        summary.best_fixed_margin = over_all_offers(found.reward)
    for row, demand, chance in zip(summary.prices, found.demand, found.chance_best, strict=True):
        row.demand, row.chance_best = Interval(*demand), chance
    if found.best is not None:
        summary.best_price = summary.prices[found.best].price
        summary.warn_at_edge()
        summary.warn_of_contenders(found.risk)
    if earlier := sum(part.past for part in parts if not part.present):
        summary.notes.append(
            f"{earlier:.0%} of the offers came before a shift in demand, or a reset. The best "
            "price is today's; the best fixed revenue covers them all."
        )
    if account.segments:
        summary.segments = [summarise(product, own) for own in account.segments.values()]
        for own, name in zip(summary.segments, account.segments, strict=True):
            own.segment, own.stock = name, UNSET
    return summary


def _prices(product: Product, account: Account) -> list[int]:
    arms = (item for each in account.family() for item in each.arms.items())
    used = {price for price, arm in arms if arm.offers or arm.sales or arm.pending}
    return sorted(used.union(product.prices))


def _parts(product: Product, account: Account, prices: list[int]) -> list[Part]:
    members = [each for each in account.family() if each.arms] or [account]
    parts = [part for member in members for part in _eras(product, member, prices)]
    past, present = (sum(shares) for shares in zip(*(part[2:] for part in parts), strict=True))
    return [part._replace(past=part.past / past, present=part.present / present) for part in parts]


def _eras(product: Product, account: Account, prices: list[int]) -> Iterator[Part]:
    """Weighted by their offers, plus a little so that a product with none still has a present."""
    scale, now = product.currency.scale, account.periods[-1].ended if account.periods else None
    forgotten = sum(arm.offers for arm in account.forgotten.values())
    if forgotten:
        net, gross = (
            counts.of_arms(account.forgotten, prices, c, scale) for c in (product.cost, 0)
        )
        yield Part(net, gross, forgotten, 0)
    offers = sum(arm.offers for arm in account.arms.values()) + 1e-9
    nets = eras(counts.of_account(account, prices, product.cost, scale, now))
    grosses = eras(counts.of_account(account, prices, 0, scale, now)) if product.cost else nets
    for number, ((net, share), (gross, _)) in enumerate(zip(nets, grosses, strict=True), 1):
        yield Part(net, gross, share * (offers - forgotten), offers * (number == len(nets)))


def _stock_per_offer(product: Product, account: Account, summary: Summary) -> float:
    """In mid-season, a fixed price is allowed the season's share of the stock, or what we sold."""
    if product.stock is None or not summary.offers:
        return np.inf
    season = counts.season_of(product, account, account.plan.made_at if account.plan else 0)
    stock = (product.stock + account.restocked) * (season.gone if season and summary.stock else 1)
    return max(stock, account.units_sold) / summary.offers


def _holdout(experiment: Experiment, product: Product) -> Holdout:
    priced, held_out = experiment.priced, experiment.held_out
    ours, theirs = (
        g.reward / max(g.offers, 1) / product.currency.scale for g in (priced, held_out)
    )
    found = lift(np.array(astuple(priced), float), np.array(astuple(held_out), float))
    interval = None if np.isnan(found).any() else Interval(*found.tolist())
    return Holdout(experiment.share, held_out.offers, theirs, priced.offers, ours, interval)
