"""The plan of a product that the shop's model prices."""

from xxhash import xxh3_64_intdigest

from pricer.catalog import Product
from pricer.engine.state import Advice, ProductState, StoredPlan
from pricer.policies.base import FOR_GOOD
from pricer.policies.shelf import ShelfPrice, nearest

_TURN = "turn"  # the last in which the shelf price was decided
_IN_STEP = 0.85  # the share of buyers who get their category's side of a test
_BETWEEN_STEPS = 64  # offers, on the way to a price that is beyond `max_step`


def advice_for(product: Product, state: ProductState) -> Advice | None:
    """None if there is none yet, or it was for another list price."""
    advice = state.advice
    return advice if advice and advice.list_price == product.list_price else None


def follows_shop(product: Product, state: ProductState, advice: Advice | None) -> bool:
    """If not, it learns alone."""
    return product.can_follow_shop and not (state.warm_start or (advice and advice.is_busy))


def follow(product: Product, state: ProductState, seed: int, now: int, plan: StoredPlan) -> None:
    """Fills in a new plan, which starts with the last one's state."""
    advice, length = advice_for(product, state), product.turn
    origin = advice.origin if advice else 0
    turn = (now - origin) // length
    plan.until_time = origin + (turn + 1) * length
    plan.until_offered = plan.until_learned = FOR_GOOD
    wanted = other = product.fallback
    if advice:
        # Turns pair up, high and low in either order, so no rhythm of the week can favour one.
        luck = xxh3_64_intdigest(b"%d %d" % (advice.place // 2, (turn + 1) // 2), seed % 2**64)
        # Neighbours mostly go opposite ways. If they always did, only their sum would be known.
        side = luck + turn + advice.place * ((luck >> 1) % 4 > 0)
        pair = (advice.low, advice.high) if side % 2 else (advice.high, advice.low)
        wanted, other = (nearest(price, product.prices) for price in pair)
    if product.limits:
        _put_on_shelf(product, state, wanted, turn if advice else None, now, plan)
    elif wanted == other:
        plan.probabilities = {wanted: 1.0}
    else:
        share = _IN_STEP if product.category else 0.5
        plan.probabilities = dict(sorted([(wanted, share), (other, round(1 - share, 9))]))


def _put_on_shelf(
    product: Product, state: ProductState, wanted: int, turn: int | None, now: int, plan: StoredPlan
) -> None:
    """Once in a turn, so that a category keeps in step."""
    assert product.limits
    scale, buyers = product.currency.scale, state.offered - state.forgot_at
    shelf = ShelfPrice.of(plan.state, product.limits, buyers, now)
    prices = [price / scale for price in product.prices]
    is_due = turn is None or plan.state.get(_TURN) != turn
    if is_due and shelf.is_free():
        shelf.move(prices, wanted / scale, opening=product.fallback / scale)
        if shelf.price == wanted / scale or product.limits.min_interval:
            plan.state[_TURN], is_due = -1 if turn is None else turn, False
        else:
            plan.until_offered = state.offered + _BETWEEN_STEPS
    else:  # an edit may have removed its price, as a new list price does
        shelf.move(
            prices, shelf.price if turn is not None or shelf.price in prices else wanted / scale
        )
    if shelf.since < 0 and (product.limits.min_interval or is_due):
        plan.until_offered = min(plan.until_offered, state.offered + 1)
    elif is_due and not shelf.is_free():
        plan.until_time = min(plan.until_time, int(shelf.since) + product.limits.min_interval)
    plan.state |= shelf.stored()
    plan.probabilities = {product.currency.minor(shelf.price): 1.0}
