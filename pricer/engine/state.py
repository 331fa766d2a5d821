"""The engine's state as it is stored: whole, and as one step's changes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from pricer.engine.account import Account
from pricer.engine.archive import Segment
from pricer.engine.ticket import Ticket
from pricer.events import Outcome, Source


class Inputs(Struct):
    """What became of every record read. Outcomes still waiting for their arrival are `waiting`."""

    applied: int = 0
    duplicate: int = 0
    rerouted: int = 0
    dead_lettered: int = 0
    waiting: int = 0


class Progress(Struct):
    clock: int = 0  # the latest `now`
    watermark: int = 0  # every input sent to this partition before this time has been read
    horizon: int = 0  # the same, for all partitions
    paused: bool = False  # all of its products
    inputs: Inputs = msgspec.field(default_factory=Inputs)


class Waiting(Struct, gc=False):
    """An outcome that overtook its arrival."""

    outcome: Outcome
    source: Source
    deadline: int


class Entry(Struct, omit_defaults=True):
    """What changed in one step. A later entry replaces what an earlier one says of a key."""

    tickets: dict[str, list[Ticket]] = {}  # by product
    waiting: dict[int, list[Waiting]] = {}  # by quote key


@dataclass(slots=True)
class Snapshot:
    progress: Progress = field(default_factory=Progress)
    accounts: dict[str, Account] = field(default_factory=dict)
    archive: list[Segment] = field(default_factory=list)
    journal: Iterable[Entry] = ()


@dataclass(slots=True)
class Changes:
    """Refers to live objects, so store it before the engine's next step."""

    progress: Progress
    accounts: dict[str, Account]
    new_periods: list[str]  # the products among them whose closed periods have changed
    entry: Entry | None
    restarts_journal: bool  # the entry holds everything that is not in the archive
    new_segment: Segment | None
    dropped_segments: int
