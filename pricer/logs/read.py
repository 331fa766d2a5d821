"""Works out what kind of log a file is, and reads it."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from pricer.catalog import MAX_PRICES, Catalog
from pricer.engine.recorded import Log
from pricer.engine.state import Arm, ProductState
from pricer.errors import InputError
from pricer.logs import columns, joined
from pricer.logs.model import UNNAMED, Kind, Offers, ProductLog, Reading
from pricer.logs.table import Dialect, Table
from pricer.money import Currency
from pricer.times import wall_clock

_NEVER = 2**62


def read_log(paths: Sequence[Path], dialect: Dialect, catalog: Catalog | None = None) -> Reading:
    tables = [Table(path, dialect) for path in paths]
    if any({"id", "expires", "reason"} <= set(table.source.header) for table in tables):
        return read_own([joined.own_log(paths)], catalog, wall_clock())
    if len(tables) > 1:
        raise InputError("Give one file. Only the pricer's own events may come in several.")
    table = tables[0]
    kind = _kind(table)
    if "currency" in table.roles:
        codes = table.read("currency", may_be_empty=("currency",)).drop_nulls()
        other = pl.col("currency") != pl.col("currency").first()
        table.refuse(codes, other, "currency", "is a second currency. Replay each on its own.")
    reading = _READERS[kind](table, dialect, catalog)
    reading.named = "product" in table.roles
    ignored = [
        name for name in table.source.header if name.strip() and name not in table.used.values()
    ]
    used = ", ".join(
        role if role == name else f"{role} from {name!r}" for role, name in table.used.items()
    )
    reading.notes.insert(
        0, f"Columns read: {used}." + f" Not read: {', '.join(ignored[:30])}." * bool(ignored)
    )
    if catalog and not reading.named and len(catalog.products) == 1:
        reading.products[0].name = next(iter(catalog.products))
    if catalog and (strangers := sum(log.name not in catalog.products for log in reading.products)):
        reading.notes.append(
            f"Not in the catalog, so with no cost from it: {strangers:,} of the products."
        )
    if any(columns.plain(name) == "cost" for name in ignored):
        reading.notes.append("Costs come from --cost or --catalog, not from a column.")
    for log in reading.products if kind != "sales" else ():
        if len(log.state.arms) > MAX_PRICES:
            raise InputError(
                f"{paths[0]}: {log.name!r} has {len(log.state.arms):,} prices, and the limit is "
                f"{MAX_PRICES}. Group them with --round-to STEP."
            )
    return reading


def read_own(logs: Sequence[Log], catalog: Catalog | None, until: int) -> Reading:
    quotes = [quote for log in logs for quote in log.quotes]
    if not quotes:
        raise InputError("There are no quotes in this log.")
    prices = pl.Series([quote.price for quote in quotes], dtype=pl.Float64)
    currency = catalog.currency if catalog else _currency(prices, quotes[0].currency)
    products, notes = joined.join(logs, currency, catalog, until)
    if not any(log.arrivals for log in logs) and any(quote.reason == "sticky" for quote in quotes):
        notes.append("With no arrivals in the log, a returning buyer counts as several offers.")
    return Reading("pricer", currency, sorted(products, key=lambda log: log.name), notes)


def _kind(table: Table) -> Kind:
    roles = table.roles.keys()
    if "valuation" in roles:
        return "valuations"
    if "price" in roles:
        if "offers" in roles and "sales" not in roles and "bought" in roles:
            table.roles["sales"] = table.roles.pop("bought")  # beside visitors, "sold" is a count
        if "bought" in roles and not {"offers", "sales"} <= roles:
            return "offers"
        if "sales" in roles and roles & {"offers", "refusals"}:
            return "counts"
        if "event" in roles:
            return "events"
        if "offers" not in roles and (
            roles & {"sales", "quantity"} or len(table.source.header) == len(roles)
        ):
            return "sales"
    missing = "says who bought" if "price" in roles else "holds a price or a valuation"
    raise InputError(
        f"{table.source.path}: no column {missing}. It has: {', '.join(table.source.header[:30])}. "
        "Name them like --column price=NAME --column bought=NAME. Counts take `sales` with "
        "`offers` or `refusals`. A list of sales alone cannot show the best price."
    )


def _currency(amounts: pl.Series, code: str = "") -> Currency:
    """As many decimals as the amounts need."""
    distinct, least = amounts.drop_nulls().unique(), Currency.of(code).decimals
    fits = (n for n in range(least, 6) if ((distinct - distinct.round(n)).abs() < 1e-7).all())
    return Currency(code, next(fits, 6))


def _priced(
    frame: pl.DataFrame, dialect: Dialect, catalog: Catalog | None
) -> tuple[pl.DataFrame, Currency]:
    """Adds `minor`, the price to group by, and a product and a quantity if there are none."""
    price = pl.col("price")
    if step := dialect.round_to:
        price = ((price / step).round() * step).clip(lower_bound=step)
    found = _currency(frame["price"])
    currency = catalog.currency if catalog else found
    absent = {"product": pl.lit(UNNAMED), "quantity": pl.lit(None, pl.Float64)}
    defaults = {name: value for name, value in absent.items() if name not in frame.columns}
    minor = (price * currency.scale).round().cast(pl.Int64)
    return frame.with_columns(minor=minor, **defaults), currency


def _by_product(frame: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    if "product" not in frame.columns:
        yield UNNAMED, frame
        return
    if frame["product"].n_unique() == 1:
        yield str(frame["product"][0]), frame
        return
    for (name,), rows in frame.partition_by("product", as_dict=True, include_key=False).items():
        yield str(name), rows


def _states(frame: pl.DataFrame, currency: Currency, **counts: pl.Expr) -> dict[str, ProductState]:
    """From each row's `offers`, `sales` and `units`."""
    sales, units = counts["sales"], counts["units"]
    sums = counts | {
        "revenue": (pl.col("price") * currency.scale).round().cast(pl.Int64) * units.cast(pl.Int64),
    }
    totals = (
        frame.lazy()
        .select(
            "product",
            "minor",
            **{k: v.cast(pl.Int64) for k, v in sums.items()},
            squares=units**2 / sales.clip(1),
        )
        .group_by("product", "minor")
        .sum()
        .sort("minor")
        .collect(engine="streaming")
    )
    states: dict[str, ProductState] = {}
    for row in totals.iter_rows(named=True):
        states.setdefault(row.pop("product"), ProductState()).arms[row["minor"]] = Arm(
            row["offers"], row["sales"], row["revenue"], row["units"], squares=row["squares"]
        )
    return states


def _column(rows: pl.DataFrame, name: str) -> np.ndarray | None:
    return rows[name].to_numpy() if name in rows.columns else None


def _valuations(table: Table, dialect: Dialect, catalog: Catalog | None) -> Reading:
    frame = table.read("product", "valuation", "time")
    products = [
        ProductLog(name, valuations=_column(rows, "valuation"), times=_column(rows, "time"))
        for name, rows in _by_product(frame)
    ]
    return Reading("valuations", catalog.currency if catalog else Currency("", 2), products)


def _offers(table: Table, dialect: Dialect, catalog: Catalog | None) -> Reading:
    roles = "product", "price", "bought", "quantity", "probability", "time"
    frame, currency = _priced(table.read(*roles, may_be_empty=("quantity",)), dialect, catalog)
    _refuse_free(table, frame)
    sold = pl.col("bought").cast(pl.Int8)
    units = sold * pl.col("quantity").fill_null(1)
    states = _states(frame, currency, offers=pl.lit(1), sales=sold, units=units)
    products = []
    kept = [name for name in ("probability", "time") if name in frame.columns]
    frame = frame.select("product", "price", "minor", "bought", *kept, units=units.cast(pl.Float32))
    groups = list(_by_product(frame))[::-1]
    del frame  # ten million rows leave no room for a second copy
    while groups:
        name, rows = groups.pop()
        sizes = rows["units"].to_numpy()
        prices, paid = rows["minor"].to_numpy() / currency.scale, rows["price"].to_numpy() * sizes
        # A row's probability was for its exact price, not for a rounded group.
        chances = None if dialect.round_to else _column(rows, "probability")
        offers = Offers(prices, rows["bought"].to_numpy(), sizes, paid, chances)
        products.append(ProductLog(name, states[name], offers, times=_column(rows, "time")))
    return Reading("offers", currency, products)


def _counts(table: Table, dialect: Dialect, catalog: Catalog | None) -> Reading:
    total = "offers" if "offers" in table.roles else "refusals"
    frame, currency = _priced(
        table.read("product", "price", "sales", total, "quantity"), dialect, catalog
    )
    _refuse_free(table, frame)
    sales = pl.col("sales")
    offers = pl.col("offers") if total == "offers" else sales + pl.col("refusals")
    table.refuse(frame, sales > offers, "sales", "is more than the offers in that row.")
    states = _states(
        frame, currency, offers=offers, sales=sales, units=pl.coalesce("quantity", sales)
    )
    return Reading("counts", currency, _logs(states, frame["product"]))


def _sales(table: Table, dialect: Dialect, catalog: Catalog | None) -> Reading:
    counted = "quantity" if "quantity" in table.roles else "sales"
    frame, currency = _priced(table.read("product", "price", counted), dialect, catalog)
    units = pl.col(counted if counted in table.used else "quantity").fill_null(1)
    states = _states(frame, currency, offers=pl.lit(0), sales=units, units=units)
    return Reading("sales", currency, _logs(states, frame["product"]))


def _events(table: Table, dialect: Dialect, catalog: Catalog | None) -> Reading:
    for role in ("buyer", "time"):
        if role not in table.roles:
            raise InputError(
                f"{table.source.path}: joining views to purchases needs a {role}. "
                f"Name its column with --column {role}=NAME."
            )
    roles = "product", "price", "event", "buyer", "time", "quantity"
    frame, currency = _priced(
        table.read(*roles, may_be_empty=("quantity", "price")), dialect, catalog
    )
    event = pl.col("event").cast(pl.String).str.to_lowercase().str.replace_all(r"\W", "_")
    frame = frame.with_columns(event=event, is_view=event.is_in(joined.VIEWS))
    counts = dict(frame["event"].value_counts().sort("count", "event", descending=True).iter_rows())
    seen = ", ".join(f"{count:,} {name}" for name, count in list(counts.items())[:20])
    frame = frame.filter(pl.col("event").is_in(joined.VIEWS + joined.PURCHASES))
    if frame.is_empty():
        raise InputError(
            f"{table.source.path}: no event is a `view` or a `purchase`. It has {seen}."
        )
    table.refuse(frame, pl.col("price").is_null(), "price", "is not a price.")
    frame = frame.with_columns(price=pl.col("minor") / currency.scale)
    log = joined.shop_log(frame, currency, catalog)
    products, notes = joined.join([log], currency, catalog, until=_NEVER)
    for product in products:
        assert product.offers
        product.offers.probabilities = None
    counted = (
        f"Events: {seen}. Only views and purchases count; a view with no purchase is a refusal."
    )
    return Reading("events", currency, products, [counted, *notes])


def _refuse_free(table: Table, frame: pl.DataFrame) -> None:
    table.refuse(frame, pl.col("minor") == 0, "price", "is not a price above 0.")


def _logs(states: dict[str, ProductState], names: pl.Series) -> list[ProductLog]:
    in_order: Iterable[str] = names.unique(maintain_order=True)
    return [ProductLog(name, states[name]) for name in in_order]


_READERS = {
    "valuations": _valuations,
    "offers": _offers,
    "counts": _counts,
    "sales": _sales,
    "events": _events,
}
