"""Joins one product's outcomes to its quotes, and moves settled offers into the evidence."""

from collections import deque

from pricer.engine.account import Account, Arm
from pricer.engine.keys import product_salt, quote_key
from pricer.engine.ledger import Ledger
from pricer.engine.ticket import Receipt, Ticket, takings
from pricer.events import Outcome, Refusal
from pricer.money import MAX_AMOUNT, Currency

MAX_RECEIPTS = 100
MAX_OVERPAYMENT = 10  # times the quote; catches cents sent where dollars belong


class Refused(Exception):
    """An outcome that cannot be counted. Raised before anything has changed."""

    def __init__(self, reason: Refusal, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Book:
    """Needs no product settings, so a product that leaves the catalog still settles its quotes."""

    __slots__ = ("account", "currency", "ledger", "pending", "salt", "touched")

    def __init__(self, name: str, account: Account, ledger: Ledger, currency: Currency) -> None:
        self.account, self.ledger, self.currency = account, ledger, currency
        self.salt = product_salt(name)
        self.pending: deque[Ticket] = deque()  # offers in quote order
        self.touched: dict[int, Ticket] = {}  # changed since the last commit

    def open_offer(self, ticket: Ticket) -> None:
        assert ticket.price
        account = self.account
        ticket.serial = account.offered
        ticket.pending = True
        ticket.shown = ticket.unanswered = 1
        account.offered += 1
        arm = account.arms.get(ticket.price)
        if arm is None:
            arm = account.arms[ticket.price] = Arm()
        arm.pending += 1
        self.pending.append(ticket)
        self.ledger.add(ticket)
        self.touched[ticket.key] = ticket

    def repeat_offer(self, ticket: Ticket, offer: Ticket) -> None:
        ticket.first = offer.key
        offer.shown += 1
        offer.unanswered += 1
        offer.keep_until = max(offer.keep_until, ticket.keep_until)
        self.ledger.add(ticket)
        self.touched[ticket.key] = ticket
        self.touched[offer.key] = offer

    def end_standing_offer(self, offer: Ticket) -> None:
        offer.buyer = None
        self.touched[offer.key] = offer

    def keep_out_of_evidence(self, ticket: Ticket) -> None:
        ticket.seen = False
        self.ledger.add(ticket)
        self.touched[ticket.key] = ticket

    def record(self, ticket: Ticket, outcome: Outcome) -> bool:
        """Count an outcome. False means that it was a duplicate, and nothing has changed."""
        result = outcome.result
        other_price = outcome.price is not None and (
            self.currency.minor(outcome.price) != ticket.price
        )
        unseen = ticket.seen and (result == "void" or (other_price and result != "refunded"))
        receipt = None
        if result == "bought" or result == "refunded":
            receipt = self._receipt(ticket, outcome)
            if receipt is None:
                return False
        elif ticket.answered and not unseen:
            return False

        offer = ticket
        if ticket.first is not None:
            offer = self.touched[ticket.first] = self.ledger.in_use[ticket.first]
        self.touched[ticket.key] = ticket
        if not ticket.answered and result != "refunded":
            ticket.answered = True
            offer.unanswered -= 1
        if unseen:
            self._withdraw(ticket, offer)
        if receipt is not None:
            self._post(ticket, offer, receipt)
        if offer.pending and self.pending[0] is offer:
            self.learn()
        return True

    def learn(self, watermark: int = -1) -> bool:
        """Move offers into the evidence, in quote order, up to the first that is still open.

        Purchases are known sooner than silences, so any other order would flatter the latest price.
        """
        pending, account = self.pending, self.account
        before = account.learned
        while pending:
            offer = pending[0]
            if offer.unanswered and not offer.purchases and offer.expires > watermark:
                break
            pending.popleft()
            offer.pending = False
            arm = account.arms[offer.price or 0]
            arm.pending -= 1
            arm.count(offer, 1)
            account.pending_revenue -= offer.revenue
            account.learned += 1
        return account.learned > before

    def _receipt(self, ticket: Ticket, outcome: Outcome) -> Receipt | None:
        refund = outcome.result == "refunded"
        outcome_id = quote_key(outcome.outcome_id, self.salt) if outcome.outcome_id else 0
        if ticket.receipts:
            if any(r.refund == refund and r.outcome_id == outcome_id for r in ticket.receipts):
                return None
            if len(ticket.receipts) >= MAX_RECEIPTS:
                raise Refused("too_many", f"this quote already has {MAX_RECEIPTS} receipts")
        paid = None if outcome.paid is None else self.currency.minor(outcome.paid)
        if refund:
            return Receipt(True, outcome_id, paid, outcome.quantity)

        quantity = outcome.quantity or 1
        if paid is None:
            price = ticket.price if outcome.price is None else self.currency.minor(outcome.price)
            if price is None:
                raise Refused("no_amount", "the quote had no price, so send `price` or `paid`")
            paid = price * quantity
        if paid > MAX_AMOUNT or paid > MAX_OVERPAYMENT * (ticket.price or paid) * quantity:
            raise Refused(
                "implausible_amount",
                f"{self.currency.major(paid)} for {quantity} is far above the quoted price",
            )
        return Receipt(False, outcome_id, paid, quantity)

    def _withdraw(self, ticket: Ticket, offer: Ticket) -> None:
        """The buyer never saw this quote: its takings are excluded from now on."""
        ticket.seen = False
        purchases, revenue, units = takings(ticket.receipts)
        self._adjust(offer, -1, -purchases, -revenue, -units)
        self.account.excluded_revenue += revenue

    def _post(self, ticket: Ticket, offer: Ticket, receipt: Receipt) -> None:
        if ticket.receipts or receipt.refund:
            before = takings(ticket.receipts)
            after = takings((*ticket.receipts, receipt))
            purchases, revenue, units = (new - old for new, old in zip(after, before, strict=True))
        else:
            purchases, revenue, units = 1, receipt.amount or 0, receipt.quantity or 0
        ticket.receipts += (receipt,)
        if ticket.seen:
            self._adjust(offer, 0, purchases, revenue, units)
        else:
            self.account.excluded_revenue += revenue

    def _adjust(self, offer: Ticket, shown: int, purchases: int, revenue: int, units: int) -> None:
        """Change an offer's totals, and correct the evidence if it is already there."""
        arm = None if offer.pending else self.account.arms[offer.price or 0]
        if arm:
            arm.count(offer, -1)
        offer.shown += shown
        offer.purchases += purchases
        offer.revenue += revenue
        offer.units += units
        if arm:
            arm.count(offer, 1)
        else:
            self.account.pending_revenue += revenue
