"""Each product's next price, for shops that show one shelf price."""

from collections.abc import Iterator
from heapq import heappop, heappush

from msgspec import msgpack
from xxhash import xxh3_64_intdigest

from pricer.engine import history, promotions, shelf_time
from pricer.engine.offers import Offers
from pricer.engine.rules import ANYONE, PriceRules
from pricer.engine.state import NEVER
from pricer.events import Arrival, Chance, NextPrice
from pricer.policies.shelf import PRICE, SINCE
from pricer.times import DAY


class Alarms:
    """When to announce each product again."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, str]] = []
        self._latest: dict[str, int] = {}

    def set(self, name: str, at: int) -> None:
        if at < NEVER and at != self._latest.get(name):
            self._latest[name] = at
            heappush(self._heap, (at, name))

    def due(self, now: int) -> Iterator[str]:
        while self._heap and self._heap[0][0] <= now:
            at, name = heappop(self._heap)
            if self._latest.get(name) == at:
                del self._latest[name]
                yield name


def announce(rules: PriceRules, now: int, is_fed: bool) -> tuple[NextPrice | None, int]:
    """The news, if any, and when there may next be some though nothing happens.

    A shop that `is_fed` asks for no quotes, so a price counts as offered once it is published.
    """
    product, join, state = rules.product, rules.join, rules.join.state
    if state.terms.timed:
        shelf_time.count_so_far(rules, now)
    price, _, reason = rules.choose(None, now, ANYONE, None)
    if is_fed or state.terms.timed:
        rules.planner.note_published(now)
    shares = (
        rules.planner.plan.probabilities if reason == "policy" else {price: 1.0} if price else {}
    )
    by_segment = {
        name: rules.choose(None, now, Arrival("-", "-", segment=name), None)[0]
        for name in product.segments
    }
    usual = max(shares, key=shares.__getitem__, default=None)
    shelf_time.count_to_a_change(join, usual, reason, now)
    rules.put_on_shelf(usual, reason, now)
    lowest = history.lowest(product, state, now)
    wakes_at = min(
        promotions.next_change(state, now) if state.promotions else NEVER,
        now - now % product.day + product.day if state.terms.timed else NEVER,
        now - now % DAY + DAY if usual and lowest != usual else NEVER,
    )
    listing = product.list_price, product.variants, lowest
    digest = xxh3_64_intdigest(msgpack.encode((price, reason, shares, by_segment, listing)))
    if digest == state.announced:
        return None, wakes_at
    state.announced, scale = digest, product.currency.scale
    news = NextPrice(
        product.name,
        price and price / scale,
        product.currency.code,
        reason,
        [Chance(other / scale, share) for other, share in shares.items()],
        now,
        {name: each and each / scale for name, each in by_segment.items()},
        state.changed_at,
        lowest / scale,
    )
    return news, wakes_at


def adopt(join: Offers, news: NextPrice | None, ts: int) -> None:
    """What a worker published earlier. None withdrew the price."""
    state = join.state
    if ts < state.changed_at:  # a crash published it twice
        return
    if news is None:
        join.take_off_shelf(ts)
        return
    price = join.currency.minor(usual) if (usual := news.usual_price()) else None
    shelf_time.count_to_a_change(join, price, news.reason, ts)
    join.put_on_shelf(price, news.reason, ts)
    if price and price not in state.shown:
        state.shown.append(price)
    if state.plan and news.reason == "policy" and state.plan.state.get(PRICE, usual) != usual:
        state.plan.state |= {PRICE: usual, SINCE: ts}  # so that the limits on changes hold
        state.plan.until_offered = 0
