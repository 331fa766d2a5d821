"""Applies a log of quotes and outcomes to an engine. No price is drawn."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pricer.engine.core import Batch
from pricer.events import Arrival, Command, Envelope, Outcome, Quote

_STEP = 5000


@dataclass(slots=True)
class Log:
    arrivals: list[tuple[Arrival, Envelope]] = field(default_factory=list)
    quotes: list[Quote] = field(default_factory=list)  # in the order that they were made
    outcomes: list[tuple[Outcome, Envelope]] = field(default_factory=list)
    commands: list[tuple[Command, Envelope]] = field(default_factory=list)

    def batches(self) -> Iterator[Batch]:
        """Quotes and outcomes side by side in time, since a forgotten id may be used again."""
        buyers = {(a.product, a.id): a.buyer for a, _ in reversed(self.arrivals)}
        outcomes: Sequence[tuple[Outcome, Envelope]] = sorted(self.outcomes, key=_sent)
        done = 0
        for first in range(0, len(self.quotes), _STEP):
            quotes = self.quotes[first : first + _STEP]
            due = max(bisect_right(outcomes, quotes[-1].ts, key=_sent), done)
            recorded = [(quote, buyers.get((quote.product, quote.id))) for quote in quotes]
            yield Batch(quotes[-1].ts, outcomes=outcomes[done:due], recorded=recorded)
            done = due
        yield Batch(0, outcomes=outcomes[done:], commands=self.commands)


def _sent(outcome: tuple[Outcome, Envelope]) -> int:
    return outcome[1].timestamp
