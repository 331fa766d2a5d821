"""A log of what was quoted and answered, as batches for the engine. No price is drawn."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from msgspec import Struct

from pricer.engine.rules import ANYONE
from pricer.engine.state import Terms
from pricer.engine.step import Batch, Outputs
from pricer.events import Arrival, Command, Envelope, Outcome, Quote, Unquoted

_STEP = 5000


class Note(Struct, omit_defaults=True):
    """What a worker writes beside a quote, so that the log holds every input that counted."""

    commands: int | None = None  # on a batch's first quote: the inbox offset that it had read to
    terms: tuple[str, Terms] | None = None  # a product's, from this quote on


def notes_on(outputs: Outputs, inbox_offset: int) -> dict[int, Note]:
    """By place among the batch's quotes."""
    notes = {at: Note(terms=(outputs.quotes[at].product, own)) for at, own in outputs.terms.items()}
    if outputs.quotes:
        notes.setdefault(0, Note()).commands = inbox_offset
    return notes


@dataclass(slots=True)
class Log:
    arrivals: list[tuple[Arrival, Envelope]] = field(default_factory=list)
    quotes: list[Quote] = field(default_factory=list)  # in the order that they were made
    outcomes: list[tuple[Outcome, Envelope]] = field(default_factory=list)
    commands: list[tuple[Command, Envelope]] = field(default_factory=list)  # as in the inbox
    notes: dict[int, Note] = field(default_factory=dict)  # by place among the quotes

    def note(self, note: Note) -> None:
        """For the quote that is added next. A repeat's passes to the new quote after it."""
        earlier = self.notes.get(len(self.quotes), Note())
        self.notes[len(self.quotes)] = Note(
            note.commands if note.commands is not None else earlier.commands, note.terms
        )

    def drop_quotes_before(self, moment: int) -> None:
        """They are repeats, or the stored state has them."""
        quotes, notes, self.quotes, self.notes = self.quotes, self.notes, [], {}
        for place, quote in enumerate(quotes):
            if place in notes:
                self.note(notes[place])
            if quote.ts >= moment:
                self.quotes.append(quote)

    def batches(self, terms_of: Callable[[str, bool], Terms], now: int = 0) -> Iterator[Batch]:
        """Side by side in time, since a forgotten id may be used again.

        `terms_of` gives a product's terms until a note does, and is told if the log has notes.
        """
        asked = [arrival for arrival, _ in self.arrivals]
        asked += [
            each.arrival()
            for each, _ in self.outcomes
            if isinstance(each, Unquoted) and each.result == "bought"
        ]
        arrivals = {(arrival.product, arrival.id): arrival for arrival in reversed(asked)}
        times = list(accumulate((quote.ts for quote in self.quotes), max))
        outcomes = sorted(self.outcomes, key=lambda outcome: outcome[1].timestamp)
        sent = [envelope.timestamp for _, envelope in outcomes]
        commands = self._commands_by_place(times)
        first_noted, seen = min(self.notes, default=len(times)), set[str]()

        def terms(place: int, product: str) -> Terms | None:
            is_first = product not in seen
            seen.add(product)
            if place in self.notes and (noted := self.notes[place].terms) and noted[0] == product:
                return noted[1]
            return terms_of(product, place >= first_noted) if is_first else None

        start = answered = 0
        for end in sorted({*commands, *range(_STEP, len(times), _STEP), len(times)}):
            is_last = end == len(times)
            heard = len(sent) if is_last else bisect_left(sent, times[end], answered)
            recorded = [
                (quote, arrivals.get((quote.product, quote.id), ANYONE), terms(at, quote.product))
                for at, quote in enumerate(self.quotes[start:end], start)
            ]
            until = max(now, *times[-1:], 0) if is_last else times[end]
            yield Batch(until, recorded=recorded)
            for command in commands.get(end, ()):  # a stock that is set covers the sales before
                before = bisect_right(sent, command[1].timestamp, answered, heard)
                yield Batch(until, outcomes=outcomes[answered:before], recorded=())
                yield Batch(until, commands=[command], recorded=())
                answered = before
            yield Batch(until, outcomes=outcomes[answered:heard], recorded=())
            start, answered = end, heard

    def _commands_by_place(self, times: list[int]) -> dict[int, list[tuple[Command, Envelope]]]:
        """How many quotes came before each. Where no note says, it goes by when it was sent."""
        noted = [(n.commands, at) for at, n in sorted(self.notes.items()) if n.commands is not None]
        noted.append((1 << 62, len(times)))
        by_place: dict[int, list[tuple[Command, Envelope]]] = {}
        place = 0
        for command, envelope in self.commands:
            next_noted = bisect_right(noted, (envelope.offset, len(times)))
            earliest = 0 if next_noted else bisect_right(times, envelope.timestamp)
            place = max(place, noted[next_noted][1] if next_noted else min(earliest, noted[0][1]))
            by_place.setdefault(place, []).append((command, envelope))
        return by_place
