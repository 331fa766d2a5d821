"""Chooses the price for each of one product's arrivals."""

from collections.abc import Sequence
from itertools import count, repeat

import numpy as np
from xxhash import xxh3_64_intdigest

from pricer.catalog import Product
from pricer.demand.evidence import Array, CategoryPrior
from pricer.engine import daily, history, promotions
from pricer.engine.evidence import stock_left
from pricer.engine.join import OutcomeJoin
from pricer.engine.keys import holdout_place
from pricer.engine.offers import Choice
from pricer.engine.planner import Planner
from pricer.engine.priors import CategoryPriors, prior_of
from pricer.engine.quote import StoredQuote
from pricer.engine.state import Arm, Terms
from pricer.events import Arrival, Reason
from pricer.policies.shelf import nearest

ANYONE = Arrival("-", "-")

_LEAST_RUN = 24  # fewer quotes are quicker as objects


class PriceRules:
    __slots__ = (
        *("__weakref__", "_planners", "_priors", "_progress", "_queue", "_seed", "_simple"),
        *("join", "planner", "product"),
    )

    def __init__(
        self, product: Product, join: OutcomeJoin, seed: int, priors: CategoryPriors
    ) -> None:
        self.product, self.join, self._seed, self._priors = product, join, seed, priors
        join.use(terms_of(product, join))
        self._planners: dict[str | None, Planner] = {}
        self.planner = self.planner_of(None)
        self._queue, self._progress = join.queues[None], join.store.progress
        self._simple = product.stock is None and not (product.holdout or join.state.experiment)

    def planner_of(self, segment: str | None) -> Planner:
        if segment not in self._planners:
            self.join.queue(segment)
            state = self.join.state
            self._planners[segment] = Planner(self.product, state, segment, self._seed, self._prior)
        return self._planners[segment]

    def quote(
        self, key: int, now: int, arrival: Arrival, buyer: int | None, stale: bool = False
    ) -> StoredQuote:
        join, state, window = self.join, self.join.state, self.product.window
        if (
            self._simple
            and not (stale or buyer or state.paused or state.pin or self._progress.paused)
            and not (arrival.segment or arrival.min_price or state.promotions)
            and arrival.max_price is None
        ):
            price, probability = self.planner.draw(now)
            return join.offer(key, price, probability, now, window, self._queue)
        choice = self.choose(key, now, arrival, buyer, stale)
        if choice[2] == "fallback":
            return join.enter(key, (choice[0], None, "sticky"), now, window, None, buyer, "kept")
        return join.enter(key, choice, now, window, arrival.segment, buyer)

    def quote_many(self, key: int, many: int, now: int, arrival: Arrival) -> Array:
        """Rows of price and probability, for buyers with no id. Their keys count up from `key`."""
        segment, quoted, done = self._segment(arrival), np.empty((many, 2)), 0
        plain = many >= _LEAST_RUN and not (self.product.holdout or self.join.state.experiment)
        plain = plain and self.choose(None, now, arrival, None)[2] == "policy"
        planner = self.planner_of(segment)
        while done < many:
            end = min(many, done + planner.holds_for(now)) if plain else many
            if plain and end - done >= _LEAST_RUN:
                choices, picks = planner.draw_many(end - done)
                self.join.enter_run(key + done, choices, picks, now, segment)
                np.take(np.array(choices), picks, axis=0, out=quoted[done:end], mode="clip")
            else:
                quotes = [self.quote(key + row, now, arrival, None) for row in range(done, end)]
                quoted[done:end] = [(quote.price, quote.probability) for quote in quotes]
            done = end
        return quoted

    def quote_each(self, key: int, arrivals: Sequence[Arrival], now: int) -> Array:
        """As `quote_many`, for buyers with ids."""
        buyers = [self.join.buyer_key(arrival.buyer) for arrival in arrivals]
        self.join.store.recall_offers_to(filter(None, buyers))
        quotes = map(self.quote, count(key), repeat(now), arrivals, buyers)
        return np.array([(quote.price, quote.probability) for quote in quotes], float)

    def show(self, now: int, calendar: int | None = None) -> int | None:
        """The price for the shelf. Promotions and history go by the `calendar`, if there is one."""
        state = self.join.state
        price, _, reason = self.choose(None, now, ANYONE, None, calendar=calendar)
        if state.promotions:
            promotions.forget_old(state, now)
        self.put_on_shelf(price, reason, calendar if calendar and state.shelf_history else now)
        if reason == "pinned":
            state.shelf_pin = state.shelf_price
        if state.reported_at is None:
            state.reported_at = now
        return state.shelf_price

    def put_on_shelf(self, price: int | None, reason: Reason, now: int) -> None:
        state, product = self.join.state, self.product
        variants = xxh3_64_intdigest(repr(product.variants).encode()) if product.variants else 0
        if variants != state.shelf_variants:
            state.shelf_variants, state.changed_at = variants, now
        self.join.put_on_shelf(price, reason, now)
        if product.list_price and product.list_price != state.shelf_list_price:
            state.shelf_list_price, state.shown = product.list_price, []
        if product.list_price and price and price not in state.shown:
            state.shown.append(price)

    def observe(self, reports: Sequence[tuple[int, int, int | None]], now: int) -> None:
        """Each is a price, its sales and its views. With no views, they share the time evenly."""
        product, join, state = self.product, self.join, self.join.state
        since, state.reported_at = now if state.reported_at is None else state.reported_at, now
        shelf_time = daily.shelf_views(since, now, product.day)
        midday = now - min(now - since, product.day) // 2
        in_holdout = product.holdout and self.is_held_out_on_shelf(midday)
        for place, (price, sales, views) in enumerate(reports):
            held_out = bool(in_holdout) and (price == product.fallback or product.holdout == 1)
            exposure = (shelf_time + place) // len(reports) if views is None else views
            offers, revenue = max(exposure, sales), price * sales
            teaches = not self.is_paused and (now > since or views is not None)
            if state.promotions and self._was_promoted(price, since, now):
                teaches = False
            elif price != state.shelf_price and not history.last_spell(state, price, since, now):
                join.note_quote(price, "shown", midday)
            is_pinned = price in (state.pin, state.shelf_pin)
            is_test = not (state.pin or is_pinned) and product.is_near(price)
            if teaches and product.list_price and is_test:
                join.day_at(midday, price, held_out).add(offers, sales, sales)
                self._progress.refit.sales_left -= sales
            if teaches and not held_out:
                counts = Arm(offers, sales, revenue, sales, 0, sales, revenue, sales)
                counts.cost = state.terms.cost_at(price) * sales
                counts.timed = offers * (views is None)
                join.observe(price, counts, since, is_pinned)
                join.turn_over(midday, revenue, counts.cost, sales)
            else:
                join.book(price, sales, midday)
        price, sales, views = max(reports, key=lambda report: report[2] or report[1])
        if state.changed_at <= since and (seen := views or sales):
            join.compare_with_shelf(price, seen)
        state.shelf_pin = state.pin
        self.planner.note_shown(since)

    @property
    def is_paused(self) -> bool:
        return self.join.state.paused or self._progress.paused

    def promoted(self, now: int) -> int | None:
        return promotions.promoted(self.product, self.join.state, now)

    def _was_promoted(self, price: int, since: int, until: int) -> bool:
        """A promotion may have ended, and still be on the shelf."""
        state = self.join.state
        if (price, "promotion") == (state.shelf_price, state.shelf_reason):
            return True
        if (spell := history.last_spell(state, price, since, until)) is not None:
            return spell.reason == "promotion"
        under = (each for each in state.promotions if each.start <= until and since < each.end)
        return any(promotions.price_under(self.product, each) == price for each in under)

    def choose(
        self,
        key: int | None,
        now: int,
        arrival: Arrival,
        buyer: int | None,
        stale: bool = False,
        calendar: int | None = None,
    ) -> Choice:
        """The rules, in order of precedence. With no key, the choice for the shelf."""
        product, state = self.product, self.join.state
        planner = self.planner_of(self._segment(arrival)) if arrival.segment else self.planner
        if product.stock is not None and stock_left(product, state) == 0:
            return None, None, "sold_out"
        allowed = product.within(arrival.min_price, arrival.max_price)
        is_suspended = stale or state.paused or self._progress.paused
        if state.promotions and not (is_suspended or state.pin):
            sale = self.promoted(calendar or now)
            if sale and product.within(arrival.min_price, arrival.max_price, (sale,)):
                return sale, 1.0, "promotion"
        if not allowed:
            return None, None, "no_price"
        if is_suspended:
            price = nearest(product.list_price or planner.favourite(now), allowed)
            return price, 1.0, "stale" if stale else "paused"
        if state.pin:
            return nearest(state.pin, allowed), 1.0, "pinned"
        held_out = product.holdout and self._is_held_out(key, now, arrival)
        standing = buyer in self.join.store.standing and self.join.standing_offer(buyer, now)
        if (
            standing
            and not (standing.shown or product.limits)
            and standing.shown_instead in allowed
        ):
            return standing.shown_instead, None, "fallback"
        if standing and self._stands(standing, now, allowed, planner, bool(held_out)):
            still_held_out = held_out and standing.reason == "holdout"
            return standing.price, standing.probability, "holdout" if still_held_out else "sticky"
        if held_out:
            return nearest(product.list_price or 0, allowed), 1.0, "holdout"
        if allowed is product.prices:
            return *planner.draw(now), "policy"
        return *planner.draw_between(now, allowed[0], allowed[-1]), "policy"

    def is_held_out_on_shelf(self, now: int) -> bool:
        return self._is_held_out(None, now, ANYONE)

    def _is_held_out(self, key: int | None, now: int, arrival: Arrival) -> bool:
        """On a shelf it is a whole category for a turn, so that all see one price."""
        product = self.product
        if product.limits:
            who = f"{product.category or product.name} {now // product.turn}"
        elif key is None:
            return product.holdout == 1
        else:
            who = arrival.buyer or str(key)
        return holdout_place(who, self._seed) < product.holdout

    def _stands(
        self,
        offer: StoredQuote,
        now: int,
        allowed: tuple[int, ...],
        planner: Planner,
        held_out: bool,
    ) -> bool:
        # A pinned price ends with the pin, which may have been a mistake.
        if not offer.shown or offer.price not in allowed or offer.reason == "pinned":
            return False
        if not self.product.limits:
            return True
        on_shelf = self.product.fallback if held_out else planner.draw(now)[0]
        return held_out == (offer.reason == "holdout") and offer.price == nearest(on_shelf, allowed)

    def _segment(self, arrival: Arrival) -> str | None:
        return arrival.segment if arrival.segment in self.product.segments else None

    def _prior(self) -> CategoryPrior | None:
        if self.product.category:
            return self._priors.get(self.product.category)
        return prior_of([(self.product, self.join.state)]) if self.product.segments else None


def terms_of(product: Product, join: OutcomeJoin) -> Terms:
    count = product.stock_count
    return Terms(
        cost=product.cost,
        window=product.window,
        remember=product.remember,
        refund_window=product.refund_window,
        sticky=product.sticky,
        holdout=product.holdout,
        segments=product.segments,
        stock_offset=None if product.stock is None else join.state.stock_offset(count),
        list_price=product.list_price or 0,
        day=product.day,
        on_shelf=product.limits is not None,
        cut=product.cut,
        timed=not product.views,
        stock_count=count,
    )
