"""All of a partition's books: restored from a snapshot, and turned into changes to store."""

from pricer.engine.account import Account
from pricer.engine.book import Book
from pricer.engine.ledger import Ledger
from pricer.engine.state import Changes, Entry, Snapshot, Waiting
from pricer.engine.ticket import Ticket
from pricer.engine.waiting import WaitingRoom
from pricer.money import Currency


class Books:
    def __init__(
        self, snapshot: Snapshot, currency: Currency, most_waiting_bytes: float = float("inf")
    ) -> None:
        self.progress, self.ledger, self._currency = snapshot.progress, Ledger(), currency
        self.by_name: dict[str, Book] = {}
        self.touched: dict[str, Book] = {}  # since the last commit
        self.ledger.horizon = self.progress.horizon
        self.ledger.archive.extend(snapshot.archive)
        for name, account in snapshot.accounts.items():
            self.open(name, account)
        queues = self._read_journal(snapshot)
        self.waiting = WaitingRoom(self.progress.inputs, queues, most_waiting_bytes)

    def open(self, name: str, account: Account) -> Book:
        book = self.by_name[name] = Book(name, account, self.ledger, self._currency)
        return book

    def take_changes(self) -> Changes:
        touched, self.touched = self.touched, {}
        waiting = self.waiting.changes()
        dropped = self.ledger.archive.forget(self.progress.horizon)
        packs = self.ledger.needs_packing()
        segment = self.ledger.pack() if packs else None
        if packs:
            tickets = {
                name: offers for name, book in self.by_name.items() if (offers := book.pending())
            }
            waiting = self.waiting.queues
        else:
            tickets = {name: [*b.touched.values()] for name, b in touched.items() if b.touched}
        new_periods = [name for name, book in touched.items() if book.new_periods]
        for book in touched.values():
            book.touched.clear()
            book.new_periods = False
        accounts = {name: book.account for name, book in touched.items()}
        entry = Entry(tickets, waiting) if tickets or waiting else None
        return Changes(self.progress, accounts, new_periods, entry, packs, segment, dropped)

    def _read_journal(self, snapshot: Snapshot) -> dict[int, list[Waiting]]:
        pending: dict[tuple[int, str, str | None], Ticket] = {}
        waiting: dict[int, list[Waiting]] = {}
        for entry in snapshot.journal:
            for name, tickets in entry.tickets.items():
                queues = self.by_name[name].queues
                for ticket in tickets:
                    ticket.pending = ticket.serial >= queues[ticket.segment].account.learned
                    self.ledger.add(ticket)
                    if ticket.pending:
                        pending[ticket.serial, name, ticket.segment] = ticket
            waiting.update(entry.waiting)
        for (_, name, segment), ticket in sorted(pending.items(), key=lambda item: item[0][0]):
            self.by_name[name].queues[segment].offers.append(ticket)
        return {key: queue for key, queue in waiting.items() if queue}
