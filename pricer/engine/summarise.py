"""Makes the summary behind the Python API, the commands, the metrics and the reports."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from msgspec import UNSET
from msgspec.structs import astuple

from pricer.catalog import Product
from pricer.demand.estimate import Part, estimate
from pricer.demand.evidence import Array, Evidence
from pricer.demand.lift import lift
from pricer.demand.shifts import eras
from pricer.demand.shop.draws import draw_demand
from pricer.engine import evidence as counts
from pricer.engine.following import follows_shop
from pricer.engine.state import Advice, Experiment, ProductState
from pricer.engine.summary import Holdout, Interval, PriceSummary, Summary
from pricer.policies.shelf import nearest


def tally(product: Product, state: ProductState) -> Summary:
    """The counts alone, with nothing estimated."""
    major, totals = product.currency.major, state.totals()
    plan, left = (
        state.plan.probabilities if state.plan else {},
        counts.stock_left(product, state),
    )
    return Summary(
        product=product.name,
        currency=product.currency.code,
        offers=totals.offers,
        sales=totals.sales,
        revenue=major(totals.revenue),
        margin=major(totals.margin)
        if product.cost or product.cut or totals.margin != totals.revenue
        else UNSET,
        pending_offers=totals.pending_offers,
        pending_revenue=major(totals.pending_revenue),
        excluded_revenue=major(totals.excluded_revenue),
        total_revenue=major(totals.revenue + totals.pending_revenue + totals.excluded_revenue),
        stock=UNSET if left is None else left,
        pin=major(state.pin) if state.pin else UNSET,
        paused=state.paused or UNSET,
        holdout=_holdout(state.experiment, product) if state.experiment else UNSET,
        prices=[
            PriceSummary(
                price=major(price),
                offers=sum(arm.offers - arm.timed for arm in arms),
                sales=sum(arm.sales for arm in arms),
                revenue=major(sum(arm.revenue for arm in arms)),
                pending=sum(arm.pending for arm in arms),
                probability=plan.get(price, 0.0),
                listed=price in product.prices,
            )
            for price in _prices(product, state)
            for arms in [[each.arms[price] for each in state.family() if price in each.arms]]
        ],
    )


def summarise(
    product: Product,
    state: ProductState,
    advice: Advice | None = None,
    beliefs: ProductState | None = None,
) -> Summary:
    """The estimates come from `beliefs`, if the state's own counts would mislead."""
    summary, prices = tally(product, state), _prices(product, state)
    advice = advice if follows_shop(product, state, advice) else None
    parts = _parts(product, beliefs or state, prices, by_era=not advice)
    arms = [arm for each in state.family() for arm in each.arms.values()]
    offers, units = sum(arm.offers for arm in arms), sum(arm.units for arm in arms)
    goods, kept = sum(arm.cost - product.cut * arm.revenue for arm in arms), 1 - product.cut
    past_cost = goods / kept / units if units else product.cost
    found = estimate(
        parts,
        [row.listed for row in summary.prices],
        _stock_per_offer(product, state, summary, offers),
        (product.cost - past_cost) / product.currency.scale,
        partial(_as_advised, product, advice) if advice else None,
    )
    if advice:
        found = found._replace(best=prices.index(nearest(advice.best, product.prices)))

    def over_all_offers(per_offer: tuple[float, ...]) -> Interval:
        return Interval(*(round(each * offers, product.currency.decimals) for each in per_offer))

    summary.best_fixed_revenue = over_all_offers(found.revenue)
    if summary.margin is not UNSET:
        summary.best_fixed_margin = over_all_offers(tuple(kept * each for each in found.reward))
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
    if state.segments:
        summary.segments = [summarise(product, own) for own in state.segments.values()]
        for own, name in zip(summary.segments, state.segments, strict=True):
            own.segment, own.stock = name, UNSET
    return summary


def _as_advised(
    product: Product, advice: Advice, evidence: Evidence, rng: np.random.Generator, count: int
) -> Array:
    list_price = advice.list_price / product.currency.scale
    return draw_demand(evidence, list_price, advice.elasticity, advice.doubt, rng, count)


def _prices(product: Product, state: ProductState) -> list[int]:
    arms = (item for each in state.family() for item in each.arms.items())
    used = {price for price, arm in arms if arm.offers or arm.sales or arm.pending}
    return sorted(used.union(product.prices))


def _parts(product: Product, state: ProductState, prices: list[int], by_era: bool) -> list[Part]:
    members = [each for each in state.family() if each.arms] or [state]
    parts = [part for member in members for part in _eras(product, member, prices, by_era)]
    past, present = (sum(shares) for shares in zip(*(part[2:] for part in parts), strict=True))
    return [part._replace(past=part.past / past, present=part.present / present) for part in parts]


def _eras(product: Product, state: ProductState, prices: list[int], by_era: bool) -> Iterator[Part]:
    """Weighted by their offers, plus a little so that a product with none still has a present."""
    scale, now = (
        product.currency.scale,
        state.periods[-1].ended if by_era and state.periods else None,
    )
    forgotten = sum(arm.offers for arm in state.forgotten.values())
    if forgotten:
        net, gross = (counts.of_arms(state.forgotten, prices, c, scale) for c in (product.cost, 0))
        yield Part(net, gross, forgotten, 0)
    offers = sum(arm.offers for arm in state.arms.values()) + 1e-9
    nets = eras(counts.of_state(state, prices, product.cost, scale, now))
    grosses = eras(counts.of_state(state, prices, 0, scale, now)) if product.cost else nets
    for number, ((net, share), (gross, _)) in enumerate(zip(nets, grosses, strict=True), 1):
        yield Part(net, gross, share * (offers - forgotten), offers * (number == len(nets)))


def _stock_per_offer(product: Product, state: ProductState, summary: Summary, offers: int) -> float:
    """In mid-season, a fixed price is allowed the season's share of the stock, or what we sold."""
    if product.stock is None or not offers:
        return np.inf
    season = counts.season_of(product, state, state.plan.made_at if state.plan else 0)
    stock = (product.stock + state.restocked) * (season.gone if season and summary.stock else 1)
    earlier = state.stock_offset(product.stock_count)
    return max(stock + earlier * bool(product.stock_count), state.units_sold - earlier) / offers


def _holdout(experiment: Experiment, product: Product) -> Holdout:
    priced, held_out = experiment.priced, experiment.held_out
    ours, theirs = (
        g.reward / max(g.offers, 1) / product.currency.scale for g in (priced, held_out)
    )
    found = lift(np.array(astuple(priced), float), np.array(astuple(held_out), float))
    interval = None if np.isnan(found).any() else Interval(*found.tolist())
    return Holdout(experiment.share, held_out.offers, theirs, priced.offers, ours, interval)
