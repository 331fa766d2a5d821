"""A shop's views and orders, from files of any of the usual shapes, as one table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from pricer.errors import InputError
from pricer.logs import columns
from pricer.logs.joined import PURCHASES, VIEWS
from pricer.logs.table import Dialect, Table
from pricer.money import Currency
from pricer.times import DAY

KEY = ("time", "product", "price", "order", "is_return")
TOTALS = (  # views stay null in a shop that counts none
    pl.when(pl.col("views").is_not_null().any()).then(pl.col("views").sum()).alias("views"),
    pl.col("units").sum(),
)
_ROLES = (*KEY[:-1], "event", "bought", "offers", "sales", "quantity", "currency", "status")
_UNSOLD = ("voided", "cancelled", "canceled", "failed", "expired", "refunded", "trash")


def read_trade(
    paths: Sequence[Path], dialect: Dialect, currency: Currency, when: int | None
) -> tuple[pl.DataFrame, list[str]]:
    """A row for each `KEY`, with `views`, `units`, and whether that price `was_shown`.

    Files may overlap, so what several say of one key is counted once. `when` dates undated files.
    It also says which columns it read.
    """
    tables = [_open(path, replace(dialect, is_local=True, has_returns=True)) for path in paths]
    rows = pl.concat(_read(table, currency, when) for table in tables)
    # A traffic report tells of the same sales as the orders do.
    has_orders = (
        (~pl.col("is_report") & ~pl.col("is_return") & (pl.col("units") > 0))
        .any()
        .over(pl.col("time") // DAY)
    )
    rows = rows.with_columns(units=pl.col("units") * ~(pl.col("is_report") & has_orders))
    used = [
        f"{table.source.path}: {', '.join(f'{role} from {n!r}' for role, n in table.used.items())}."
        for table in tables
    ]
    return rows.group_by(KEY).agg(pl.col("views", "units", "was_shown").max()).sort(KEY), used


def _open(path: Path, dialect: Dialect) -> Table:
    """Some headings mean this only in an export of orders."""
    table = Table(path, dialect)
    header = {columns.plain(heading): heading for heading in table.source.header}
    found = {"order": "name"} if "lineitem_sku" in header else {}
    found |= {"price": "item_price" if "item_price" in header else "item_cost", "status": "status"}
    found["time"] = "day"  # in another log it may be the day of the week
    more = {r: header[name] for r, name in found.items() if r not in table.roles and name in header}
    return Table(path, replace(dialect, columns={**dialect.columns, **more})) if more else table


def _read(table: Table, currency: Currency, when: int | None) -> pl.DataFrame:
    path, has = table.source.path, table.roles.keys()
    if "product" not in has:
        raise InputError(f"{path}: no column names the product. Add --column product=NAME.")
    if "time" not in has and when is None:
        raise InputError(f"{path}: no column gives the date. Add --column time=NAME, or --day.")
    if not has & {"event", "bought", "offers", "sales", "quantity", "order"}:
        raise InputError(
            f"{path}: no column says whether these are views or orders. Name one, as in "
            "--column offers=NAME for views, or --column quantity=NAME."
        )
    table.drop_totals()
    rows = table.read(*_ROLES, may_be_empty=_ROLES[1:], may_have_no_rows=True)
    if "currency" in has:
        code = pl.col("currency").cast(pl.String).str.to_uppercase()
        table.refuse(rows, code != currency.code, "currency", f"is not {currency.code}.")

    def column(role: str, otherwise: object = None) -> pl.Expr:
        return pl.col(role) if role in has else pl.lit(otherwise)

    views, units = column("offers"), column("quantity") if "quantity" in has else column("sales", 0)
    if "event" in has:
        event = pl.col("event").cast(pl.String).str.to_lowercase().str.replace_all(r"\W+", "_")
        is_view, sold = event.is_in(VIEWS), event.is_in(PURCHASES)
        if len(rows) and not rows.select((is_view | sold).any()).item():
            table.refuse(rows, ~sold, "event", "is not a view or a purchase, and no other row is.")
        views = pl.when(is_view.any()).then(is_view)
        units = sold * column("quantity", 1).fill_null(1)
    elif "bought" in has:
        views, units = pl.lit(1), pl.col("bought") * column("quantity", 1).fill_null(1)
    elif not has & {"offers", "sales", "quantity"}:
        units = pl.lit(1)
    elif "quantity" in has and "offers" not in has:
        lacking = pl.col("quantity").is_null() & pl.col("product").is_not_null()
        table.refuse(rows, lacking, "quantity", "is not a quantity.")
    elif "sales" in has and "quantity" not in has:
        table.refuse_written("sales", r"\d[.,]\d\d$|\p{Sc}", "looks like money, not units.")
    if "status" in has:  # Shopify gives it on an order's first line alone
        status = pl.col("status").cast(pl.String).str.to_lowercase().str.strip_prefix("wc-")
        status = status.max().over("order") if "order" in has else status
        units = units * ~status.is_in(_UNSOLD).fill_null(False)
    price = column("price").cast(pl.Float64) * currency.scale
    if table.used.get("price") == "item-price":  # Amazon's is for the whole line
        price /= column("quantity", 1).abs().clip(1)
    is_report = bool(has & {"offers", "sales"}) and not has & {"order", "event", "bought"}
    return (
        rows.with_columns(
            time=column("time", when).cast(pl.Int64),
            product=pl.col("product").cast(pl.String).str.replace(columns.AS_TEXT, "$1"),
            price=price.round().cast(pl.Int64),
            order=column("order").cast(pl.String).str.replace(r"^(\d+)\.0$", "$1"),
            views=views.cast(pl.Int64),
            units=units.cast(pl.Int64).abs(),
            is_return=(units < 0).fill_null(False),
        )
        .group_by(KEY)
        .agg(TOTALS)
        # A report by price says what was on the shelf. An order says only what was paid.
        .with_columns(was_shown=(pl.col("views") > 0).fill_null(False) | ("sales" in has))
        .with_columns(is_report=is_report)
    )
