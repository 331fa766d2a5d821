"""A view or an order at a price that the storefront showed: what it teaches, and of which day."""

from pricer.engine import daily, history
from pricer.engine.evidence import stock_left
from pricer.engine.offers import Choice
from pricer.engine.rules import PriceRules
from pricer.events import Kind, Reason

_MOST_PRICES = 400  # of one product; a storefront that converts currencies shows thousands


def as_shown(
    rules: PriceRules, kind: Kind, stated: int, ts: int, now: int, buyer: int | None
) -> tuple[Choice, int]:
    """Also how many days ago it was. With no `stated` price, it had the buyer's or the shelf's."""
    product, join, state = rules.product, rules.join, rules.join.state
    ts, is_order = min(ts, now), kind == "order"
    offer = join.store.standing.get(buyer or 0) if is_order else join.standing_offer(buyer, now)
    price = stated or (is_order and offer and (offer.shown_instead or offer.price))
    price = price or ((spell := history.at(state, ts)) and spell.price) or product.fallback
    if offer and offer.shown and offer.price == price:
        return (price, offer.probability, "sticky"), 0
    if stated and ts > state.changed_at and (state.off_shelf or price != state.shelf_price):
        join.compare_with_shelf(price)
    reason, ts = _reason(rules, price, ts, now, is_order)
    return (price, None, reason), now // product.day - ts // product.day


def _reason(rules: PriceRules, price: int, ts: int, now: int, is_order: bool) -> tuple[Reason, int]:
    """Also when that price was shown."""
    product, state = rules.product, rules.join.state
    since = now - max(product.window + product.remember, product.day)
    if ts < since:
        return "stale", ts
    if rules.is_paused:
        return "paused", ts
    if product.stock is not None and stock_left(product, state) == 0:
        return "sold_out", ts
    if price == state.pin:
        return "pinned", ts
    if state.promotions and price == rules.promoted(ts):
        return "promotion", ts
    if price != state.shelf_price or state.shelf_reason != "policy" or ts < state.changed_at:
        spell = history.last_spell(state, price, since, ts)
        if is_order and not (spell and spell.end > ts):
            if (shown_at := _last_shown(rules, price, ts, spell)) < since:
                return "other_price", ts
            ts = shown_at
        # A storefront takes up a new price late.
        if spell and spell.reason not in ("policy", "holdout") and ts < spell.end + product.day:
            return spell.reason, ts
    if product.holdout:
        if price == product.fallback and rules.is_held_out_on_shelf(ts):
            return "holdout", ts
        if is_order and not product.limits:  # it may be a held-out buyer's
            return "other_price", ts
    is_usable = product.is_near(price) and (len(state.arms) < _MOST_PRICES or price in state.arms)
    return "shown" if is_usable else "other_price", ts


def _last_shown(rules: PriceRules, price: int, ts: int, spell: history.Spell | None) -> int:
    """For an order at a price that is not on the shelf. 0 if it is not known to have been shown."""
    product, state = rules.product, rules.join.state
    if state.terms.timed:  # the shop's model works out how late its storefront is
        return ts if spell or price in state.shown or price == product.list_price else 0
    shelved = spell.end - min(spell.end - spell.start, product.day) // 2 - 1 if spell else 0
    if not product.list_price:
        return ts if price in state.arms else shelved
    return max(min(daily.last_viewed(state, price, ts), ts), shelved)
