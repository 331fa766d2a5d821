"""A log's columns by role, typed and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from pricer.errors import InputError, suggest
from pricer.logs import columns
from pricer.logs.dates import read_times
from pricer.logs.files import LINE, open_source
from pricer.logs.numbers import read_numbers

ANSWERS = dict.fromkeys("1 1.0 1,0 true t yes y bought purchased".split(), True)
ANSWERS |= dict.fromkeys("0 0.0 0,0 false f no n declined".split(), False)
_COUNT = 0, 1e12, "is not a whole number, 0 or more."
_AMOUNT = 0, 1e10, "is not an amount, 0 or more."
_NUMBERS = {
    "price": _AMOUNT,
    "valuation": _AMOUNT,
    "offers": _COUNT,
    "sales": _COUNT,
    "refusals": _COUNT,
    "quantity": _COUNT,
    "probability": (1e-12, 1, "is not a probability above 0 and up to 1."),
}


@dataclass
class Dialect:
    """What a file cannot say about itself."""

    columns: Mapping[str, str] = field(default_factory=dict)  # by role
    decimal: str | None = None
    dates: str | None = None
    round_to: float | None = None
    is_local: bool = False  # read times as the shop's clock showed them, whatever their zone
    has_returns: bool = False  # a quantity may be negative


class Table:
    def __init__(self, path: Path, dialect: Dialect) -> None:
        self.source, self._dialect = open_source(path, dialect.columns), dialect
        header, claims = self.source.header, columns.match(self.source.header, dialect.columns)
        for role, name in dialect.columns.items():
            if role not in claims:
                raise InputError(f"{path}: there is no column {name!r}. {suggest(name, header)}")
        for role, names in claims.items():
            if len(names) > 1:
                raise InputError(f"{path}: {names[0]!r} and {names[1]!r} both name the {role}.")
        self.roles = {role: names[0] for role, names in claims.items()}
        self.used: dict[str, str] = {}
        self._kinds = self.source.rows.collect_schema().dtypes()[1:]

    def read(
        self, *roles: str, may_be_empty: tuple[str, ...] = (), may_have_no_rows: bool = False
    ) -> pl.DataFrame:
        """Those of the roles that the file has, in time order if `time` is among them."""
        self.used = {role: self.roles[role] for role in roles if role in self.roles}
        values = {role: self._value(role) for role in self.used if role != "time"} | self._numbers()
        empty = {
            f"no {role}": self._empty(self._position(role))
            for role in may_be_empty
            if role in self.used
        }
        frame = self.source.collect(self.source.rows.select(LINE, **values, **empty))
        if "time" in self.used:
            column, kind = self._column("time"), self._kind("time")
            if self._dialect.is_local and kind == pl.String:
                column = column.str.replace(r"(:\d\d[.\d]*) ?[+-]\d\d:?\d\d\s*$", "$1")
            times = read_times(self.source, self.used["time"], column, kind, self._dialect.dates)
            frame = frame.with_columns(time=times)
        if all(frame[role].has_nulls() for role in self.used):  # only then can a row be blank
            blank = pl.all_horizontal(self._empty(n) for n in range(len(self._kinds)))
            frame = frame.filter(~self.source.collect(self.source.rows.select(blank)).to_series())
        if frame.is_empty() and not may_have_no_rows:
            raise InputError(f"{self.source.path}: there are no rows under the headings.")
        for role in self.used:
            wrong, why = self._check(role)
            self.refuse(
                frame, wrong & ~pl.col(f"no {role}") if f"no {role}" in empty else wrong, role, why
            )
        frame = frame.drop(*empty)
        if "time" in self.used and not frame["time"].is_sorted():
            return frame.sort("time", maintain_order=True)
        return frame

    def drop_totals(self) -> None:
        """Rows that say so where a product or a date belongs, or in the first column."""
        headings = {self.source.header[0], *filter(None, map(self.roles.get, ("product", "time")))}
        words = (
            self.source.text(each).str.to_lowercase().str.strip_chars(":") for each in headings
        )
        is_total = pl.any_horizontal(each.is_in(columns.TOTALS) for each in words)
        self.source.rows = self.source.rows.filter(~is_total.fill_null(False))

    def refuse(self, frame: pl.DataFrame, wrong: pl.Expr, role: str, why: str) -> None:
        if (row := frame.select(pl.col(LINE).filter(wrong).min()).item()) is not None:
            raise self.source.wrong(row, self.roles[role], why)

    def refuse_written(self, role: str, pattern: str, why: str) -> None:
        found = self.source.rows.filter(self._text(role).str.contains(pattern)).select(LINE)
        self.refuse(self.source.collect(found), pl.col(LINE) >= 0, role, why)

    def _position(self, role: str) -> int:
        return self.source.header.index(self.roles[role])

    def _column(self, role: str) -> pl.Expr:
        """By position, since a heading could be read as a pattern."""
        return pl.nth(self._position(role) + 1)

    def _kind(self, role: str) -> pl.DataType:
        return self._kinds[self._position(role)]

    def _text(self, role: str) -> pl.Expr:
        return self.source.text(self.roles[role])

    def _empty(self, position: int) -> pl.Expr:
        column = pl.nth(position + 1)
        if self._kinds[position] != pl.String:
            return column.is_null()
        return column.str.strip_chars().fill_null("") == ""

    def _value(self, role: str) -> pl.Expr:
        if role in _NUMBERS:
            return self._column(role).cast(pl.Float64, strict=False)
        if role == "bought":
            text = self._column(role).cast(pl.String).str.strip_chars().str.to_lowercase()
            return text.replace_strict(ANSWERS, default=None, return_dtype=pl.Boolean)
        return self._text(role).cast(pl.Categorical)

    def _numbers(self) -> dict[str, pl.Expr]:
        written = {
            name: role
            for role, name in self.used.items()
            if role in _NUMBERS and not self._kind(role).is_numeric()
        }
        cells = {name: self._text(role) for name, role in written.items()}
        whole = [name for name, role in written.items() if _NUMBERS[role] is _COUNT]
        numbers = read_numbers(self.source, cells, whole, self._dialect.decimal)
        return {written[name]: number for name, number in numbers.items()}

    def _check(self, role: str) -> tuple[pl.Expr, str]:
        column = pl.col(role)
        if role not in _NUMBERS:
            what = {"bought": "yes or no, true or false, or 1 or 0", "time": "a time"}
            return column.is_null(), f"is not {what.get(role, f'a name for the {role}')}."
        least, most, why = _NUMBERS[role]
        is_signed = role == "quantity" and self._dialect.has_returns
        right = column.is_between(-most if is_signed else least, most)
        if _NUMBERS[role] is _COUNT:
            right &= column == column.floor()
        return ~right.fill_null(False), why
