"""Numbers with either decimal mark, thousands marks and currency signs."""

from collections.abc import Sequence

import polars as pl

from pricer.logs.files import LINE, LogFile

_PLAIN = r"^(0\.\d+|\d+(\.(\d\d?|\d{4,}))?)$"  # can only be read one way
_SIGN = r"^[A-Z]{0,3}\p{Sc}|\p{Sc}$|^[A-Z]{3}|[A-Z]{3}$|kr\.?$|zł$"
_NEGATIVE = r"^(?:−(.+)|\((.+)\)|(.+)-)$"
_SPACING = r"[\s'’]"


def _only_with(mark: str, other: str) -> str:
    """Matches numbers that make sense only if `mark` is the decimal mark."""
    mark, other = f"[{mark}]", f"[{other}]"
    return (
        rf"{mark}(\d\d?|\d{{4,}})([eE].*)?$|^(0|\d{{4,}})?{mark}|{other}.*{mark}|{other}.*{other}"
    )


def _well_formed(mark: str, other: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{other}]\d{{2,3}})*[{other}]\d{{3}}"
    return rf"^[+-]?(\d*|{grouped})([{mark}]\d*)?([eE][+-]?\d+)?$"


def read_numbers(
    source: LogFile, cells: dict[str, pl.Expr], whole: Sequence[str], decimal: str | None
) -> dict[str, pl.Expr]:
    """For columns of text, expressions that give floats, or null where a cell is no number."""
    if not cells:
        return {}
    # Most files hold only plain numbers, and one quick pass shows it.
    odd = source.collect(
        source.rows.select(
            (~cell.unique().str.contains(_PLAIN)).any().alias(name) for name, cell in cells.items()
        )
    ).row(0, named=True)
    if not any(odd.values()) and decimal != ",":
        return {name: cell.cast(pl.Float64, strict=False) for name, cell in cells.items()}

    bare = {
        name: cell.str.replace_all(_SIGN, "")
        .str.replace_all(_SPACING, "")
        .str.replace(_NEGATIVE, "-$1$2$3")
        for name, cell in cells.items()
    }
    _check_one_currency(source, cells)
    mark = decimal or _decimal_mark(source, bare, whole)
    other = "," if mark == "." else "."
    return {
        name: pl.when(cell.str.contains(_well_formed(mark, other))).then(
            cell.str.replace_all(other, "", literal=True)
            .str.replace(",", ".", literal=True)
            .cast(pl.Float64, strict=False)
        )
        for name, cell in bare.items()
    }


def _first(source: LogFile, tests: dict[str, pl.Expr]) -> tuple[int, str] | None:
    """The earliest row and column at which a test holds."""
    query = (pl.col(LINE).filter(test).min().alias(name) for name, test in tests.items())
    rows = source.collect(source.rows.select(query)).row(0, named=True) if tests else {}
    return min(((row, name) for name, row in rows.items() if row is not None), default=None)


def _check_one_currency(source: LogFile, cells: dict[str, pl.Expr]) -> None:
    for name, cell in cells.items():
        signs = source.rows.group_by(sign=cell.str.extract(f"({_SIGN})")).agg(pl.col(LINE).min())
        found = source.collect(signs.drop_nulls().sort(LINE)).rows()
        if len(found) > 1:
            raise source.wrong(found[1][1], name, f"is not in {found[0][0]} like the rows above.")


def _decimal_mark(source: LogFile, cells: dict[str, pl.Expr], whole: Sequence[str]) -> str:
    point, comma = (
        _first(
            source, {name: cell.str.contains(_only_with(*marks)) for name, cell in cells.items()}
        )
        for marks in (".,", ",.")
    )
    if point and comma:
        raise source.wrong(*max(point, comma), "has another decimal mark than the rows above.")
    if point or comma:
        return "." if point else ","
    # What is left looks like 1,234 or 1.234. In a count, that mark can only be for thousands.
    for thousands, mark in (",.", ".,"):
        if _first(source, {n: cells[n].str.contains(thousands, literal=True) for n in whole}):
            return mark
    doubtful = "[.,]" if source.form in (";", "\t", "|") else ","
    if found := _first(source, {name: cell.str.contains(doubtful) for name, cell in cells.items()}):
        raise source.wrong(*found, "can be read two ways. Pass --decimal . or --decimal ,")
    return "."
