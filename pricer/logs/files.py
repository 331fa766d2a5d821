"""Opens a file of any supported format as rows that know their line numbers."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast

import msgspec
import polars as pl

from pricer.errors import InputError
from pricer.logs import columns

LINE = "\0line"

_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 100
_LONGEST_LINE = 1 << 20


@dataclass
class LogFile:
    path: Path
    rows: pl.LazyFrame
    header: list[str]
    form: str  # "Parquet", "JSON Lines", or the separator
    header_line: int = 0

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        try:
            return query.collect(engine="streaming")
        except (pl.exceptions.PolarsError, OSError) as error:
            raise _explain(self.path, self.form, self.header_line, error) from None

    def text(self, heading: str) -> pl.Expr:
        """Null where it is blank. By position, since a heading could be read as a pattern."""
        column = pl.nth(self.header.index(heading) + 1)
        return column.cast(pl.String).str.strip_chars().replace("", None)

    def wrong(self, row: int, column: str, why: str) -> InputError:
        value = self.collect(
            self.rows.filter(pl.col(LINE) == row).select(pl.nth(self.header.index(column) + 1))
        ).item()
        shown = (
            "an empty cell" if value is None or not str(value).strip() else repr(str(value)[:80])
        )
        return InputError(f"{self.path}: {self._place(row)}, column {column!r}: {shown} {why}")

    def _place(self, row: int) -> str:
        """Counted again from the file, since a quoted cell can span lines."""
        if self.form == "Parquet":
            return f"row {row + 1}"
        with lines_of(self.path, "replace") as lines:
            if self.form == "JSON Lines":
                filled = (number for number, line in enumerate(lines, 1) if line.strip())
                return f"line {next(islice(filled, row, None))}"
            reader = csv.reader(islice(lines, self.header_line - 1, None), delimiter=self.form)
            next(islice(reader, row, None))
            return f"line {self.header_line + reader.line_num}"


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            yield cast(IO[bytes], file)
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as CSV in UTF-8.") from None


@contextmanager
def lines_of(path: Path, errors: str = "strict") -> Iterator[Iterator[str]]:
    with _opened(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8-sig", errors=errors, newline="")
        yield iter(lambda: text.readline(_LONGEST_LINE), "")


def open_source(path: Path, mapping: Mapping[str, str]) -> LogFile:
    with _opened(path) as file:
        parquet = file.read(4) == b"PAR1"
        whole = b"PAR1" + file.read() if parquet and path.suffix.lower() == ".gz" else path
    form, line = "Parquet", 0
    try:
        if parquet:
            rows = pl.scan_parquet(whole, glob=False)
        else:
            with lines_of(path) as lines:
                top = list(islice(lines, _MOST_TITLE_LINES))
            if "".join(top).lstrip().startswith("{"):
                form = "JSON Lines"
                rows = pl.scan_ndjson(path, infer_schema_length=None)
            else:
                line, form, header = _find_header(path, top, mapping)
                rows = pl.scan_csv(
                    path,
                    glob=False,
                    separator=form,
                    eol_char="\r" if top[0].endswith("\r") else "\n",
                    skip_lines=line - 1,
                    infer_schema=False,
                )
        names = rows.collect_schema().names()
    except (pl.exceptions.PolarsError, OSError) as error:
        raise _explain(path, form, line, error) from None
    return LogFile(path, rows.with_row_index(LINE), header if line else names, form, line)


def open_export(
    path: Path, mapping: Mapping[str, str], names: Mapping[str, str]
) -> tuple[LogFile, list[str]]:
    """Also each row's place. Descriptions hold stray quotes and bytes, which Polars refuses."""
    with lines_of(path, "replace") as lines:
        top = list(islice(lines, _MOST_TITLE_LINES))
        start = "".join(top).lstrip()
        if start.startswith(("PAR1", "{")):
            source = open_source(path, mapping)
            count = source.collect(source.rows.select(pl.len())).item()
            return source, [f"row {number + 1}" for number in range(count)]
        if start.startswith(("PK\x03", "<")) or "\0" in start:
            raise InputError(f"{path}: it is a workbook, XML or UTF-16. Save it as CSV in UTF-8.")
        line, form, header = _find_header(path, top, mapping, names)
        csv.field_size_limit(_LONGEST_LINE)
        is_amazons = form == "\t" and "seller-sku" in top[line - 1].split(form)  # it never quotes
        quoting = csv.QUOTE_NONE if is_amazons else csv.QUOTE_MINIMAL
        reader = csv.reader(chain(top[line:], lines), delimiter=form, quoting=quoting, strict=True)  # type: ignore[arg-type]
        rows, places, width = [], [f"line {line + 1}"], len(header)
        try:
            for cells in reader:
                if any(cells[width:]):
                    raise csv.Error(f"it has {len(cells)} cells under {width} headings")
                rows.append([cell[:300] for cell in cells[:width]] + [""] * (width - len(cells)))
                places.append(f"line {line + reader.line_num + 1}")
        except csv.Error as error:
            raise InputError(f"{path}: {places[-1]}: {error}. Check its quotes.") from None
    frame = pl.DataFrame(rows, {str(number): pl.String for number in range(width)}, orient="row")
    return LogFile(path, frame.lazy().with_row_index(LINE), header, form, line), places[:-1]


def _find_header(
    path: Path, top: list[str], mapping: Mapping[str, str], names: Mapping[str, str] = columns.NAMES
) -> tuple[int, str, list[str]]:
    """The line and the separator that give the most known column names."""
    if not "".join(top).strip():
        raise InputError(f"{path}: the file is empty.")
    tries = [
        (number, separator, cells)
        for number, text in enumerate(top, 1)
        for separator in _SEPARATORS
        for cells in csv.reader([text[:100_000]], delimiter=separator)
    ]
    best = max(tries, key=lambda found: len(columns.match(found[2], mapping, names)))
    return (
        best
        if columns.match(best[2], mapping, names)
        else max(tries, key=lambda found: len(found[2]))
    )


def _explain(path: Path, form: str, header_line: int, error: Exception) -> InputError:
    """Polars does not say where a file is broken, so look for the line."""
    if form != "Parquet":
        with lines_of(path) as lines:
            if form == "JSON Lines":
                for number, text in enumerate(lines, 1):
                    try:
                        msgspec.json.decode(text.strip() or "{}", type=dict)
                    except (msgspec.DecodeError, RecursionError) as broken:
                        return InputError(f"{path}: line {number}: {broken}.")
            else:
                reader = csv.reader(islice(lines, header_line - 1, None), delimiter=form)
                width = len(next(reader))
                for cells in reader:
                    if len(cells) > width:
                        return InputError(
                            f"{path}: line {header_line - 1 + reader.line_num} has {len(cells)} "
                            f"cells under {width} headings: {form.join(cells)[:80]!r}. "
                            f"Put quotes around any value with {form!r} in it."
                        )
    return InputError(f"{path}: {str(error).splitlines()[0][:300]}")
