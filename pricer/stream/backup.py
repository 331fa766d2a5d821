"""State as a JSON Lines file. docs/reliability.md describes the format."""

import os
from collections.abc import AsyncIterator, Iterable
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from msgspec import DecodeError, Struct, field, json

from pricer.engine.account import Account
from pricer.engine.archive import Segment
from pricer.engine.state import Entry, Progress, Snapshot
from pricer.engine.ticket import Ticket
from pricer.errors import InputError, ServiceError
from pricer.stream.bookmarks import Bookmarks
from pricer.stream.outbox import Outbox
from pricer.stream.registry import AuditRecord, Registry
from pricer.stream.store import FORMAT, Layout, Offsets, Store, Stored


class _Line(Struct, tag=str.lower):
    pass


class Header(_Line):
    format: int
    partitions: int
    currency: str
    decimals: int
    ticket_fields: tuple[str, ...] = Ticket.__struct_fields__


class Controls(_Line):
    catalog: dict[str, str]
    audit: list[AuditRecord]


class Partition(_Line):
    number: int
    offsets: Offsets
    progress: Progress
    outbox: Outbox
    bookmarks: Bookmarks = field(default_factory=Bookmarks)


class Product(_Line):
    name: str
    account: Account


class Archived(_Line):
    tickets: list[Ticket]


class Journal(_Line):
    entry: Entry


class End(_Line):
    lines: int


class Export(NamedTuple):
    layout: Layout
    partitions: list[Stored]
    controls: Controls = Controls({}, [])


_read_line = json.Decoder(Header | Controls | Partition | Product | Archived | Journal | End).decode


async def export_state(store: Store, path: Path) -> Layout:
    """Safe while workers run: each partition is read at one commit."""
    layout = await store.layout()
    if layout is None:
        raise ServiceError(f"Redis holds no state in the namespace {store.namespace}.")
    # An earlier export of this name stays until the new one is whole.
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            async for line in _lines(store, layout):
                file.write(json.encode(line) + b"\n")
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    return layout


async def _lines(store: Store, layout: Layout) -> AsyncIterator[_Line]:
    yield Header(layout.format, layout.partitions, layout.currency, layout.decimals)
    registry = Registry(store)
    yield Controls(await registry.dump(), await registry.trail())
    count = 3
    for number in range(layout.partitions):
        stored = await store.load(number)
        state, outbox = stored.snapshot, Outbox.unpack(stored.outbox)
        for line in chain(
            [Partition(number, stored.offsets, state.progress, outbox, stored.bookmarks)],
            (Product(*named) for named in state.accounts.items()),
            (Archived([*map(segment.ticket, range(len(segment)))]) for segment in state.archive),
            map(Journal, state.journal),
        ):
            count += 1
            yield line
    yield End(count)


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
    controls = Controls({}, [])
    for number, text in enumerate(texts, 1):
        try:
            line = _read_line(text)
        except (DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"line {number} is not part of a pricer export: {error}.") from None
        match line:
            case Header() if line.format != FORMAT:
                raise InputError(f"it has format {line.format}. Upgrade pricer to read it.")
            case Header() if layout is None:
                layout = Layout(line.format, line.partitions, line.currency, line.decimals)
            case Controls() if layout:
                controls = line
            case Partition() if layout and line.number == len(partitions):
                journal = []
                snapshot = Snapshot(line.progress, journal=journal)
                partitions.append(
                    Stored(0, line.offsets, snapshot, line.outbox.pack(), line.bookmarks)
                )
            case Product() if partitions:
                partitions[-1].snapshot.accounts[line.name] = line.account
            case Archived() if partitions and line.tickets:
                partitions[-1].snapshot.archive.append(Segment.of(line.tickets))
            case Journal() if partitions:
                journal.append(line.entry)
            case End() if layout and (line.lines, layout.partitions) == (number, len(partitions)):
                return Export(layout, partitions, controls)
            case _:
                raise InputError(f"line {number} is out of place, or lines before it are missing.")
    raise InputError("it is cut short. Use another export.")


async def import_state(store: Store, export: Export, replace: bool) -> None:
    present = await store.layout()
    if present and not replace and await store.holds_offers(present.partitions):
        raise InputError(
            f"Redis already holds state in the namespace {store.namespace}. "
            "Export it first, then pass --replace."
        )
    await store.replace_layout(export.layout)
    await Registry(store).restore(export.controls.catalog, export.controls.audit)
    for number, stored in enumerate(export.partitions):
        await store.replace(number, stored)
