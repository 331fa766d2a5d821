"""Enters one product's quotes, and queues its offers in the order that they were made."""

from collections import deque
from heapq import heappush

import numpy as np

from pricer.demand.evidence import Array
from pricer.engine import daily, history, periods, turnover
from pricer.engine.keys import buyer_key, product_salt, product_tag
from pricer.engine.quote import StoredQuote
from pricer.engine.quote_store import QuoteStore
from pricer.engine.runs import Run
from pricer.engine.state import NEVER, Arm, Day, Experiment, ProductState, Terms
from pricer.events import Kind, Reason
from pricer.money import Currency
from pricer.times import DAY

Choice = tuple[int | None, float | None, Reason]  # a price, its probability, and why

_OFFERS = ("policy", "sticky", "holdout", "pinned", "shown")
_SLIP = 5  # times
_MOST_NOTED = 600  # prices in a day, whatever a storefront says that it showed


class Queue:
    """The pending offers of a product or of one of its segments, in quote order."""

    __slots__ = ("due", "name", "offers", "state")

    def __init__(self, name: str, state: ProductState) -> None:
        self.name, self.state = name, state
        self.offers: deque[StoredQuote | Run] = deque()
        self.due = NEVER  # when it is next looked at for silence


class Offers:
    """Goes by the stored terms alone, so a product that leaves the catalog still settles."""

    __slots__ = (
        *("changed", "currency", "name", "new_periods", "noted", "queues", "runs"),
        *("salt", "state", "store", "tag"),
    )

    def __init__(
        self, name: str, state: ProductState, store: QuoteStore, currency: Currency
    ) -> None:
        self.name, self.state, self.store, self.currency = name, state, store, currency
        self.salt, self.tag = product_salt(name), product_tag(name)
        self.queues: dict[str | None, Queue] = {None: Queue(name, state)}  # by segment
        self.queues.update((segment, Queue(name, own)) for segment, own in state.segments.items())
        self.runs: list[Run] = []  # in order of key
        self.noted: dict[object, int] = {}  # until when each price is in today's history
        # Since the last commit:
        self.changed: dict[int, StoredQuote] = {} if store.is_stored else store.unstored
        self.new_periods = False  # or anything else that is stored with them

    def use(self, terms: Terms) -> None:
        if terms != self.state.terms:
            self.state.terms, self.state.terms_noted, self.new_periods = terms, False, True

    def queue(self, segment: str | None) -> Queue:
        if segment is not None and segment not in self.queues:
            own = self.state.segments.setdefault(segment, ProductState())
            self.queues[segment] = Queue(self.name, own)
        return self.queues[segment]

    def pending(self) -> list[StoredQuote]:
        offers = (offer for queue in self.queues.values() for offer in queue.offers)
        return [offer for offer in offers if not isinstance(offer, Run)]

    def buyer_key(self, buyer: str | None) -> int | None:
        """None if there is no buyer, or this product does not remember them."""
        return buyer_key(buyer, self.salt) if buyer and self.state.terms.sticky else None

    def standing_offer(self, buyer: int | None, now: int) -> StoredQuote | None:
        offer = self.store.standing.get(buyer or 0)
        stands = offer and now < offer.ts + max(self.state.terms.sticky, offer.stands_for)
        return offer if stands else None

    def offer(
        self,
        key: int,
        price: int | None,
        probability: float | None,
        ts: int,
        window: int,
        queue: Queue,
        reason: Reason = "policy",
        counts_view: bool = True,
    ) -> StoredQuote:
        """Remember a new offer. Most quotes need no more than this."""
        state, terms = queue.state, self.state.terms
        cost = terms.cost_at(price) if terms.cut else terms.cost
        quote = StoredQuote(
            key, ts, None, None, price, probability, cost, state.period, self.tag,
            reason, window, window + terms.remember, 1, 1, True,
        )  # fmt: skip
        if state.cut_at == state.offered:
            self._open_period(state, quote)
        state.offered += 1
        state.arm(quote).pending += 1
        # A pinned price has nothing beside it, and is not the pricer's doing.
        if terms.list_price and counts_view and reason != "pinned":
            self.day_at(ts, price or 0, reason == "holdout").views += 1
        if reason == "policy" and self.noted.get(price, 0) <= ts:
            self.note_quote(price, reason, ts)
        queue.offers.append(quote)
        if ts + window < queue.due:
            self.watch(queue)
        self.changed[key] = self.store.in_use[key] = quote
        return quote

    def enter(
        self,
        key: int,
        choice: Choice,
        ts: int,
        window: int,
        segment: str | None,
        buyer: int | None,
        kind: Kind | None = None,
        days_ago: int = 0,
    ) -> StoredQuote:
        """Remember any quote, whether it was just chosen or is read back from a log."""
        terms, (price, probability, reason) = self.state.terms, choice
        standing, is_offer = (
            self.store.standing.get(buyer or 0),
            reason in _OFFERS and kind != "kept",
        )
        if standing and kind != "order":
            standing = self.standing_offer(buyer, ts)
        if reason != "policy" and kind != "order" and price != self.state.shelf_price:
            self.note_quote(price, reason, ts)
        again = (standing and is_offer and standing.reason in _OFFERS) and (
            reason == "sticky"
            or (reason == standing.reason != "policy" and price == standing.price and not kind)
        )
        if again or not is_offer:
            quote = self.changed[key] = self.store.in_use[key] = self._unqueued(
                key, choice, ts, window
            )
            quote.seen, quote.kind, quote.days_ago = bool(again), kind, days_ago
            if again and standing and buyer:
                self._repeat(quote, standing, buyer)
            return quote
        if terms.holdout or self.state.experiment:
            self._keep_experiment_current(ts)
        # An undeclared segment counts as none, so it cannot grow the state.
        segment = segment if segment in terms.segments else None
        queue = self.queue(segment)
        is_todays_view = kind != "order" and not days_ago
        quote = self.offer(key, price, probability, ts, window, queue, reason, is_todays_view)
        quote.segment, quote.kind, quote.days_ago = segment, kind, days_ago
        if kind == "view" and days_ago and terms.list_price and reason != "pinned":
            self.new_periods |= daily.correct(self.state, quote, (1, 0, 0, 0))
        if buyer is not None and kind != "order":
            self.make_standing(quote, buyer)
        return quote

    def make_standing(self, quote: StoredQuote, buyer: int) -> None:
        if (ended := self.store.standing.get(buyer)) and ended.buyer:
            ended.buyer, self.changed[ended.key] = None, ended
        quote.buyer, quote.keep = buyer, max(quote.keep, self.state.terms.sticky)
        self.store.standing[buyer] = quote

    def note_quote(self, price: int | None, reason: Reason, ts: int) -> None:
        key = price if reason == "policy" else (price, reason)
        if reason == "other_price" and (price or 0) * _SLIP < (self.state.shelf_price or 0):
            return  # more likely a slip in the report than on the shelf
        if price and price != self.state.shelf_price and self.noted.get(key, 0) <= ts:
            if len(self.noted) > _MOST_NOTED:
                self.noted = {key: until for key, until in self.noted.items() if until > ts}
            if len(self.noted) <= _MOST_NOTED:
                self.noted[key] = ts - ts % DAY + DAY
                self.new_periods |= history.note_quote(self.state, price, reason, ts)

    def put_on_shelf(self, price: int | None, reason: Reason, now: int) -> None:
        state = self.state
        self.new_periods |= history.note_shelf(state, price, reason, now)
        if price != state.shelf_price or not state.shelf_reason:
            state.changed_at = now
        state.shelf_price, state.shelf_reason = price, reason

    def compare_with_shelf(self, price: int, times: int = 1) -> None:
        """A price that the storefront really showed."""
        state = self.state
        if state.shelf_price:
            planned = not state.terms.on_shelf and state.plan and price in state.plan.probabilities
            state.off_shelf = (
                0 if planned or price == state.shelf_price else state.off_shelf + times
            )

    def take_off_shelf(self, now: int) -> None:
        """Its time out of the catalog is no time on the shelf."""
        if self.state.shelf_reason:
            self.put_on_shelf(None, "no_price", now)
        self.state.shelf_reason, self.state.reported_at = "", None

    def enter_run(
        self, key: int, choices: list[tuple[int, float]], picks: Array, ts: int, segment: str | None
    ) -> None:
        queue, forgotten = self.queue(segment), self.store.progress.shop_watermark
        state, model = (
            queue.state,
            self._unqueued(key, (None, None, "policy"), ts, self.state.terms.window),
        )
        model.segment, model.period, model.shown, model.unanswered = segment, state.period, 1, 1
        if state.cut_at == state.offered:
            self._open_period(state, model)
        state.offered += len(picks)
        for (price, _), count in zip(choices, np.bincount(picks).tolist(), strict=False):
            if count:
                state.arm_at(price).pending += count
                self.note_quote(price, "policy", ts)
                if self.state.terms.list_price:
                    self.day_at(ts, price, False).views += count
        while self.runs and self.runs[0].is_over(forgotten):
            del self.runs[0]
        self.runs.append(run := Run(model, choices, picks, self.state.terms))
        queue.offers.append(run)
        self.watch(queue)

    def _unqueued(self, key: int, choice: Choice, ts: int, window: int) -> StoredQuote:
        (price, probability, reason), terms = choice, self.state.terms
        cost, keep = terms.cost_at(price), window + terms.remember
        return StoredQuote(
            key, ts, None, None, price, probability, cost, 0, self.tag, reason, window, keep
        )

    def observe(self, price: int, counts: Arm, ts: int, is_pinned: bool = False) -> None:
        """Offers that were made and answered elsewhere."""
        state, queue = self.state, self.queues[None]
        state.began = ts if state.began is None else state.began
        if 0 < state.cut_at == state.offered and not queue.offers:
            state.period = state.offered
            self.new_periods |= periods.close(state, state.period, ts)
        state.arm_at(price).add(counts)
        if is_pinned:
            periods.pinned_at(state, price).add(counts)
        state.offered += counts.offers
        state.learned += counts.offers
        state.units_sold += counts.units

    def book(self, price: int, units: int, ts: int) -> None:
        """Sales that were made elsewhere, and teach nothing."""
        self.state.excluded_revenue += price * units
        self.state.units_sold += units
        self.turn_over(ts, price * units, self.state.terms.cost_at(price) * units, units)

    def turn_over(self, ts: int, revenue: int, cost: int, units: int) -> None:
        if revenue or units:
            self.new_periods |= turnover.add(self.state, ts, revenue, cost, units)

    def day_at(self, ts: int, price: int, held_out: bool) -> Day:
        closed, row = self.state.days, daily.row_for(self.state, ts, price, held_out)
        self.new_periods |= self.state.days is not closed
        return row

    def _open_period(self, state: ProductState, quote: StoredQuote) -> None:
        quote.period = state.period = state.offered
        quote.opens_period = state.offered > 0
        if state.began is None:
            state.began = quote.ts
            self.state.began = min(quote.ts, self.state.began or quote.ts)

    def _repeat(self, quote: StoredQuote, offer: StoredQuote, buyer: int) -> None:
        sticky, later = self.state.terms.sticky, quote.ts - offer.ts
        quote.first = offer.key
        if offer.shown:
            offer.shown += 1
        else:
            self._adjust(offer, 1, 0, 0, 0, 1)
        offer.unanswered += 1
        offer.keep = max(offer.keep, max(later, sticky) + quote.keep)
        if (stands_for := later + min(quote.window, sticky)) > sticky and quote.kind != "order":
            offer.stands_for, offer.buyer = stands_for, buyer
        self.changed[offer.key] = offer

    def _adjust(
        self, offer: StoredQuote, shown: int, purchases: int, revenue: int, units: int, times: int
    ) -> None:
        """Change an offer's totals, and correct the evidence if it is already there."""
        if not offer.pending:
            if offer.cost is None:
                offer.cost = self.state.assumed_cost
            self._recount(offer, -times)
        if self.state.terms.list_price and offer.reason != "pinned":
            self._correct_day(offer, shown, revenue, units, times)
        offer.shown += shown
        offer.purchases += purchases
        offer.revenue += revenue
        offer.units += units
        if offer.pending:
            self.queues[offer.segment].state.pending_revenue += revenue * times
        else:
            self._recount(offer, times)

    def _correct_day(
        self, offer: StoredQuote, shown: int, revenue: int, units: int, times: int
    ) -> None:
        views = ((offer.shown + shown > 0) - (offer.shown > 0)) * (offer.kind != "order")
        sales = min(offer.units + units, daily.MOST_UNITS) - min(offer.units, daily.MOST_UNITS)
        if views or units or revenue:
            discount = units * (offer.price or 0) - revenue
            changes = views * times, sales * times, units * times, discount * times
            self.new_periods |= daily.correct(self.state, offer, changes)
            self.store.progress.refit.sales_left -= sales * times

    def _recount(self, offer: StoredQuote, times: int) -> None:
        state = self.queues[offer.segment].state
        state.arm(offer).count(offer, times)
        if offer.reason != "holdout":
            self.new_periods |= periods.correct_past(state, offer, times)
        if self.state.experiment:
            self.state.experiment.count(offer, times)

    def _keep_experiment_current(self, now: int) -> None:
        state, share = self.state, self.state.terms.holdout
        if state.terms.on_shelf or not 0 < share < 1:
            state.experiment = None
        elif state.experiment is None or state.experiment.share != share:
            state.experiment = Experiment(share, now)

    def watch(self, queue: Queue) -> None:
        """Have the engine call `learn` once the oldest offer's window has passed."""
        if queue.offers and (due := queue.offers[0].ts + queue.offers[0].window) < queue.due:
            queue.due = due
            heappush(self.store.expiries, (due, id(queue), queue))
