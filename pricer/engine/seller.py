"""Chooses the price for each of one product's arrivals."""

from dataclasses import dataclass, field
from typing import Protocol

from pricer.catalog import Product
from pricer.demand.evidence import Kinship
from pricer.engine.account import Experiment
from pricer.engine.book import Book
from pricer.engine.evidence import kinship_of, stock_left
from pricer.engine.keys import buyer_key, holdout_place
from pricer.engine.planner import Planner
from pricer.engine.ticket import Ticket
from pricer.events import Arrival, Reason
from pricer.policies.shelf import Shelved

Choice = tuple[int | None, float | None, Reason]

_OFFERS = ("policy", "sticky", "holdout", "pinned")


class Kinships(Protocol):
    def get(self, category: str, /) -> Kinship | None: ...


@dataclass(slots=True)
class Commons:
    """What all of an engine's sellers go by."""

    seed: int
    paused: bool = False
    kinships: Kinships = field(default_factory=dict[str, Kinship])


class Seller:
    __slots__ = ("__weakref__", "_commons", "_planners", "_simple", "book", "planner", "product")

    def __init__(self, product: Product, book: Book, commons: Commons) -> None:
        self.product, self.book, self._commons = product, book, commons
        self._planners: dict[str | None, Planner] = {}
        self.planner = self.planner_of(None)
        self._simple = product.stock is None and not product.holdout and not book.account.experiment

    def planner_of(self, segment: str | None) -> Planner:
        if segment not in self._planners:
            self.book.queue(segment)
            account, seed = self.book.account, self._commons.seed
            self._planners[segment] = Planner(self.product, account, segment, seed, self._kinship)
        return self._planners[segment]

    def buyer_key(self, buyer: str | None) -> int | None:
        """None if there is no buyer, or this product does not remember them."""
        return buyer_key(buyer, self.book.salt) if buyer and self.product.sticky else None

    def follows_plan(self) -> bool:
        """Whether an arrival that asks for nothing special needs no rule but the plan."""
        account = self.book.account
        return self._simple and not (account.paused or account.pin or self._commons.paused)

    def quote(
        self, key: int, now: int, arrival: Arrival, buyer: int | None, stale: bool = False
    ) -> Ticket:
        product, book = self.product, self.book
        expires = now + product.window
        if (
            self.follows_plan()
            and not (stale or buyer or arrival.segment or arrival.min_price)
            and arrival.max_price is None
        ):
            price, share = self.planner.draw(now)
            ticket = Ticket(key, price, share, "policy", now, expires, expires + product.remember)
            book.open_offer(ticket, book.queues[None])
            return ticket
        return self.issue(
            key, self.choose(key, now, arrival, buyer, stale), now, expires, arrival, buyer
        )

    def issue(
        self, key: int, choice: Choice, ts: int, expires: int, arrival: Arrival, buyer: int | None
    ) -> Ticket:
        """Enter a quote in the book, whether it was just chosen or is read back from a log."""
        product, book = self.product, self.book
        price, probability, reason = choice
        ticket = Ticket(key, price, probability, reason, ts, expires, expires + product.remember)
        if reason not in _OFFERS:
            book.keep_out_of_evidence(ticket)
            return ticket
        if buyer is not None:
            if standing := book.ledger.find(buyer):
                again = reason == "sticky" or (
                    reason == standing.reason != "policy"
                    and price == standing.price
                    and ts < standing.ts + product.sticky
                )
                # If none of its quotes was seen, the offer has yet to be made.
                if again and standing.shown:
                    book.repeat_offer(ticket, standing)
                    return ticket
                book.end_standing_offer(standing)
            ticket.buyer = buyer
            ticket.keep_until = max(ticket.keep_until, ts + product.sticky)
        self._keep_experiment_current(ts)
        ticket.segment = self.segment(arrival)
        book.open_offer(ticket, book.queue(ticket.segment))
        return ticket

    def choose(
        self, key: int | None, now: int, arrival: Arrival, buyer: int | None, stale: bool = False
    ) -> Choice:
        """The rules, in order of precedence. With no key, the choice for the shelf."""
        product, account = self.product, self.book.account
        planner = self.planner_of(self.segment(arrival))
        if stock_left(product, account) == 0:
            return None, None, "sold_out"
        allowed = product.within(arrival.min_price, arrival.max_price)
        if not allowed:
            return None, None, "no_price"
        if stale or account.paused or self._commons.paused:
            price = nearest(product.list_price or planner.favourite(now), allowed)
            return price, 1.0, "stale" if stale else "paused"
        if account.pin:
            return nearest(account.pin, allowed), 1.0, "pinned"
        held_out = product.holdout == 1 or (
            key is not None
            and product.holdout
            and holdout_place(arrival.buyer or str(key), self._commons.seed) < product.holdout
        )
        standing = None if buyer is None else self.book.ledger.find(buyer)
        if standing and self._stands(standing, now, allowed, planner):
            still_held_out = held_out and standing.reason == "holdout"
            return standing.price, standing.probability, "holdout" if still_held_out else "sticky"
        if held_out:
            return nearest(product.list_price or 0, allowed), 1.0, "holdout"
        if allowed is product.prices:
            return *planner.draw(now), "policy"
        return *planner.draw_between(now, allowed[0], allowed[-1]), "policy"

    def _stands(self, offer: Ticket, now: int, allowed: tuple[int, ...], planner: Planner) -> bool:
        if now >= offer.ts + self.product.sticky or offer.price not in allowed:
            return False
        if offer.reason == "pinned":  # it ends with the pin, which may have been a mistake
            return False
        on_shelf = isinstance(self.product.policy, Shelved) and offer.reason != "holdout"
        return not on_shelf or offer.price == nearest(planner.draw(now)[0], allowed)

    def segment(self, arrival: Arrival) -> str | None:
        """One that the catalog does not declare counts as none, so it cannot grow the state."""
        return arrival.segment if arrival.segment in self.product.segments else None

    def _keep_experiment_current(self, now: int) -> None:
        product, account = self.product, self.book.account
        running = account.experiment
        if not 0 < product.holdout < 1:
            account.experiment = None
        elif running is None or (running.share, running.cost) != (product.holdout, product.cost):
            account.experiment = Experiment(product.holdout, product.cost, now)

    def _kinship(self) -> Kinship | None:
        if self.product.category:
            return self._commons.kinships.get(self.product.category)
        return kinship_of([(self.product, self.book.account)]) if self.product.segments else None


def nearest(price: int, allowed: tuple[int, ...]) -> int:
    return price if price in allowed else min(allowed, key=lambda other: abs(other - price))
