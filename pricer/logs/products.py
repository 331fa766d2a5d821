"""A table with one product in each row, and a catalog setting in each column."""

import re
from pathlib import Path
from typing import Any

from pricer.catalog.parse import SETTINGS
from pricer.errors import InputError, suggest
from pricer.logs import columns
from pricer.logs.files import LINE, open_source
from pricer.logs.numbers import read_numbers
from pricer.logs.table import ANSWERS

_RANGE = {"min_price": "min", "max_price": "max", "step": "step"}
_AMOUNTS = ("list_price", "cost", "min_margin", "floor", "ceiling", "fee", "change_cost", *_RANGE)
_COUNTS = ("stock", "horizon", "max_changes")
_KNOWN = (*(key for key in SETTINGS if key != "options"), *_RANGE)


def read_products(path: Path) -> tuple[dict[str, dict[str, Any]], dict[str, str]]:
    """Each product's settings, and where they were written. An empty cell sets nothing."""
    source = open_source(path, {})
    if not (named := columns.match(source.header, {}).get("product")):
        raise InputError(f"{path}: there is no `product` column.")
    keys = {
        heading: "product" if heading == named[0] else columns.plain(heading)
        for heading in source.header
        if heading.strip()
    }
    for heading, key in keys.items():
        if key not in ("product", *_KNOWN):
            raise InputError(f"{path}: column {heading!r}: no such setting. {suggest(key, _KNOWN)}")
    cells = {heading: source.text(heading) for heading in keys}
    numeric = {
        heading: cells[heading] for heading, key in keys.items() if key in _AMOUNTS + _COUNTS
    }
    numbers = read_numbers(source, numeric, [h for h in numeric if keys[h] in _COUNTS], None)
    query = source.rows.select(
        LINE, **cells, **{f"\0{heading}": n for heading, n in numbers.items()}
    )

    products: dict[str, dict[str, Any]] = {}
    places = {}
    for row in source.collect(query).iter_rows(named=True):
        settings: dict[str, Any] = {}
        for heading, key in keys.items():
            if row[heading] is not None:
                is_number = heading in numbers and not (key == "min_margin" and "%" in row[heading])
                value = row[f"\0{heading}"] if is_number else _read(key, row[heading])
                if value is None:
                    why = (
                        "is not a list like 9.99 14.99."
                        if key == "prices"
                        else "is not valid there."
                    )
                    raise source.wrong(row[LINE], heading, why)
                settings[key] = int(value) if key in _COUNTS and value % 1 == 0 else value
        if not settings:
            continue
        if (product := settings.pop("product", None)) is None or product in products:
            raise source.wrong(row[LINE], named[0], "does not name a new product.")
        if bounds := {_RANGE[key]: settings.pop(key) for key in _RANGE if key in settings}:
            if "prices" in settings:
                raise source.wrong(row[LINE], named[0], "has both a list of prices and a range.")
            settings["prices"] = bounds
        products[product], places[product] = settings, f"{path.name}: the row of {product!r}: "
    return products, places


def _read(key: str, text: str) -> Any:
    parts = re.split(r",\s+|[\s|;]+", text)
    if key == "prices":
        # On its own, 10,20 could be one price or two.
        mark = "[.,]" if len(parts) > 1 else "[.]"
        if all(re.fullmatch(rf"\d+({mark}\d\d?|\.\d{{4,}})?", part) for part in parts):
            return [float(part.replace(",", ".")) for part in parts]
        return None
    if key in ("segments", "variants"):
        return re.split(r"\s*[,|;]\s*", text)
    if key == "never_above_list":
        return ANSWERS.get(text.lower())
    if key in ("holdout", "max_step", "tax", "fee_share", "list_margin") and re.fullmatch(
        r"\d+([.,]\d+)?", text
    ):
        return float(text.replace(",", "."))
    return text
