"""What the engine remembers about one quote."""

from msgspec import Struct

from pricer.events import Kind, Reason


class Receipt(Struct, array_like=True, gc=False, frozen=True, omit_defaults=True):
    """A purchase or a refund. What it leaves unsaid follows from the quote."""

    refund: bool
    outcome_id: int = 0  # hashed
    amount: int | None = None
    quantity: int | None = None


class StoredQuote(Struct, array_like=True, gc=False, omit_defaults=True):
    """A quote and what has been heard of it. Durations run from `ts`.

    A returning buyer's quotes are one offer, so the first of them also carries the offer's totals.
    Fields are stored by position, in the three groups that a page packs apart.
    """

    # Its own.
    key: int
    ts: int
    buyer: int | None  # while this is the buyer's standing offer
    first: int | None  # for a repeat: the key of the quote that carries the offer
    # Shared with quotes from the same plan.
    price: int | None
    probability: float | None
    cost: int | None  # of a unit that day, if it is known
    period: int  # the number of an offer in the same period
    product: int  # a tag, by which pages are split between partitions; 0 if it is not known
    # Shared with most.
    reason: Reason
    window: int
    keep: int
    shown: int = 0  # this and the next five are the offer's, over all of its seen quotes
    unanswered: int = 0
    pending: bool = False
    purchases: int = 0
    revenue: int = 0
    units: int = 0
    answered: bool = False
    receipts: tuple[Receipt, ...] = ()
    opens_period: bool = False
    segment: str | None = None
    seen: bool = True  # false once we know that the buyer did not see this price
    shown_instead: int | None = None
    stands_for: int = 0  # past `sticky`, because it was shown again just before that ran out
    kind: Kind | None = None  # an order is a sale, but no offer: the views are counted apart
    days_ago: int = 0

    def kept_price(self) -> int | None:
        """Of a standing offer: what the buyer saw."""
        return self.price if self.shown else self.shown_instead
