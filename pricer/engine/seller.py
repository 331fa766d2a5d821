"""Chooses the price for each of one product's arrivals."""

from pricer.catalog import Product
from pricer.engine.book import Book
from pricer.engine.keys import buyer_key
from pricer.engine.planner import Planner
from pricer.engine.ticket import Ticket
from pricer.events import History, Reason

Choice = tuple[int | None, float | None, Reason]


class Seller:
    __slots__ = ("book", "planner", "product")

    def __init__(self, product: Product, book: Book, seed: int) -> None:
        self.product, self.book = product, book
        self.planner = Planner(product, book.account, seed)

    def buyer_key(self, buyer: str) -> int | None:
        """None if this product does not remember buyers."""
        return buyer_key(buyer, self.book.salt) if self.product.sticky else None

    def quote(
        self,
        key: int,
        now: int,
        buyer: int | None = None,
        floor: float | None = None,
        ceiling: float | None = None,
        stale: bool = False,
    ) -> Ticket:
        choice = self._choose(now, buyer, floor, ceiling, stale)
        return self.issue(key, choice, now, now + self.product.window, buyer)

    def issue(self, key: int, choice: Choice, ts: int, expires: int, buyer: int | None) -> Ticket:
        """Enter a quote in the book, whether it was just chosen or is read back from a log."""
        product, book = self.product, self.book
        price, probability, reason = choice
        ticket = Ticket(key, price, probability, reason, ts, expires, expires + product.remember)
        if reason != "policy" and reason != "sticky":
            book.keep_out_of_evidence(ticket)
            return ticket
        if buyer is not None:
            if standing := book.ledger.find(buyer):
                # If none of its quotes was seen, the offer has yet to be made.
                if reason == "sticky" and standing.shown:
                    book.repeat_offer(ticket, standing)
                    return ticket
                book.end_standing_offer(standing)
            ticket.buyer = buyer
            ticket.keep_until = max(ticket.keep_until, ts + product.sticky)
        book.open_offer(ticket)
        return ticket

    def load_history(self, history: History) -> bool:
        """False if the product already has exactly this history."""
        minor, account = self.product.currency.minor, self.book.account
        counts = {
            minor(row.price): (row.offers, min(row.sales, row.offers)) for row in history.counts
        }
        if counts == account.history:
            return False
        account.history = counts
        self.planner.think_again()
        return True

    def _choose(
        self, now: int, buyer: int | None, floor: float | None, ceiling: float | None, stale: bool
    ) -> Choice:
        product = self.product
        allowed = product.prices
        if floor is not None or ceiling is not None:
            allowed = self._within(floor, ceiling)
            if not allowed:
                return None, None, "no_price"
        if stale:
            fallback = product.list_price or self.planner.favourite()
            return min(max(fallback, allowed[0]), allowed[-1]), 1.0, "stale"
        if buyer is not None:
            standing = self.book.ledger.find(buyer)
            if standing and now < standing.ts + product.sticky and standing.price in allowed:
                return standing.price, standing.probability, "sticky"
        if allowed is product.prices:
            price, probability = self.planner.draw()
        else:
            price, probability = self.planner.draw_between(allowed[0], allowed[-1])
        return price, probability, "policy"

    def _within(self, floor: float | None, ceiling: float | None) -> tuple[int, ...]:
        scale = self.product.currency.scale
        low, high = floor or 0, float("inf") if ceiling is None else ceiling
        return tuple(price for price in self.product.prices if low <= price / scale <= high)
