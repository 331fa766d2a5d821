"""Loads a catalog from its TOML file, and from the CSV file of products that it may name."""

import re
import tomllib
from pathlib import Path

from pricer.catalog import Catalog, Section, parse_catalog
from pricer.catalog.section import name, optional, table
from pricer.errors import InputError

# To TOML, [49,90, 59,95] is four prices.
_DECIMAL_COMMAS = re.compile(r"^[ \t]*prices *= *\[(?=[^]#]*\d,\d\d)[^]#]*\d,\s+\d", re.MULTILINE)


def load_catalog(file: Path | str) -> Catalog:
    path = Path(file)
    try:
        text = path.read_text(encoding="utf-8-sig")
        if doubtful := _DECIMAL_COMMAS.search(text):
            raise InputError(
                f"line {text.count(chr(10), 0, doubtful.start()) + 1}: prices: a comma may be "
                "inside a number. Write 1299.50, and put a space after each comma between prices."
            )
        document = tomllib.loads(text)
        places: dict[str, str] = {}
        top = Section(document, "")
        if listing := top.get("products_file", optional(name)):
            from pricer.logs.products import read_products

            rows, places = read_products(path.parent / listing)
            # The TOML file can add to a row, or overrule it.
            own = Section(top.get("products", table, {}), "products.")
            document["products"] = rows | {
                key: {**rows.get(key, {}), **own.get(key, table)} for key in own.values
            }
        return parse_catalog(document, places)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
