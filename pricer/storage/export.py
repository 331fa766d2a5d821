"""State as a JSON Lines file. docs/reliability.md describes the format."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec import DecodeError, Struct, field, json

from pricer.engine import pages
from pricer.engine.snapshot import Entry, Progress, Snapshot
from pricer.engine.state import ProductState
from pricer.errors import InputError
from pricer.storage import format1
from pricer.storage.bookmarks import Bookmarks
from pricer.storage.outbox import Outbox
from pricer.storage.stored import FORMAT, AuditRecord, Layout, Offsets, Stored


class _Line(Struct, tag=str.lower):
    pass


class Header(_Line):
    format: int
    partitions: int
    currency: str
    decimals: int


class Controls(_Line, omit_defaults=True):
    catalog: dict[str, str] = {}
    audit: list[AuditRecord] = []
    # A `Shop`'s.
    on_event_time: bool = False
    priors: dict[str, tuple[float, tuple[bytes, float, int] | None]] = {}  # see `Learned`
    counted: bytes = b""  # the recent orders that `pricer reprice` has seen


class Partition(_Line):
    number: int
    offsets: Offsets
    progress: Progress
    outbox: Outbox
    bookmarks: Bookmarks = field(default_factory=Bookmarks)


class Product(_Line):
    name: str
    state: ProductState


class Page(_Line):
    number: int
    page: pages.Page


class Journal(_Line):
    entry: Entry


class End(_Line):
    lines: int


class Export(NamedTuple):
    layout: Layout
    partitions: list[Stored]
    controls: Controls


_read_line = json.Decoder(Header | Controls | Partition | Product | Page | Journal | End).decode


@contextmanager
def export_file(
    path: Path, layout: Layout, controls: Controls
) -> Iterator[Callable[[Stored], None]]:
    """Give it each partition in turn. An earlier file stays until this one is whole."""
    partial = path.with_name(f"{path.name}.partial")
    lines, numbers = 0, iter(range(layout.partitions))

    def write(more: Iterable[_Line]) -> None:
        nonlocal lines
        for line in more:
            file.write(json.encode(line) + b"\n")
            lines += 1

    def add(stored: Stored) -> None:
        state, outbox = stored.snapshot, Outbox.unpack(stored.outbox)
        write([Partition(next(numbers), stored.offsets, state.progress, outbox, stored.bookmarks)])
        write(Product(*named) for named in state.states.items())
        write(Page(*numbered) for numbered in sorted(state.pages.items()))
        write(map(Journal, state.journal))

    try:
        with partial.open("wb") as file:
            write([Header(FORMAT, layout.partitions, layout.currency, layout.decimals), controls])
            yield add
            write([End(lines + 1)])
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def write_export(path: Path, export: Export) -> None:
    with export_file(path, export.layout, export.controls) as add:
        for stored in export.partitions:
            add(stored)


def read_export(path: Path) -> Export:
    """Reads all of it, so that a damaged file is refused before Redis is touched."""
    try:
        with path.open("rb") as file:
            return _parse(file)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(texts: Iterable[bytes]) -> Export:
    layout: Layout | None = None
    partitions: list[Stored] = []
    journal: list[Entry] = []
    controls, older = Controls(), format1.ExportReader()
    for number, text in enumerate(texts, 1):
        try:
            if layout and layout.format < FORMAT and older.takes(text):
                continue
            line = _read_line(text)
        except (DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"line {number} is not part of a pricer export: {error}.") from None
        match line:
            case Header() if not 1 <= line.format <= FORMAT:
                raise InputError(f"it has format {line.format}. Upgrade pricer to read it.")
            case Header() if layout is None:
                layout = Layout(line.format, line.partitions, line.currency, line.decimals)
            case Controls() if layout:
                controls = line
            case Partition() if layout and line.number == len(partitions):
                snapshot = Snapshot(line.progress, journal=(journal := []))
                partitions.append(
                    Stored(snapshot, line.offsets, line.outbox.pack(), line.bookmarks)
                )
            case Product() if partitions:
                partitions[-1].snapshot.states[line.name] = line.state
            case Page() if partitions:
                partitions[-1].snapshot.pages[line.number] = line.page
            case Journal() if partitions:
                journal.append(line.entry)
            case End() if layout and line.lines == number:
                partitions += older.partitions(controls.catalog.get("document"))
                if len(partitions) != layout.partitions:
                    break
                layout.format = FORMAT
                return Export(layout, partitions, controls)
            case _:
                raise InputError(f"line {number} is out of place, or lines before it are missing.")
    raise InputError("it is cut short. Use another export.")
