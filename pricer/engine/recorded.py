"""Applies a log of quotes and outcomes to an engine. No price is drawn."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field

from pricer.engine.core import Batch
from pricer.events import Arrival, Command, Envelope, Outcome, Quote

_STEP = 5000
_UNKNOWN = Arrival("-", "-")


@dataclass(slots=True)
class Log:
    arrivals: list[tuple[Arrival, Envelope]] = field(default_factory=list)
    quotes: list[Quote] = field(default_factory=list)  # in the order that they were made
    outcomes: list[tuple[Outcome, Envelope]] = field(default_factory=list)
    commands: list[tuple[Command, Envelope]] = field(default_factory=list)

    def batches(self) -> Iterator[Batch]:
        """Side by side in time, since a reset cuts the log and a forgotten id may be used again."""
        arrivals = {
            (arrival.product, arrival.id): arrival for arrival, _ in reversed(self.arrivals)
        }
        outcomes, commands = sorted(self.outcomes, key=_sent), sorted(self.commands, key=_sent)
        cuts = {quote.ts for quote in self.quotes[_STEP::_STEP]} | set(map(_sent, commands))
        quoted = answered = obeyed = 0
        for cut in [*sorted(cuts), float("inf")]:
            quotes = self.quotes[
                quoted : (quoted := bisect_right(self.quotes, cut, quoted, key=_made))
            ]
            yield Batch(
                now=quotes[-1].ts if quotes else 0,
                recorded=[(q, arrivals.get((q.product, q.id), _UNKNOWN)) for q in quotes],
                outcomes=outcomes[answered : (answered := bisect_right(outcomes, cut, key=_sent))],
            )
            yield Batch(
                0, commands=commands[obeyed : (obeyed := bisect_right(commands, cut, key=_sent))]
            )


def _made(quote: Quote) -> int:
    return quote.ts


def _sent(event: tuple[object, Envelope]) -> int:
    return event[1].timestamp
