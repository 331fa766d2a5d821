"""The purchases and refunds on one quote, and what they add up to."""

from pricer.engine.keys import quote_key
from pricer.engine.quote import Receipt, StoredQuote
from pricer.events import Outcome, Refusal
from pricer.money import MAX_AMOUNT, Currency

MAX_RECEIPTS = 100
MAX_OVERPAYMENT = 10  # times the quote; catches cents sent where dollars belong

ONE_AT_THE_QUOTE = Receipt(refund=False)


class Refused(Exception):
    """An event that cannot be counted. Raised before anything has changed."""

    def __init__(self, reason: Refusal, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def read_receipt(
    quote: StoredQuote, outcome: Outcome, shown: int | None, currency: Currency
) -> Receipt | None:
    """None if the quote already has it."""
    refund, quantity = outcome.result == "refunded", outcome.quantity
    outcome_id = quote_key(outcome.outcome_id, 0) if outcome.outcome_id else 0
    if quote.receipts:
        if any(r.refund == refund and r.outcome_id == outcome_id for r in quote.receipts):
            return None
        if len(quote.receipts) >= MAX_RECEIPTS:
            raise Refused("too_many", f"this quote already has {MAX_RECEIPTS} receipts")
    paid = None if outcome.paid is None else currency.minor(outcome.paid)
    if refund:
        spent = sum(amount for amount, _ in _purchases(quote).values())
        if paid and spent and paid > MAX_OVERPAYMENT * spent:
            raise Refused("implausible_amount", f"{currency.major(paid)} is far more than was paid")
        return Receipt(True, outcome_id, paid, quantity)
    if quote.price and not (outcome_id or quantity or shown is not None or paid is not None):
        return ONE_AT_THE_QUOTE

    if paid is None and shown is not None:
        paid = shown * (quantity or 1)
    if paid is None and not (quote.price or quote.shown_instead):
        raise Refused("no_amount", "the quote had no price, so send `price` or `paid`")
    asked = (quote.price or paid or 0) * (quantity or 1)
    if max(paid or 0, asked) > MAX_AMOUNT or (paid or 0) > MAX_OVERPAYMENT * asked:
        amount = currency.major(asked if paid is None else paid)
        raise Refused("implausible_amount", f"{amount} for {quantity or 1} is far above the quote")
    return Receipt(False, outcome_id, paid, quantity)


def _purchases(quote: StoredQuote) -> dict[int, tuple[int, int]]:
    """The amount and the units of each, by outcome id."""
    each = quote.shown_instead or quote.price or 0
    return {
        receipt.outcome_id: (each * count if receipt.amount is None else receipt.amount, count)
        for receipt in quote.receipts
        if not receipt.refund
        for count in [receipt.quantity or 1]
    }


def takings(quote: StoredQuote) -> tuple[int, int, int]:
    """Purchases, and the revenue and units left after refunds, in whatever order these came."""
    bought = _purchases(quote)
    purchases = len(bought)
    revenue = paid = sum(amount for amount, _ in bought.values())
    units = sold = sum(count for _, count in bought.values())
    for refund in quote.receipts:
        if not (refund.refund and bought):
            continue
        if refund.amount is None and refund.quantity is None:
            # One whole purchase: the one that it names, or else the latest.
            amount, count = bought.pop(
                refund.outcome_id if refund.outcome_id in bought else [*bought][-1]
            )
        else:
            # Part of the purchase that it names, or else of them all.
            named = refund.outcome_id and bought.get(refund.outcome_id)
            cost, covered = named or (paid, sold)
            count = min(refund.quantity or 0, covered)
            amount = cost * count // covered if refund.amount is None else min(refund.amount, cost)
        revenue -= amount
        units -= count
    if revenue <= 0 < paid:
        return purchases, 0, 0
    return purchases, max(revenue, 0), max(units, 0)
