"""Loads a catalog from its TOML file, and from the CSV file or export that it may name."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pricer.catalog import Catalog, Section, parse_catalog, parse_currency
from pricer.catalog.model import Earlier, as_exported
from pricer.catalog.section import name, optional, table
from pricer.errors import InputError

# To TOML, [49,90, 59,95] is four prices.
_DECIMAL_COMMAS = re.compile(r"^[ \t]*prices *= *\[(?=[^]#]*\d,\d\d)[^]#]*\d,\s+\d", re.MULTILINE)


def load_catalog(
    file: Path | str, earlier: Callable[[], Earlier] | None = None, on_shelf: bool = False
) -> Catalog:
    """`earlier` is called only for an export. `on_shelf` changes prices daily, if not told."""
    path = Path(file)
    try:
        return catalog_from(path.read_text(encoding="utf-8-sig"), path.parent, earlier, on_shelf)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def catalog_from(
    text: str, folder: Path, earlier: Callable[[], Earlier] | None = None, on_shelf: bool = False
) -> Catalog:
    if doubtful := _DECIMAL_COMMAS.search(text):
        raise InputError(
            f"line {text.count(chr(10), 0, doubtful.start()) + 1}: prices: a comma may be "
            "inside a number. Write 1299.50, and put a space after each comma between prices."
        )
    top = Section(document := tomllib.loads(text), "")
    if on_shelf:
        document["defaults"] = {"min_interval": "1d", **top.get("defaults", table, {})}
    rows: dict[str, dict[str, Any]] = {}
    places: dict[str, str] = {}
    notes: list[str] = []
    if listing := top.get("products_file", optional(name)):
        from pricer.logs.products import read_products

        rows, places = read_products(folder / listing)
    if "export" in document:
        if listing:
            raise top.refuse("export", "give it or `products_file`, not both.")
        rows, notes = _exported(top, folder, earlier() if earlier else as_exported)
    if rows:
        # The TOML file can add to a row, or overrule it.
        own = Section(top.get("products", table, {}), "products.")
        for key in own.values:
            settings = {**rows.get(key, {}), **own.get(key, table)}
            if key in rows or listing or settings.keys() >= {"list_price", "cost"}:
                rows[key] = settings
            else:
                notes.append(f"[products.{key}] is left out: the export has no such product.")
        document["products"] = rows
    return replace(parse_catalog(document, places), notes=notes)


def _exported(
    top: Section, folder: Path, earlier: Earlier
) -> tuple[dict[str, dict[str, Any]], list[str]]:
    from pricer.logs.exports import products_of, read_export

    given = Section(top.get("export", table), "export.").allow(("file", "columns", "decimal"))
    named = Section(given.get("columns", table, {}), "export.columns.")
    mapping, decimal = (
        {key: named.get(key, name) for key in named.values},
        given.values.get("decimal"),
    )
    if decimal not in (None, ".", ","):
        raise given.refuse("decimal", 'write "." or ",".')
    export = read_export(folder / given.get("file", name), mapping, decimal)
    currency = parse_currency(top)
    if export.currency not in (None, currency.code):
        raise top.refuse(
            "currency", f"it is {currency.code}, but the export is in {export.currency}."
        )
    return products_of(export, currency, earlier), export.notes
