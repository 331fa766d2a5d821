"""The engine's state as it is stored: whole, and as the changes since it was last stored."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from pricer.engine.pages import Page
from pricer.engine.quote import StoredQuote
from pricer.engine.state import ProductState
from pricer.events import Outcome, Record


class Inputs(Struct):
    """What became of every record read. Outcomes still waiting for their arrival are `waiting`."""

    applied: int = 0
    duplicate: int = 0
    rerouted: int = 0
    dead_lettered: int = 0
    waiting: int = 0

    @classmethod
    def total(cls, parts: Iterable["Inputs"]) -> "Inputs":
        return cls(*map(sum, zip(*map(astuple, parts), strict=True)))


class Refit(Struct):
    """When the shop's model is next fitted, by an engine that holds the whole shop."""

    at: int = 0
    sales_left: int = 0


class Progress(Struct):
    clock: int = 0  # the latest `now`
    watermark: int = 0  # every input sent to this partition before this time has been read
    shop_watermark: int = 0  # the same, for all partitions
    paused: bool = False  # all of its products
    inputs: Inputs = msgspec.field(default_factory=Inputs)
    pages: int = 0  # made so far
    refit: Refit = msgspec.field(default_factory=Refit)


class Waiting(Struct, gc=False):
    """An outcome that overtook its arrival."""

    outcome: Outcome
    source: Record
    deadline: int
    read_at: int = 0


class Entry(Struct, omit_defaults=True):
    """Part of the journal. A later entry replaces what an earlier one says of a key."""

    quotes: dict[str, list[StoredQuote]] = {}  # by product
    waiting: dict[int, list[Waiting]] = {}  # by quote key


@dataclass(slots=True)
class Snapshot:
    progress: Progress = field(default_factory=Progress)
    states: dict[str, ProductState] = field(default_factory=dict)
    pages: dict[int, Page] = field(default_factory=dict)
    journal: Iterable[Entry] = ()


@dataclass(slots=True)
class Changes:
    """Refers to live objects, so store it before the engine's next step."""

    progress: Progress
    states: dict[str, ProductState] = field(default_factory=dict)
    new_periods: list[str] = field(default_factory=list)  # products whose periods or terms changed
    entry: Entry | None = None
    restarts_journal: bool = False  # the entry holds everything that is not in a page
    new_pages: dict[int, Page] = field(default_factory=dict)
    dropped_pages: list[int] = field(default_factory=list)
