"""Joins one product's outcomes to its quotes, and moves settled offers into the evidence."""

from collections import deque

from pricer.engine import timeline
from pricer.engine.account import Account, Arm
from pricer.engine.keys import product_salt
from pricer.engine.ledger import Ledger
from pricer.engine.receipts import MAX_OVERPAYMENT, read_receipt, takings
from pricer.engine.ticket import Receipt, Ticket
from pricer.events import Outcome
from pricer.money import Currency


class Queue:
    """The pending offers of a product or of one of its segments, in quote order."""

    __slots__ = ("account", "offers")

    def __init__(self, account: Account) -> None:
        self.account = account
        self.offers: deque[Ticket] = deque()

    def arm(self, offer: Ticket) -> Arm:
        account = self.account
        if offer.reason == "holdout":
            account.holdout = account.holdout or Arm()
            return account.holdout
        price = offer.price or 0
        return account.arms.get(price) or account.arms.setdefault(price, Arm())


class Book:
    """Needs no product settings, so a product that leaves the catalog still settles its quotes."""

    __slots__ = ("account", "currency", "ledger", "new_periods", "queues", "salt", "touched")

    def __init__(self, name: str, account: Account, ledger: Ledger, currency: Currency) -> None:
        self.account, self.ledger, self.currency = account, ledger, currency
        self.salt = product_salt(name)
        self.queues: dict[str | None, Queue] = {None: Queue(account)}  # by segment
        self.queues.update((segment, Queue(own)) for segment, own in account.segments.items())
        # Since the last commit:
        self.touched: dict[int, Ticket] = {}
        self.new_periods = False

    def queue(self, segment: str | None) -> Queue:
        if segment is not None and segment not in self.queues:
            self.queues[segment] = Queue(self.account.segments.setdefault(segment, Account()))
        return self.queues[segment]

    def pending(self) -> list[Ticket]:
        return [offer for queue in self.queues.values() for offer in queue.offers]

    def open_offer(self, ticket: Ticket, queue: Queue) -> None:
        account = queue.account
        if account.began is None:
            account.began = ticket.ts
            self.account.began = min(ticket.ts, self.account.began or ticket.ts)
        ticket.serial = account.offered
        ticket.opens_period = 0 < account.cut_at == ticket.serial
        ticket.pending = True
        ticket.shown = ticket.unanswered = 1
        account.offered += 1
        queue.arm(ticket).pending += 1
        queue.offers.append(ticket)
        self.touched[ticket.key] = self.ledger.in_use[ticket.key] = ticket
        if ticket.buyer is not None:
            self.ledger.in_use[ticket.buyer] = ticket

    def repeat_offer(self, ticket: Ticket, offer: Ticket) -> None:
        ticket.first = offer.key
        offer.shown += 1
        offer.unanswered += 1
        offer.keep_until = max(offer.keep_until, ticket.keep_until)
        self.touched[ticket.key] = self.ledger.in_use[ticket.key] = ticket
        self.touched[offer.key] = offer

    def end_standing_offer(self, offer: Ticket) -> None:
        offer.buyer = None
        self.touched[offer.key] = offer

    def keep_out_of_evidence(self, ticket: Ticket) -> None:
        ticket.seen = False
        self.touched[ticket.key] = self.ledger.in_use[ticket.key] = ticket

    def record(self, ticket: Ticket, outcome: Outcome) -> bool:
        """Count an outcome. False means that it was a duplicate, and nothing has changed."""
        result, receipt = outcome.result, None
        shown = None if outcome.price is None else self.currency.minor(outcome.price)
        other_price = shown is not None and shown != ticket.price and result != "refunded"
        unseen = (other_price and ticket.shown_instead is None) or (
            result == "void" and ticket.seen
        )
        if result == "bought" or result == "refunded":
            receipt = read_receipt(ticket, outcome, shown, self.currency)
            if receipt is None:
                return False
        elif ticket.answered and not unseen:
            return False

        offer = self.touched[ticket.key] = ticket
        if ticket.first is not None:
            offer = self.touched[ticket.first] = self.ledger.in_use[ticket.first]
        if not ticket.answered and result != "refunded":
            ticket.answered = True
            offer.unanswered -= 1
        if unseen:
            # The quote is withdrawn even if the price said to be shown cannot be believed.
            believable = other_price and (shown or 0) <= MAX_OVERPAYMENT * (
                ticket.price or shown or 0
            )
            self._withdraw(ticket, offer, shown if believable else None)
        if receipt is not None:
            self._post(ticket, offer, receipt)
        if offer.pending and (queue := self.queues[offer.segment]).offers[0] is offer:
            self._learn(queue, -1)
        return True

    def expire(self, watermark: int) -> bool:
        """Take silence up to the watermark as refusal. True if that settled anything."""
        settled = False
        for queue in self.queues.values():
            if queue.offers and queue.offers[0].expires <= watermark:
                self._learn(queue, watermark)
                settled = True
        return settled

    def rewind(self, now: int) -> None:
        for offer in self.pending():
            if offer.ts > now:  # it would hold every later offer out of the evidence
                offer.expires = min(offer.expires, now + max(offer.expires - offer.ts, 0))
                self.touched[offer.key] = offer
        for account in self.account.family():
            timeline.rewind(account, now)
        self.new_periods = True

    def _learn(self, queue: Queue, watermark: int) -> None:
        """Move offers into the evidence, in quote order, up to the first that is still open.

        Purchases are known sooner than silences, so any other order would flatter the latest price.
        """
        offers, account, experiment = queue.offers, queue.account, self.account.experiment
        while offers:
            offer = offers[0]
            if offer.unanswered and not offer.purchases and offer.expires > watermark:
                return
            if offer.opens_period and offer.serial > account.forgot_at:
                timeline.close_period(account, offer)
                self.new_periods = True
            offers.popleft()
            offer.pending = False
            arm = queue.arm(offer)
            arm.pending -= 1
            arm.count(offer, 1)
            if experiment:
                experiment.count(offer, 1)
            account.pending_revenue -= offer.revenue
            account.learned += 1

    def _withdraw(self, ticket: Ticket, offer: Ticket, shown: int | None) -> None:
        """The buyer never saw this quote: its takings are excluded, at the price that was seen."""
        purchases, revenue, units = takings(ticket)
        if ticket.seen:
            self._adjust(offer, -1, -purchases, -revenue, -units)
        else:
            self.account.excluded_revenue -= revenue
        ticket.seen, ticket.shown_instead = False, ticket.shown_instead or shown
        self.account.excluded_revenue += takings(ticket)[1]

    def _post(self, ticket: Ticket, offer: Ticket, receipt: Receipt) -> None:
        if ticket.receipts or receipt.refund or not ticket.seen:
            before = takings(ticket)
            ticket.receipts += (receipt,)
            after = takings(ticket)
            purchases, revenue, units = (new - old for new, old in zip(after, before, strict=True))
        else:
            ticket.receipts, purchases, units = (receipt,), 1, receipt.quantity or 1
            revenue = units * (ticket.price or 0) if receipt.amount is None else receipt.amount
        self.account.units_sold += units
        if ticket.seen:
            self._adjust(offer, 0, purchases, revenue, units)
        else:
            self.account.excluded_revenue += revenue

    def _adjust(self, offer: Ticket, shown: int, purchases: int, revenue: int, units: int) -> None:
        """Change an offer's totals, and correct the evidence if it is already there."""
        if not offer.pending:
            self._recount(offer, -1)
        offer.shown += shown
        offer.purchases += purchases
        offer.revenue += revenue
        offer.units += units
        if offer.pending:
            self.queues[offer.segment].account.pending_revenue += revenue
        else:
            self._recount(offer, 1)

    def _recount(self, offer: Ticket, sign: int) -> None:
        queue = self.queues[offer.segment]
        queue.arm(offer).count(offer, sign)
        if offer.reason != "holdout":
            self.new_periods |= timeline.correct_past(queue.account, offer, sign)
        if self.account.experiment:
            self.account.experiment.count(offer, sign)
