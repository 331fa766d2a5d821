"""Times in the spellings that exports use, as epoch milliseconds. No zone means UTC."""

from itertools import product

import polars as pl

from pricer.logs.files import LINE, LogFile

_SAMPLE = 50
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%B %d %Y", "%d-%b-%y", "%d-%b-%Y")
_USUAL = [
    f"%Y-%m-%d{mark}%H:%M:%S{fraction}{zone}"
    for mark, fraction, zone in product(" T", ("", "%.f"), ("", "Z", " UTC", "%#z"))
]
_ORDERS = {"day-first": ("%d", "%m"), "month-first": ("%m", "%d")}
_CLOCKS = (
    " %H:%M:%S%.f",
    " %H:%M:%S%.f%#z",
    "",
    " %H:%M",
    " %H:%M%#z",
    " %I:%M:%S %p",
    " %I:%M %p",
)
_YEARS_1971_TO_2200 = 31_536_000_000, 7_258_118_400_000


def read_times(
    source: LogFile, name: str, column: pl.Expr, kind: pl.DataType, order: str | None
) -> pl.Series:
    """Null where a cell is empty or is no time."""

    def values(expression: pl.Expr) -> pl.Series:
        return source.collect(source.rows.select(expression)).to_series()

    if kind.is_temporal():
        return values(column.dt.epoch("ms"))
    text = column.cast(pl.String).str.strip_chars()
    sample = source.collect(
        source.rows.select(text.alias("t")).filter(pl.col("t") != "").head(_SAMPLE)
    )["t"]
    if sample.str.contains(r"^\d+([.,]\d+)?$").all():
        return values(_from_number(text.str.replace(",", ".").cast(pl.Float64, strict=False)))

    # Tidying every cell takes longer than reading the file, and most files do not need it.
    for spelling in _USUAL:
        if not sample.to_frame().select(_parsed(pl.col("t"), spelling)).to_series().has_nulls():
            times = values(_parsed(text, spelling))
            if not times.has_nulls():
                return times

    readings = []
    for first, second in [_ORDERS[order]] if order else _ORDERS.values():
        ordered = [mark.join((first, second, year)) for mark in "/.-" for year in ("%y", "%Y")]
        times, used = _spelled(source, text, [*_DATES, *ordered])
        if (
            not any(spelling.startswith(tuple(ordered)) for spelling in used)
            and not times.has_nulls()
        ):
            return times
        readings.append(times)
    best, *other = sorted(readings, key=pl.Series.null_count)
    if other and other[0].null_count() == best.null_count() and (differs := best != other[0]).any():
        why = "can be read two ways. Pass --dates day-first or --dates month-first."
        raise source.wrong(int(differs.arg_true()[0]), name, why)
    return best


def _from_number(number: pl.Expr) -> pl.Expr:
    """Each unit puts recent times in a range of its own."""
    as_date = number.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False)
    return (
        pl.when(number.is_between(20_000, 80_000))
        .then((number - 25_569) * 86_400_000)  # a spreadsheet's days
        .when(number.is_between(19_700_101, 22_000_101))
        .then(as_date.dt.epoch("ms"))
        .when(number < 1e11)
        .then(number * 1000)
        .when(number < 1e14)
        .then(number)
        .when(number < 1e17)
        .then(number / 1e3)
        .otherwise(number / 1e6)
        .round()
        .cast(pl.Int64, strict=False)
    )


def _spelled(source: LogFile, text: pl.Expr, dates: list[str]) -> tuple[pl.Series, list[str]]:
    """Tries every spelling on a few unread cells, and only those that work on the whole column."""
    tidy = text.str.replace(r"\s*(UTC|GMT|Z)$", "").str.replace_all(r"(\d)T(\d)|,?\s+", "${1} ${2}")
    spellings = ["".join(parts) for parts in product(dates, _CLOCKS)]
    used: list[str] = []
    times = pl.Series(dtype=pl.Int64)

    unread = source.rows.filter(text != "")
    while True:
        sample = source.collect(unread.head(_SAMPLE).select(tidy.alias("t")))
        works = sample.select(
            _parsed(pl.col("t"), s).is_not_null().any().alias(s) for s in spellings
        )
        new = [
            spelling for spelling in spellings if works[spelling].item() and spelling not in used
        ]
        if used and not new:
            return times, used
        used += new or spellings[:1]
        query = source.rows.select(tidy.alias("t")).select(
            pl.coalesce(_parsed(pl.col("t"), s) for s in used)
        )
        times = source.collect(query).to_series()
        if not times.has_nulls():
            return times, used
        unread = unread.filter(pl.col(LINE).is_in(times.is_null().arg_true().implode()))


def _parsed(cells: pl.Expr, spelling: str) -> pl.Expr:
    ms = cells.str.to_datetime(spelling, time_unit="ms", strict=False, cache=False).dt.epoch("ms")
    return pl.when(ms.is_between(*_YEARS_1971_TO_2200)).then(ms)
