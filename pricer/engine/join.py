"""Joins one product's outcomes to its quotes, and moves settled offers into the evidence."""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from pricer.demand.evidence import Array
from pricer.engine import daily, history, periods
from pricer.engine.offers import Offers, Queue
from pricer.engine.quote import Receipt, StoredQuote
from pricer.engine.receipts import MAX_OVERPAYMENT, ONE_AT_THE_QUOTE, read_receipt, takings
from pricer.engine.runs import BOUGHT, DECLINED, Run
from pricer.engine.state import NEVER, ProductState
from pricer.events import Outcome


class OutcomeJoin(Offers):
    __slots__ = ()

    def record(self, quote: StoredQuote, outcome: Outcome) -> bool:
        """Count an outcome. False means that it was a duplicate, and nothing has changed."""
        result, receipt = outcome.result, None
        shown, other_price, unseen = None, False, result == "void" and quote.seen
        if outcome.price is not None:
            shown = self.currency.minor(outcome.price)
            other_price = shown != quote.price and result != "refunded"
            unseen = unseen or (other_price and quote.shown_instead is None)
        if result == "bought" or result == "refunded":
            receipt = read_receipt(quote, outcome, shown, self.currency)
            if receipt is None:
                return False
        elif quote.answered and not unseen:
            return False

        offer = self.changed[quote.key] = quote
        if quote.first is not None:
            offer = self.changed[quote.first] = self.store.in_use[quote.first]
        if not quote.answered and result != "refunded":
            quote.answered = True
            offer.unanswered -= 1
        if unseen:
            # The quote is withdrawn even if the price said to be shown cannot be believed.
            believable = other_price and (shown or 0) <= MAX_OVERPAYMENT * (
                quote.price or shown or 0
            )
            self._withdraw(quote, offer, shown if believable else None)
        if outcome.shown_to and shown and not quote.seen:
            self._keep(quote, shown, outcome.shown_to)
        if receipt is not None:
            self._post(quote, offer, receipt, 1)
        if offer.pending and (queue := self.queues[offer.segment]).offers[0] is offer:
            self.learn(queue)
        return True

    def record_run(self, run: Run, rows: Array, bought: Array) -> None:
        """Plain purchases and refusals. The rows ascend, and none of them has moved."""
        marks, sold = run.marks, rows[bought]
        sold = sold[(marks[sold] != BOUGHT) & _is_first(sold)]
        late = sold.searchsorted(run.learned)
        for some in (sold[:late], sold[late:]):
            for like, count in run.groups(some, int(some[0])) if len(some) else ():
                self._post(like, like, ONE_AT_THE_QUOTE, count)
                run.keep_sales = max(run.keep_sales, like.keep)
        marks[rows] = np.maximum(marks[rows], DECLINED)
        marks[sold] = BOUGHT
        self.learn(self.queues[run.model.segment])

    def runs_between(self, low: int, high: int) -> Iterator[Run]:
        """Those that may hold these keys, or any between them."""
        first, last = (bisect_right(self.runs, key, key=_first_key) for key in (low, high))
        return iter(self.runs[max(first - 1, 0) : last])

    def take_from_run(self, run: Run, start: int, end: int) -> None:
        """Make objects of these rows. Pending ones keep their order, so they all go together."""
        moved = run.move_out(start, min(end, run.learned))
        if end > run.learned:
            pending, offers = (
                run.move_out(run.learned, len(run.marks)),
                self.queues[run.model.segment].offers,
            )
            offers.rotate(-(place := offers.index(run)))
            offers.popleft()
            offers.extendleft(reversed(pending))
            offers.rotate(place)
            run.learned, moved = len(run.marks), moved + pending
        self.store.in_use.update((quote.key, quote) for quote in moved)

    def wake(self, queue: Queue) -> None:
        queue.due = NEVER
        self.learn(queue)

    def learn(self, queue: Queue) -> None:
        """Move offers into the evidence, in quote order, up to the first that is still open.

        Purchases are known sooner than silences, so any other order would flatter the latest price.
        """
        offers, watermark = queue.offers, self.store.progress.watermark
        while offers:
            offer = offers[0]
            silent = (expires := offer.ts + offer.window) <= watermark
            if type(offer) is StoredQuote:
                if offer.unanswered and not (silent or offer.purchases):
                    break
                self._settle(queue.state, offer, 1)
            else:
                assert type(offer) is Run
                start, end = offer.learned, len(offer.marks) if silent else offer.first_open()
                for like, count in offer.groups(slice(start, end), start) if start < end else ():
                    self._settle(queue.state, like, count)
                offer.learned = end
                if end < len(offer.marks):
                    break
            offers.popleft()
        if offers and expires < queue.due:
            self.watch(queue)

    def _settle(self, state: ProductState, offer: StoredQuote, times: int) -> None:
        if offer.opens_period:
            self.new_periods |= periods.close(state, offer.period, offer.ts)
        offer.pending = False
        arm = state.arm(offer)
        arm.pending -= times
        if offer.purchases:
            arm.count(offer, times)
            state.pending_revenue -= offer.revenue * times
        elif offer.shown and offer.kind != "order":
            arm.offers += times
        if offer.period < state.forgot_at and offer.reason != "holdout":
            periods.settle_forgotten(state, offer, times)
        elif offer.reason == "pinned":
            periods.pinned_at(state, offer.price or 0).count(offer, times)
        if self.state.experiment:
            self.state.experiment.count(offer, times)
        state.learned += times

    def _withdraw(self, quote: StoredQuote, offer: StoredQuote, shown: int | None) -> None:
        """The buyer never saw this quote: its takings are excluded, at the price that was seen."""
        purchases, revenue, units = takings(quote)
        if quote.seen:
            self._adjust(offer, -1, -purchases, -revenue, -units, 1)
        else:
            self.state.excluded_revenue -= revenue
        quote.seen, quote.shown_instead = False, quote.shown_instead or shown
        self.state.excluded_revenue += (after := takings(quote)[1])
        self._turn_over(quote, after - revenue, 0)
        if shown and quote.kind != "order":
            self.note_quote(shown, "other_price", quote.ts)
            self.compare_with_shelf(shown)

    def _keep(self, quote: StoredQuote, shown: int, buyer: str) -> None:
        """A price that a buyer was shown in place of this quote becomes their standing one."""
        if shown in (quote.price, quote.shown_instead) and (key := self.buyer_key(buyer)):
            self.store.recall_offers_to([key])
            last = self.standing_offer(key, quote.ts)
            if not last or last is quote or (last.ts <= quote.ts and last.kept_price() != shown):
                quote.shown_instead = shown
                self.make_standing(quote, key)

    def _turn_over(self, quote: StoredQuote, revenue: int, units: int) -> None:
        cost = self.state.assumed_cost if quote.cost is None else quote.cost
        self.turn_over(
            quote.ts - quote.days_ago * self.state.terms.day, revenue, cost * units, units
        )

    def _post(self, quote: StoredQuote, offer: StoredQuote, receipt: Receipt, times: int) -> None:
        if quote.receipts or receipt.refund or not quote.seen:
            before = takings(quote)
            quote.receipts += (receipt,)
            after = takings(quote)
            purchases, revenue, units = (new - old for new, old in zip(after, before, strict=True))
        else:
            quote.receipts, purchases, units = (receipt,), 1, receipt.quantity or 1
            revenue = units * (quote.price or 0) if receipt.amount is None else receipt.amount
        state = self.state
        state.units_sold += units * times
        self._turn_over(quote, revenue * times, units * times)
        if purchases:
            window = state.terms.refund_window
            step = (window >> 6) + 1  # rounded up, so that most sales are alike, and pack well
            keep = (self.store.progress.clock - quote.ts + window + step) // step * step
            if keep > quote.keep:
                quote.keep = keep
            if offer is not quote:
                offer.keep = max(offer.keep, quote.ts + keep - offer.ts)
        if quote.seen:
            self._adjust(offer, 0, purchases, revenue, units, times)
        else:
            self.state.excluded_revenue += revenue

    def rewind(self, now: int) -> None:
        for offer in self.pending():
            if offer.ts > now:  # it would hold every later offer out of the evidence
                offer.window = min(offer.window, now + self.state.terms.window - offer.ts)
                self.changed[offer.key] = offer
        for queue in self.queues.values():
            periods.rewind(queue.state, now)
            self.watch(queue)
        self.new_periods = True
        daily.rewind(self.state, now)
        history.rewind(self.state, now)
        self.state.changed_at, self.noted = min(self.state.changed_at, now), {}
        self.state.reported_at = self.state.reported_at and min(self.state.reported_at, now)


def _is_first(rows: Array) -> Array:
    """Of each that repeats."""
    first = np.ones(len(rows), bool)
    np.not_equal(rows[1:], rows[:-1], out=first[1:])
    return first


def _first_key(run: Run) -> int:
    return run.model.key
