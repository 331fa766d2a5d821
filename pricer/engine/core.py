"""The engine: all the products of one partition."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from pricer.catalog import Catalog
from pricer.demand.evidence import Kinship
from pricer.engine.account import Account
from pricer.engine.announcer import announce
from pricer.engine.book import Book
from pricer.engine.books import Books
from pricer.engine.controls import obey
from pricer.engine.keys import product_salt, quote_key
from pricer.engine.receipts import Refused
from pricer.engine.seller import Commons, Seller
from pricer.engine.state import Changes, Snapshot, Waiting
from pricer.engine.ticket import Ticket
from pricer.errors import InputError
from pricer.events import (
    Arrival,
    Command,
    DeadLetter,
    Envelope,
    NextPrice,
    Outcome,
    Pause,
    Quote,
    Refusal,
    Source,
)

# Products with no traffic are announced a few at a time, so that quotes never wait long.
_IDLE_ANNOUNCEMENTS = 64
_BACKLOG = 5000  # milliseconds by which some partition is behind


@dataclass(slots=True)
class Batch:
    now: int
    arrivals: Sequence[tuple[Arrival, Envelope]] = ()
    outcomes: Sequence[tuple[Outcome, Envelope]] = ()
    # These hold once the batch has been read. See `Progress`.
    watermark: int = 0
    horizon: int = 0
    commands: Sequence[tuple[Command, Envelope]] = ()
    recorded: Sequence[tuple[Quote, Arrival]] = ()  # quotes made earlier, to enter as they were
    # Records that the driver has dealt with, for the accounts.
    unreadable: Sequence[DeadLetter] = ()
    rerouted: int = 0
    repeated: int = 0
    announces: bool = True  # if not, changed next prices wait for a later batch


@dataclass(slots=True)
class Outputs:
    quotes: list[Quote] = field(default_factory=list)
    prices: list[NextPrice] = field(default_factory=list)
    dead_letters: list[DeadLetter] = field(default_factory=list)


class Engine:
    def __init__(
        self,
        catalog: Catalog,
        snapshot: Snapshot | None = None,
        owns: Callable[[str], bool] = lambda product: True,
        announces: bool = True,
        kinships: Mapping[str, Kinship] | None = None,
        most_waiting_bytes: float = float("inf"),
    ) -> None:
        self.books = Books(snapshot or Snapshot(), catalog.currency, most_waiting_bytes)
        self.progress, self.ledger = self.books.progress, self.books.ledger
        self.adopted = 0  # recorded quotes that were new to it
        self._owns, self._announces = owns, announces
        self._commons = Commons(
            catalog.seed, self.progress.paused, {} if kinships is None else kinships
        )
        self._outputs = Outputs()
        self._due: dict[str, Book] = {}  # changed since their last announcement
        self.use(catalog)

    def use(self, catalog: Catalog) -> None:
        """Take up an edited catalog. Quotes already made keep their terms."""
        self.catalog, self._commons.seed = catalog, catalog.seed
        self._sellers: dict[str, Seller] = {}
        self._announce_all()

    def step(self, batch: Batch) -> tuple[Outputs, Changes]:
        progress = self.progress
        progress.clock = max(progress.clock, batch.now)
        progress.inputs.rerouted += batch.rerouted
        progress.inputs.duplicate += batch.repeated
        progress.inputs.dead_lettered += len(batch.unreadable)
        self._outputs = Outputs(dead_letters=list(batch.unreadable))
        for command, envelope in batch.commands:
            self._obey(command, envelope)
        if batch.recorded:
            self._adopt(batch.recorded)
        # Outcomes first, so that the batch's own sales count against the stock before it quotes.
        early = self._join(batch.outcomes) if batch.outcomes else []
        if batch.arrivals:
            self._quote(batch.arrivals)
        for overtaking in self._join(early) if batch.arrivals and early else early:
            self._wait(*overtaking)
        for waiting in self.books.waiting.take_excess(progress.clock > progress.horizon + _BACKLOG):
            message = "no quote has this id, and too many outcomes are waiting for their arrivals"
            self._reject(waiting.source, "unknown_id", message)
        if batch.watermark > progress.watermark or batch.horizon > progress.horizon:
            self._advance(batch.watermark, batch.horizon)
        if self._announces:
            self._due.update(self.books.touched)
        if self._announces and batch.announces:
            self._announce(idle=not batch.arrivals or batch.watermark > 0)
        return self._outputs, self.books.take_changes()

    def rewind(self, now: int) -> None:
        """Take back the times that were stored while a clock ran ahead."""
        progress = self.progress
        progress.clock = min(progress.clock, now)
        if progress.watermark > now:  # it is not known how much has really been read
            progress.watermark = progress.horizon = self.ledger.horizon = 0
        for name, book in self.books.by_name.items():
            book.rewind(now)
            self.books.touched[name] = book

    def seller(self, name: str) -> Seller | None:
        seller = self._sellers.get(name)
        if seller is None and (product := self.catalog.products.get(name)):
            book = self.books.by_name.get(name) or self.books.open(name, Account())
            seller = self._sellers[name] = Seller(product, book, self._commons)
        return seller

    def _obey(self, command: Command, envelope: Envelope) -> None:
        if command.product is None:
            self.progress.paused = self._commons.paused = isinstance(command, Pause)
            self.progress.inputs.applied += 1
            self._announce_all()
        elif (seller := self.seller(command.product)) is None:
            self._reject_product(command.product, envelope)
        else:
            try:
                self._account_for(obey(seller, command), command.product, seller.book)
            except Refused as refused:
                self._reject(envelope, refused.reason, str(refused))

    def _quote(self, arrivals: Sequence[tuple[Arrival, Envelope]]) -> None:
        known, keys, sellers = [], [], self._sellers
        for arrival, envelope in arrivals:
            seller = sellers.get(arrival.product) or self.seller(arrival.product)
            if seller is None:
                self._reject_product(arrival.product, envelope)
                continue
            keys.append(key := quote_key(arrival.id, seller.book.salt))
            if buyer := seller.buyer_key(arrival.buyer) if arrival.buyer else None:
                keys.append(buyer)
            known.append((key, buyer, seller, arrival, envelope.timestamp))
        self.ledger.recall(keys)

        now, in_use, waiting = self.progress.clock, self.ledger.in_use, self.books.waiting.queues
        code, scale = self.catalog.currency.code, self.catalog.currency.scale
        publish, touched, repeats = self._outputs.quotes.append, self.books.touched, 0
        for key, buyer, seller, arrival, sent in known:
            if key in in_use and (ticket := self.ledger.find(key)):
                repeats += 1  # the shop asked again, so it gets the same answer again
            else:
                ticket = seller.quote(
                    key, now, arrival, buyer, now - sent > seller.product.stale_after
                )
                touched[arrival.product] = seller.book
            price = ticket.price and ticket.price / scale
            terms = (
                ticket.probability,
                ticket.reason,
                ticket.ts,
                ticket.expires,
                ticket.opens_period,
            )
            publish(Quote(arrival.id, arrival.product, price, code, *terms))
            if key in waiting:
                self._catch_up(seller.book, ticket)
        self.progress.inputs.duplicate += repeats
        self.progress.inputs.applied += len(known) - repeats

    def _adopt(self, recorded: Sequence[tuple[Quote, Arrival]]) -> None:
        known = []
        for quote, arrival in recorded:
            if (seller := self.seller(quote.product)) is None:
                raise InputError(f"{quote.product!r} was quoted, so the catalog needs to list it.")
            key, buyer = quote_key(quote.id, seller.book.salt), seller.buyer_key(arrival.buyer)
            known.append((key, buyer, seller, quote, arrival))
        self.ledger.recall([row[0] for row in known] + [row[1] for row in known if row[1]])
        for key, buyer, seller, quote, arrival in known:
            if (ticket := self.ledger.find(key)) and ticket.ts == quote.ts:
                continue
            price = None if quote.price is None else self.catalog.currency.minor(quote.price)
            choice = price, quote.probability, quote.reason
            if quote.opens_period:
                account = seller.book.queue(seller.segment(arrival)).account
                account.cut_at = account.offered
            ticket = seller.issue(key, choice, quote.ts, quote.expires, arrival, buyer)
            self.adopted += 1
            self._account_for(True, quote.product, seller.book)
            if key in self.books.waiting.queues:
                self._catch_up(seller.book, ticket)

    def _join(self, outcomes: Sequence[tuple[Outcome, Envelope]]) -> list[tuple[Outcome, Envelope]]:
        """Returns those that have no quote yet."""
        books, strays = self.books.by_name, []
        keys = [
            quote_key(outcome.id, book.salt) if (book := books.get(outcome.product)) else 0
            for outcome, _ in outcomes
        ]
        self.ledger.recall(keys)
        find = self.ledger.find
        for key, (outcome, envelope) in zip(keys, outcomes, strict=True):
            if ticket := find(key):
                self._record(books[outcome.product], ticket, outcome, envelope)
            else:
                strays.append((outcome, envelope))
        return strays

    def _record(self, book: Book, ticket: Ticket, outcome: Outcome, envelope: Envelope) -> None:
        try:
            self._account_for(book.record(ticket, outcome), outcome.product, book)
        except Refused as refused:
            self._reject(envelope, refused.reason, str(refused))

    def _wait(self, outcome: Outcome, envelope: Envelope) -> None:
        if (product := self.catalog.products.get(outcome.product)) is None:
            self._reject_product(outcome.product, envelope)
            return
        # Its `ts` is never used, and may be a date that cannot be stored.
        waiting = Waiting(
            replace(outcome, ts=None), Source.of(envelope), self.progress.clock + product.window
        )
        try:
            self.books.waiting.add(quote_key(outcome.id, product_salt(product.name)), waiting)
        except Refused as refused:
            self._reject(envelope, refused.reason, str(refused))

    def _catch_up(self, book: Book, ticket: Ticket) -> None:
        for waiting in self.books.waiting.take(ticket.key):
            self._record(book, ticket, waiting.outcome, waiting.source)

    def _advance(self, watermark: int, horizon: int) -> None:
        progress = self.progress
        progress.watermark = max(progress.watermark, watermark)
        for name, book in self.books.by_name.items():
            if book.expire(progress.watermark):
                self.books.touched[name] = book
        horizon = max(progress.horizon, min(horizon, progress.watermark))
        progress.horizon = self.ledger.horizon = horizon
        for waiting in self.books.waiting.take_overdue(horizon):
            message = "no quote has this id: its arrival never came, or it is forgotten"
            self._reject(waiting.source, "unknown_id", message)

    def _announce_all(self) -> None:
        self._unannounced = [name for name in reversed(self.catalog.products) if self._owns(name)]

    def _announce(self, idle: bool) -> None:
        names, self._due = [*self._due], {}
        if idle and self._unannounced:
            names += self._unannounced[-_IDLE_ANNOUNCEMENTS:]
            del self._unannounced[-_IDLE_ANNOUNCEMENTS:]
        for name in names:
            if seller := self.seller(name):
                self.books.touched[name] = seller.book  # looking ahead may have made a new plan
                if news := announce(seller, self.progress.clock):
                    self._outputs.prices.append(news)

    def _account_for(self, changed: bool, name: str, book: Book) -> None:
        if changed:
            self.progress.inputs.applied += 1
            self.books.touched[name] = book
        else:
            self.progress.inputs.duplicate += 1

    def _reject(self, envelope: Envelope, reason: Refusal, message: str) -> None:
        self.progress.inputs.dead_lettered += 1
        self._outputs.dead_letters.append(DeadLetter(Source.of(envelope), reason, message))

    def _reject_product(self, name: str, envelope: Envelope) -> None:
        self._reject(envelope, "unknown_product", f"the catalog has no product {name!r}")
