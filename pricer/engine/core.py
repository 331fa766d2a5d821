"""The engine: all the products of one partition."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from xxhash import xxh3_64_intdigest

from pricer.catalog import Catalog
from pricer.engine.account import Account
from pricer.engine.book import MAX_RECEIPTS, Book, Refused
from pricer.engine.keys import product_salt, quote_key
from pricer.engine.ledger import Ledger
from pricer.engine.seller import Seller
from pricer.engine.state import Changes, Entry, Snapshot, Waiting
from pricer.engine.ticket import Ticket
from pricer.errors import InputError
from pricer.events import (
    Arrival,
    Chance,
    Command,
    DeadLetter,
    Envelope,
    NextPrice,
    Outcome,
    Quote,
    Refusal,
    Source,
)

# Products with no traffic get their first next price a few at a time, so quotes never wait long.
_IDLE_ANNOUNCEMENTS = 16


@dataclass(slots=True)
class Batch:
    now: int
    arrivals: Sequence[tuple[Arrival, Envelope]] = ()
    outcomes: Sequence[tuple[Outcome, Envelope]] = ()
    # These hold once the batch has been read. See `Progress`.
    watermark: int = 0
    horizon: int = 0
    commands: Sequence[tuple[Command, Envelope]] = ()
    # Records that the driver has dealt with, for the accounts.
    unreadable: Sequence[DeadLetter] = ()
    rerouted: int = 0
    repeated: int = 0
    # Quotes made earlier, each with its buyer. They come before the rest of the batch.
    recorded: Sequence[tuple[Quote, str | None]] = ()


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
    ) -> None:
        snapshot = snapshot or Snapshot()
        self.catalog, self._announces = catalog, announces
        self.progress = snapshot.progress
        self.adopted = 0  # recorded quotes that were new to it
        self.ledger = Ledger()
        self.books: dict[str, Book] = {}
        self._sellers: dict[str, Seller] = {}
        self._waiting: dict[int, list[Waiting]] = {}
        self._unannounced = [name for name in reversed(catalog.products) if owns(name)]
        self._touched: dict[str, Book] = {}
        self._touched_waiting: set[int] = set()
        self._outputs = Outputs()
        self._restore(snapshot)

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
        if batch.arrivals:
            self._quote(batch.arrivals)
        if batch.outcomes:
            self._join(batch.outcomes)
        if batch.watermark > progress.watermark or batch.horizon > progress.horizon:
            self._advance(batch.watermark, batch.horizon)
        if self._announces:
            self._announce()
        return self._outputs, self._changes()

    def seller(self, name: str) -> Seller | None:
        seller = self._sellers.get(name)
        if seller is None and (product := self.catalog.products.get(name)):
            book = self.books.get(name) or self._open_book(name, Account())
            seller = self._sellers[name] = Seller(product, book, self.catalog.seed)
        return seller

    def _obey(self, command: Command, envelope: Envelope) -> None:
        if (seller := self.seller(command.product)) is None:
            self._reject_product(command.product, envelope)
        elif seller.load_history(command):
            self.progress.inputs.applied += 1
            self._touched[command.product] = seller.book
        else:
            self.progress.inputs.duplicate += 1

    def _quote(self, arrivals: Sequence[tuple[Arrival, Envelope]]) -> None:
        known, sellers = [], self._sellers
        for arrival, envelope in arrivals:
            seller = sellers.get(arrival.product) or self.seller(arrival.product)
            if seller is None:
                self._reject_product(arrival.product, envelope)
                continue
            buyer = seller.buyer_key(arrival.buyer) if arrival.buyer else None
            key = quote_key(arrival.id, seller.book.salt)
            known.append((key, buyer, seller, arrival, envelope.timestamp))
        self.ledger.recall([row[0] for row in known] + [row[1] for row in known if row[1]])

        now, inputs, find = self.progress.clock, self.progress.inputs, self.ledger.find
        code, scale = self.catalog.currency.code, self.catalog.currency.scale
        publish = self._outputs.quotes.append
        for key, buyer, seller, arrival, sent in known:
            if ticket := find(key):
                inputs.duplicate += 1  # the shop asked again, so it gets the same answer again
            else:
                stale = now - sent > seller.product.stale_after
                ticket = seller.quote(key, now, buyer, arrival.min_price, arrival.max_price, stale)
                inputs.applied += 1
                self._touched[arrival.product] = seller.book
            publish(
                Quote(
                    arrival.id,
                    arrival.product,
                    ticket.price and ticket.price / scale,
                    code,
                    ticket.probability,
                    ticket.reason,
                    ticket.ts,
                    ticket.expires,
                )
            )
            if key in self._waiting:
                self._catch_up(seller.book, ticket)

    def _adopt(self, recorded: Sequence[tuple[Quote, str | None]]) -> None:
        known = []
        for quote, name in recorded:
            if (seller := self.seller(quote.product)) is None:
                raise InputError(f"{quote.product!r} was quoted, so the catalog needs to list it.")
            buyer = seller.buyer_key(name) if name else None
            known.append((quote_key(quote.id, seller.book.salt), buyer, seller, quote))
        self.ledger.recall([row[0] for row in known] + [row[1] for row in known if row[1]])
        for key, buyer, seller, quote in known:
            if (ticket := self.ledger.find(key)) and ticket.ts == quote.ts:
                continue
            price = None if quote.price is None else self.catalog.currency.minor(quote.price)
            choice = price, quote.probability, quote.reason
            ticket = seller.issue(key, choice, quote.ts, quote.expires, buyer)
            self.adopted += 1
            self.progress.inputs.applied += 1
            self._touched[quote.product] = seller.book
            if key in self._waiting:
                self._catch_up(seller.book, ticket)

    def _catch_up(self, book: Book, ticket: Ticket) -> None:
        for waiting in self._stop_waiting(ticket.key):
            self._record(book, ticket, waiting.outcome, waiting.source)

    def _join(self, outcomes: Sequence[tuple[Outcome, Envelope]]) -> None:
        books = self.books
        keys = [
            quote_key(outcome.id, book.salt if book else product_salt(outcome.product))
            for outcome, _ in outcomes
            for book in [books.get(outcome.product)]
        ]
        self.ledger.recall(keys)
        find = self.ledger.find
        for key, (outcome, envelope) in zip(keys, outcomes, strict=True):
            if ticket := find(key):
                self._record(books[outcome.product], ticket, outcome, envelope)
            else:
                self._wait(key, outcome, envelope)

    def _record(self, book: Book, ticket: Ticket, outcome: Outcome, envelope: Envelope) -> None:
        try:
            changed = book.record(ticket, outcome)
        except Refused as refused:
            self._reject(envelope, refused.reason, str(refused))
            return
        if changed:
            self.progress.inputs.applied += 1
            self._touched[outcome.product] = book
        else:
            self.progress.inputs.duplicate += 1

    def _wait(self, key: int, outcome: Outcome, envelope: Envelope) -> None:
        product = self.catalog.products.get(outcome.product)
        if product is None:
            self._reject_product(outcome.product, envelope)
            return
        queue = self._waiting.setdefault(key, [])
        if len(queue) >= MAX_RECEIPTS:
            self._reject(envelope, "too_many", f"{MAX_RECEIPTS} outcomes already wait for this id")
            return
        queue.append(Waiting(outcome, Source.of(envelope), self.progress.clock + product.window))
        self.progress.inputs.waiting += 1
        self._touched_waiting.add(key)

    def _stop_waiting(self, key: int) -> list[Waiting]:
        queue = self._waiting.pop(key)
        self.progress.inputs.waiting -= len(queue)
        self._touched_waiting.add(key)
        return queue

    def _advance(self, watermark: int, horizon: int) -> None:
        progress = self.progress
        progress.watermark = max(progress.watermark, watermark)
        for name, book in self.books.items():
            if book.pending and book.learn(progress.watermark):
                self._touched[name] = book
        horizon = max(progress.horizon, min(horizon, progress.watermark))
        progress.horizon = self.ledger.horizon = horizon
        for key in [key for key, queue in self._waiting.items() if queue[-1].deadline <= horizon]:
            for waiting in self._stop_waiting(key):
                message = "no quote has this id: its arrival never came, or it is forgotten"
                self._reject(waiting.source, "unknown_id", message)

    def _announce(self) -> None:
        idle = self._unannounced[-_IDLE_ANNOUNCEMENTS:]
        del self._unannounced[-_IDLE_ANNOUNCEMENTS:]
        currency = self.catalog.currency
        for name in [*self._touched, *idle]:
            if (seller := self.seller(name)) is None:
                continue
            price, account = seller.planner.draw()[0], seller.book.account
            assert account.plan
            shares = account.plan.probabilities
            digest = xxh3_64_intdigest(repr((price, shares, account.plan.made_for)).encode())
            if digest != account.announced:
                account.announced = digest
                self._touched[name] = seller.book
                plan = [Chance(currency.major(other), share) for other, share in shares.items()]
                self._outputs.prices.append(
                    NextPrice(name, currency.major(price), currency.code, plan, self.progress.clock)
                )

    def _reject(self, envelope: Envelope, reason: Refusal, message: str) -> None:
        self.progress.inputs.dead_lettered += 1
        self._outputs.dead_letters.append(DeadLetter(Source.of(envelope), reason, message))

    def _reject_product(self, name: str, envelope: Envelope) -> None:
        self._reject(envelope, "unknown_product", f"the catalog has no product {name!r}")

    def _changes(self) -> Changes:
        touched, self._touched = self._touched, {}
        keys, self._touched_waiting = self._touched_waiting, set()
        dropped = self.ledger.archive.forget(self.progress.horizon)
        packs = self.ledger.needs_packing()
        segment = self.ledger.pack() if packs else None
        if packs:
            tickets = {name: [*book.pending] for name, book in self.books.items() if book.pending}
            entry = Entry(tickets, self._waiting)
        else:
            tickets = {name: [*b.touched.values()] for name, b in touched.items() if b.touched}
            entry = Entry(tickets, {key: self._waiting.get(key, []) for key in keys})
        for book in touched.values():
            book.touched.clear()
        accounts = {name: book.account for name, book in touched.items()}
        written = entry if entry.tickets or entry.waiting else None
        return Changes(self.progress, accounts, written, packs, segment, dropped)

    def _open_book(self, name: str, account: Account) -> Book:
        book = self.books[name] = Book(name, account, self.ledger, self.catalog.currency)
        return book

    def _restore(self, snapshot: Snapshot) -> None:
        self.ledger.horizon = self.progress.horizon
        self.ledger.archive.extend(snapshot.archive)
        for name, account in snapshot.accounts.items():
            self._open_book(name, account)
        pending: dict[tuple[str, int], Ticket] = {}
        for entry in snapshot.journal:
            for name, tickets in entry.tickets.items():
                learned = snapshot.accounts[name].learned
                for ticket in tickets:
                    ticket.pending = ticket.serial >= learned
                    self.ledger.add(ticket)
                    if ticket.pending:
                        pending[name, ticket.serial] = ticket
            self._waiting.update(entry.waiting)
        self._waiting = {key: queue for key, queue in self._waiting.items() if queue}
        for name, serial in sorted(pending):
            self.books[name].pending.append(pending[name, serial])
