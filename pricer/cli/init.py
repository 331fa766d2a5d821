import json
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pricer.cli.log_options import DecimalMark
from pricer.errors import InputError, plain

_CATALOG = """\
currency = {currency}

[export]                 # read again each time, so save tomorrow's export over it
file = {file}{reading}

[defaults]
prices = {{ min = "-15%", max = "+15%", step = "5%" }}   # around each list price
min_interval = "1d"      # one price for everyone, changed at most daily
min_margin = "5%"{margin}
# tax = "20%"            # if your prices include it
# fee_share = "3%"       # of each price, to a marketplace or a card processor
"""


def init(
    export: Annotated[Path, Argument(help="Your shop's product export, as it was saved.")],
    out: Annotated[Path, Option(help="The catalog to write.")] = Path("shop.toml"),
    margin: Annotated[
        str | None, Option(help="Your usual margin, like 40%, for products with no cost.")
    ] = None,
    revenue: Annotated[
        bool, Option("--revenue", help="Seek revenue where there is no cost. This cuts prices.")
    ] = False,
    currency: Annotated[str | None, Option(help="[default: the export's, or USD]")] = None,
    column: Annotated[
        list[str] | None,
        Option(
            help="ROLE=NAME for an unusual heading. "
            "Roles: product, price, cost, category, item, floor, ceiling, stock."
        ),
    ] = None,
    decimal: DecimalMark = None,
) -> None:
    """Write a catalog for the products in an export."""
    from pricer.catalog.file import catalog_from
    from pricer.cli.catalogs import report_problems
    from pricer.logs.columns import parse_mapping
    from pricer.logs.exports import NAMES, read_export

    if out.exists():
        raise InputError(f"{out} already exists. Remove it, or give another --out.")
    mapping = parse_mapping(column or (), NAMES)
    found, usual = read_export(export, mapping, decimal), _usual_margin(margin, revenue)
    if not usual and not any(row.cost for row in found.rows.values()):
        raise InputError(
            f"{export} has no costs. Give your usual margin, as in --margin 40%, or name the "
            "column with --column cost=NAME. To seek revenue, which cuts prices, pass --revenue."
        )
    reading = {f"columns.{role}": name for role, name in mapping.items()} | {"decimal": decimal}
    text = _CATALOG.format(
        currency=_quoted((currency or found.currency or "USD").upper()),
        file=_quoted(Path(os.path.relpath(export.resolve(), out.resolve().parent)).as_posix()),
        reading="".join(f"\n{key} = {_quoted(value)}" for key, value in reading.items() if value),
        margin=f'\nlist_margin = "{usual}"      # for products with no cost' if usual else "",
    )
    catalog = catalog_from(text, out.parent)
    try:
        out.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}.") from None
    for role, heading in found.headings.items():
        print(plain(f"{role.capitalize() + ':':10}{heading}"))
    if not (currency or found.currency):
        print(f"The export names no currency. If it is not USD, change that in {out}.")
    report_problems(catalog)
    categories = {each.category for each in catalog.products.values()} - {None}
    print(
        f"Wrote {out}. Rows: {len(found.rows):,}. Products, with variants as one: "
        f"{len(catalog.products):,}. Categories: {len(categories):,}."
    )


def _usual_margin(margin: str | None, revenue: bool) -> str | None:
    if margin is None:
        return "100%" if revenue else None
    try:
        percent = float(margin.removesuffix("%"))
    except ValueError:
        percent = 0
    percent *= 100 if percent < 1 and not margin.endswith("%") else 1
    if revenue or not 5 <= percent <= 100:
        raise InputError(f"--margin {margin}: give from 5% to 100%, and not with --revenue.")
    return f"{percent:g}%"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
