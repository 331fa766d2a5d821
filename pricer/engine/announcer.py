"""Each product's next price, for shops that show one shelf price."""

from msgspec import msgpack
from xxhash import xxh3_64_intdigest

from pricer.engine.rules import ANYONE, PriceRules
from pricer.events import Arrival, Chance, NextPrice


def announce(rules: PriceRules, now: int) -> NextPrice | None:
    """None if nothing has changed since the last time."""
    product, state = rules.product, rules.join.state
    price, _, reason = rules.choose(None, now, ANYONE, None)
    shares = (
        rules.planner.plan.probabilities if reason == "policy" else {price: 1.0} if price else {}
    )
    by_segment = {
        name: rules.choose(None, now, Arrival("-", "-", segment=name), None)[0]
        for name in product.segments
    }
    listing = product.list_price, product.variants
    digest = xxh3_64_intdigest(msgpack.encode((price, reason, shares, by_segment, listing)))
    if digest == state.announced:
        return None
    state.announced, scale = digest, product.currency.scale
    rules.put_on_shelf(max(shares, key=shares.__getitem__, default=None), reason, now)
    return NextPrice(
        product.name,
        price and price / scale,
        product.currency.code,
        reason,
        [Chance(other / scale, share) for other, share in shares.items()],
        now,
        {name: each and each / scale for name, each in by_segment.items()},
        state.changed_at,
    )
