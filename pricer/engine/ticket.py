"""What the engine remembers about one quote."""

from msgspec import Struct

from pricer.events import Reason

NO_OFFER = -1


class Receipt(Struct, array_like=True, gc=False):
    """A purchase or a refund. A refund may leave its amount and quantity unsaid."""

    refund: bool
    outcome_id: int  # hashed; 0 if there was none
    amount: int | None
    quantity: int | None


class Ticket(Struct, array_like=True, gc=False):
    """A quote and what has been heard of it.

    A returning buyer's quotes are one offer, so the first of them also carries the offer's totals.
    Fields are stored by position: add new ones at the end.
    """

    key: int
    price: int | None
    probability: float | None
    reason: Reason
    ts: int
    expires: int
    keep_until: int
    serial: int = NO_OFFER  # the offer's number within its product
    buyer: int | None = None  # while this is the buyer's standing offer
    first: int | None = None  # for a repeat: the key of the ticket that carries the offer
    seen: bool = True  # false once we know that the buyer did not see this price
    answered: bool = False
    receipts: tuple[Receipt, ...] = ()
    # The offer's totals, over all of its seen quotes.
    pending: bool = False
    shown: int = 0
    unanswered: int = 0
    purchases: int = 0
    revenue: int = 0
    units: int = 0


def takings(receipts: tuple[Receipt, ...]) -> tuple[int, int, int]:
    """Purchases, and the revenue and units left after refunds, in whatever order these came."""
    purchases = [receipt for receipt in receipts if not receipt.refund]
    revenue = paid = sum(purchase.amount or 0 for purchase in purchases)
    units = sold = sum(purchase.quantity or 0 for purchase in purchases)
    returnable = {purchase.outcome_id: purchase for purchase in purchases}
    for refund in receipts:
        if not (refund.refund and returnable):
            continue
        if refund.amount is None and refund.quantity is None:
            # One whole purchase: the one that it names, or else the latest.
            whole = returnable.pop(refund.outcome_id, None) or returnable.popitem()[1]
            revenue -= whole.amount or 0
            units -= whole.quantity or 0
        else:
            returned = refund.quantity or 0
            revenue -= paid * returned // sold if refund.amount is None else refund.amount
            units -= returned
    if revenue <= 0 < paid:
        return len(purchases), 0, 0
    return len(purchases), max(revenue, 0), max(units, 0)
