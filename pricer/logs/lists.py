"""A file that names some of a catalog's products, with or without a price for each."""

from pathlib import Path

import polars as pl

from pricer.catalog import Catalog
from pricer.errors import InputError
from pricer.logs import columns
from pricer.logs.exports import NAMES
from pricer.logs.files import lines_of, open_export
from pricer.logs.numbers import read_numbers

_ROLES = {"product": NAMES["product"], "price": "sale_price promotion_price promo_price price"}
_MOST_NAMED = 10


def read_list(
    path: Path, catalog: Catalog, decimal: str | None, with_prices: bool
) -> dict[str, float | None]:
    """By product. Of variants with different prices it takes none, since they share one."""
    with lines_of(path, "replace") as lines:
        bare = [(f"line {n}", line.strip()) for n, line in enumerate(lines, 1) if line.strip()]
    is_bare = bare and catalog.items.get(bare[0][1], bare[0][1]) in catalog.products
    if is_bare and with_prices:
        raise InputError(f"{path}: it has no prices. Give --off or --price.")
    rows = [(*row, None) for row in bare] if is_bare else _table(path, decimal, with_prices)
    found: dict[str, float | None] = {}
    problems = []
    for place, name, price in rows:
        if (product := catalog.items.get(name, name)) not in catalog.products:
            is_total = name.lower().strip(":") in columns.TOTALS
            problems += [f"{place}: there is no product {name!r}"] * (not is_total)
        elif with_prices and not price:
            problems.append(f"{place}: {name!r} has no price")
        elif found.setdefault(product, price) != price:
            problems.append(f"{place}: {name!r} shares one price with an earlier row")
    if problems or not found:
        more = [f"and {len(problems) - _MOST_NAMED:,} more"] * (len(problems) > _MOST_NAMED)
        said = "; ".join(problems[:_MOST_NAMED] + more) or "it names no product"
        raise InputError(f"{path}: {said}.")
    return found


def _table(
    path: Path, decimal: str | None, with_prices: bool
) -> list[tuple[str, str, float | None]]:
    source, places = open_export(path, {}, _ROLES)
    roles = {role: names[0] for role, names in columns.match(source.header, {}, _ROLES).items()}
    for role in ("product", "price")[: 1 + with_prices]:
        if role not in roles:
            raise InputError(
                f"{path}: no column is headed {role}. The columns are: "
                f"{', '.join(source.header)[:300]}."
            )
    name, price = source.text(roles["product"]).str.replace(columns.AS_TEXT, "$1"), pl.lit(None)
    if with_prices:
        [price] = read_numbers(
            source, {roles["price"]: source.text(roles["price"])}, (), decimal
        ).values()
    rows = source.collect(source.rows.select(name=name, price=price)).rows()
    return [(place, row[0], row[1]) for place, row in zip(places, rows, strict=True) if row[0]]
