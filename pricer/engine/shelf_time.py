"""In a shop that counts no views, a price's time on the shelf stands in for them."""

from pricer.demand.shop.comparisons import KEPT_DAYS
from pricer.engine import daily
from pricer.engine.following import advice_for, follows_shop
from pricer.engine.offers import Offers
from pricer.engine.rules import PriceRules
from pricer.engine.state import Arm


def count_so_far(rules: PriceRules, now: int) -> None:
    """The shop's model gets whole days, or it would see today only in the products that sold."""
    product, state = rules.product, rules.join.state
    by_day = follows_shop(product, state, advice_for(product, state))
    if state.reported_at is not None:  # orders from before then come too late to teach
        state.reported_at = max(state.reported_at, now - product.remember - 2 * product.day)
    _count(rules.join, now - now % product.day * by_day)


def count_to_a_change(join: Offers, price: int | None, reason: str, now: int) -> None:
    """Before this goes on the shelf."""
    state = join.state
    if not state.terms.timed:
        state.reported_at = None
    elif state.reported_at is None or (price, reason) != (state.shelf_price, state.shelf_reason):
        _count(join, now)
        state.reported_at = max(state.reported_at or 0, now)


def _count(join: Offers, until: int) -> None:
    state, terms = join.state, join.state.terms
    if state.reported_at is None or until <= state.reported_at:
        return
    since, state.reported_at = max(state.reported_at, until - KEPT_DAYS * terms.day), until
    price, reason = state.shelf_price, state.shelf_reason
    if not price or reason not in ("policy", "holdout", "pinned"):
        return
    for start in range(since - since % terms.day, until, terms.day):
        began = max(since, start)
        if views := daily.shelf_views(began, min(until, start + terms.day), terms.day):
            if terms.list_price and reason != "pinned":
                change = views, 0, 0, 0
                join.new_periods |= daily.add(state, start, price, reason == "holdout", change)
            if reason != "holdout":
                join.observe(price, Arm(views, timed=views), began, reason == "pinned")
