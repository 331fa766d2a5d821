"""What the engine remembers about one quote."""

from msgspec import Struct

from pricer.events import Reason

NO_OFFER = -1


class Receipt(Struct, array_like=True, gc=False, frozen=True, omit_defaults=True):
    """A purchase or a refund. What it leaves unsaid follows from the quote."""

    refund: bool
    outcome_id: int = 0  # hashed
    amount: int | None = None
    quantity: int | None = None


class Ticket(Struct, array_like=True, gc=False, omit_defaults=True):
    """A quote and what has been heard of it.

    A returning buyer's quotes are one offer, so the first of them also carries the offer's totals.
    Fields are stored by position, and defaults at the end are left out: add new ones there.
    """

    key: int
    price: int | None
    probability: float | None
    reason: Reason
    ts: int
    expires: int
    keep_until: int
    serial: int = NO_OFFER  # the offer's number within its product or segment
    buyer: int | None = None  # while this is the buyer's standing offer
    answered: bool = False
    # The offer's totals, over all of its seen quotes.
    shown: int = 0
    unanswered: int = 0
    pending: bool = False
    purchases: int = 0
    revenue: int = 0
    units: int = 0
    # This quote's own.
    receipts: tuple[Receipt, ...] = ()
    opens_period: bool = False
    segment: str | None = None
    first: int | None = None  # for a repeat: the key of the ticket that carries the offer
    seen: bool = True  # false once we know that the buyer did not see this price
    shown_instead: int | None = None
