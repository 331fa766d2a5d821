"""A shop's own product export: Shopify's, WooCommerce's, Google's, Amazon's, or any table."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
from msgspec import json
from xxhash import xxh3_64_hexdigest

from pricer.catalog.model import Earlier
from pricer.errors import InputError, suggest
from pricer.logs import columns
from pricer.logs.files import LogFile, open_export
from pricer.logs.numbers import read_numbers
from pricer.money import Currency
from pricer.times import rfc3339, wall_clock

# The earliest wins. A row that leaves its product or its category empty falls back on the next.
NAMES = {
    "product": "variant_sku seller_sku item_sku sku product_code article_number product_id item_id "
    "id product item asin handle url_handle product_name name title",
    "price": "variant_price regular_price price list_price standard_price your_price unit_price "
    "selling_price retail_price",
    "cost": "cost_per_item variant_cost cost cost_of_goods_sold cost_of_goods unit_cost cost_price "
    "cogs meta_wc_cog_cost meta_alg_wc_cog_cost purchase_price",
    "category": "categories category product_type type product_category google_product_category "
    "department",
    "item": "handle url_handle item_group_id parent parent_sku parent_id",
    "floor": "floor min_price minimum_price auto_pricing_min_price minimum_seller_allowed_price",
    "ceiling": "ceiling max_price maximum_price maximum_seller_allowed_price",
    "stock": "variant_inventory_qty inventory_quantity stock stock_quantity inventory quantity qty",
}
_OTHERS = {
    "sale": "sale_price",
    "status": "status published",
    "gift": "gift_card",
    "id": "id",
    "tracker": "variant_inventory_tracker inventory_tracker",
    "backorders": "variant_inventory_policy continue_selling_when_out_of_stock backorders_allowed",
    "sale ends": "date_sale_price_ends",
    "currency": columns.NAMES["currency"],
    **{f"option {n}": f"option{n}_value" for n in "123"},
}
_AMOUNTS = ("price", "cost", "floor", "ceiling", "sale")
_OFF_SALE = ("draft", "archived", "-1")
_SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR", "zł": "PLN"}
_CODE = re.compile(r"\b[A-Z]{3}(?=\s*\d|\)|$)|(?<=\d)[A-Z]{3}$|" + "|".join(_SIGNS))


class Row(NamedTuple):
    name: str
    item: str  # its variants share this
    category: str | None
    price: float
    cost: float | None
    floor: float | None
    ceiling: float | None
    stock: int | None
    hold: str | None  # why it stays at its list price


@dataclass
class Export:
    headings: dict[str, str]  # that were used, by role
    currency: str | None  # if the file says
    rows: dict[str, Row] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_export(path: Path, mapping: Mapping[str, str], decimal: str | None) -> Export:
    for role in mapping.keys() - NAMES.keys():
        raise InputError(f"{role}: an export has no such column. {suggest(role, NAMES)}")
    source, lines = open_export(path, mapping, NAMES)
    headings = _headings(source, mapping)
    cells = _cells(source, headings)
    export = Export(
        {role: " or ".join(names) for role, names in headings.items() if role in NAMES},
        _currency(cells, headings["price"][0]),
    )
    amounts = {headings[role][0]: role for role in _AMOUNTS if role in headings}
    numbers = read_numbers(source, {name: source.text(name) for name in amounts}, (), decimal)
    read = source.collect(source.rows.select(**{amounts[k]: v for k, v in numbers.items()}))
    parents = {cell["id"]: cell["product"] for cell in cells if cell.get("id")}
    families: dict[str, dict[str, Any]] = {}  # the first row of each item, which speaks for all
    for cell in cells:
        item = cell.get("item") or cell["product"] or ""
        cell["item"] = parents.get(item[3:], item) if item.startswith("id:") else item
        if cell["item"] not in families or cell["item"] == cell["product"]:
            families[cell["item"]] = cell
    sizes = Counter(cell["item"] for cell in cells)
    for line, cell, amount in zip(lines, cells, read.iter_rows(named=True), strict=True):
        family, name = families[cell["item"]], _name(cell)
        is_heading = sizes[cell["item"]] > 1 and name == cell["item"]  # or only a picture
        is_off_sale = any(
            (each.get("status") or "").lower() in _OFF_SALE for each in (cell, family)
        )
        if is_off_sale or not (name or cell["price"]):
            continue
        if not (is_heading and not cell["price"]) and (why := _add(export, cell, family, amount)):
            export.notes.append(f"{path.name}: {line}: {name or 'A row'} is left out: {why}")
    if not export.rows:
        raise InputError(f"{path}: no row can be priced. {' '.join(export.notes[:3])}".strip())
    return export


def _headings(source: LogFile, mapping: Mapping[str, str]) -> dict[str, list[str]]:
    found = {}
    for role, names in (NAMES | _OTHERS).items():
        wanted = [mapping[role]] if role in mapping else names.split()
        each = (columns.match(source.header, {}, {role: columns.plain(name)}) for name in wanted)
        claims = [claim[role] for claim in each if claim]
        if role in mapping and not claims:
            hint = suggest(mapping[role], source.header)
            raise InputError(f"{source.path}: there is no column {mapping[role]!r}. {hint}")
        if claims and role in mapping and mapping[role] in claims[0]:
            claims = [[mapping[role]]]
        if claims and len(claims[0]) > 1 and role in _AMOUNTS:
            raise InputError(
                f"{source.path}: {claims[0][0]!r} and {claims[0][1]!r} both name the {role}. "
                f"Choose with --column {role}=NAME."
            )
        if claims:
            found[role] = [
                each[0] for each in claims[: 2 if role in ("product", "category") else 1]
            ]
    if lacking := [role for role in ("product", "price") if role not in found]:
        raise InputError(
            f"{source.path}: no column looks like the {' or the '.join(lacking)}. Name it, as in "
            f"--column {lacking[0]}=NAME. The columns are: {', '.join(source.header)[:500]}."
        )
    if columns.plain(found["price"][0]) == "regular_price" and "category" in found:
        # WooCommerce's Type is simple or variable.
        found["category"] = [name for name in found["category"] if columns.plain(name) != "type"]
    # Only these stand in for a missing SKU: nobody's orders go by a title.
    found["product"][1:] = [n for n in found["product"][1:] if columns.plain(n) == "id"]
    return {role: names for role, names in found.items() if names}


def _cells(source: LogFile, headings: dict[str, list[str]]) -> list[dict[str, Any]]:
    cells = {r: pl.coalesce(map(source.text, names)) for r, names in headings.items()}
    cells["product"] = cells["product"].str.replace(columns.AS_TEXT, "$1")
    if "category" in cells and columns.plain(headings["category"][0]) == "categories":
        cells["category"] = cells["category"].str.extract(r"^((?:\\,|[^,])+)")
    return source.collect(source.rows.select(**cells)).to_dicts()


def _currency(cells: list[dict[str, Any]], heading: str) -> str | None:
    first = next((cell for cell in cells if cell["price"]), {})
    bracketed = "".join(re.findall(r"\(.*\)", heading))
    texts = (first.get("currency") or "").upper(), first.get("price", ""), bracketed
    return next((_SIGNS.get(m[0], m[0]) for text in texts if (m := _CODE.search(text))), None)


def _name(cell: dict[str, Any]) -> str:
    options = (cell.get(f"option {n}") for n in "123")
    parts = [cell["item"], *(each for each in options if each and each != "Default Title")]
    return str(cell["product"] or " / ".join(parts))


def _add(
    export: Export, cell: dict[str, Any], family: dict[str, Any], amounts: dict[str, Any]
) -> str | None:
    """Returns why not, if it cannot."""
    name, price = _name(cell), amounts["price"]
    if not name or max(len(name), len(cell["item"]) * 2) > 256 or {*name} & {"\ufffd", "\x1f"}:
        return "its name is missing, too long, or not UTF-8."
    if name.lower().strip(":") in columns.TOTALS:
        return "it looks like a total."
    if not 0 < (price or 0) < 1e10:
        return f"{cell['price'][:40]!r} is not a price." if cell["price"] else "it has no price."
    hold = None
    for role in ("cost", "floor", "ceiling"):
        if cell.get(role) and not (amounts[role] is not None and 0 <= amounts[role] < 1e10):
            hold, amounts[role] = f"its {role}, {cell[role][:40]!r}, is not an amount.", None
    has_ended = re.match(r"\d{4}-", ends := cell.get("sale ends") or "") and ends[:10] < _today()
    if 0 < (amounts.get("sale") or 0) < price and not has_ended:
        hold = "it is on sale, so buyers do not see this price."
    if (family.get("gift") or "").lower() == "true":
        hold = "it is a gift card."
    category = cell.get("category") or family.get("category")
    limits = (amounts.get(role) or None for role in ("cost", "floor", "ceiling"))  # 0 is unset
    row = Row(name, cell["item"], category and category[:256], price, *limits, _stock(cell), hold)  # type: ignore[call-arg]
    first = export.rows.setdefault(name, row)
    if (first.price, first.cost) != (price, row.cost):
        export.rows[name] = first._replace(hold="two rows give it different prices or costs.")
        return "an earlier row has that name."
    return None


def _today() -> str:
    return rfc3339(wall_clock())[:10]


def _stock(cell: dict[str, Any]) -> int | None:
    """None unless the shop counts it, and stops selling at zero."""
    sells_on = (cell.get("backorders") or "").lower() in ("continue", "1", "true", "yes", "notify")
    written = re.fullmatch(
        r"(-?\d{1,3}(?:[ ,.'\xa0]?\d{3}){0,3})(?:[.,]00?)?", cell.get("stock") or ""
    )
    if sells_on or not (written and cell.get("tracker", True)):
        return None
    return 0 if written[1][0] == "-" else int(re.sub(r"\D", "", written[1]))


def products_of(export: Export, currency: Currency, earlier: Earlier) -> dict[str, dict[str, Any]]:
    """Their settings. The variants of an item that have one list price are one product."""
    groups: defaultdict[tuple[str, int], list[Row]] = defaultdict(list)
    homes, were, ours = {}, {}, []  # the first two by row
    for name, row in export.rows.items():
        were[name] = earlier(name, row.item, exported := currency.minor(row.price))
        if not (price := were[name].list_price):
            export.notes.append(f"{name} is left out: its price rounds to nothing.")
            continue
        groups[row.item, price].append(row)
        homes[name] = row.item, price
        ours += [(name, exported)] * (price != exported)
    if ours:
        export.notes.append(
            f"Rows that show a price of the pricer's, and keep their list price: {len(ours):,}."
        )

    # Its evidence goes by its name, so a product keeps the one that it had.
    names: dict[tuple[str, int], str] = {}
    for keeps in (True, False):
        for key, rows in sorted(groups.items(), key=lambda group: (-len(group[1]), group[0][1])):
            first = min(row.name for row in rows)
            new = [key[0], f"{key[0]} / {first}"[:256]] * (len(rows) > 1) + [first]
            for each in filter(None, [were[row.name].product for row in rows] if keeps else new):
                if key not in names and homes.setdefault(each, key) == key:
                    names[key] = each
    # New stocks, or new prices of the pricer's, show a fresh export. An edit by hand has neither.
    stocks = sorted((name, row.stock) for name, row in export.rows.items())
    counted, products = xxh3_64_hexdigest(json.encode((stocks, sorted(ours)))), {}
    for key, rows in groups.items():
        name = names[key]
        products[name] = settings = _settings(name, key[1], rows, currency)
        if "stock" in settings:
            settings["stock_counted"] = counted
        past = [
            (row.name, was, was.product not in (None, name))
            for row in rows
            for was in [were[row.name]]
        ]
        if lows := sorted({low for _, was, has_moved in past for low in was.lowest(has_moved)}):
            settings["lowest_before"] = [{"price": currency.major(p), "until": t} for p, t in lows]
        export.notes += [
            f"{row} no longer shares its price with {was.product}, nor its pin or promotions."
            for row, was, has_moved in past
            if has_moved
        ]
    return products


def _settings(name: str, price: int, rows: list[Row], currency: Currency) -> dict[str, Any]:
    settings: dict[str, Any] = {"list_price": currency.major(price)}
    for key, strictest in (("cost", max), ("floor", max), ("ceiling", min)):
        if given := [amount for row in rows if (amount := getattr(row, key))]:
            settings[key] = currency.major(currency.minor(strictest(given)))
    for key in ("category", "hold"):
        if text := next(filter(None, (getattr(row, key) for row in rows)), None):
            settings[key] = text
    if None not in (stocks := [row.stock for row in rows]):
        settings["stock"] = min(sum(filter(None, stocks)), 10**12)
    variants = [row.name for row in rows]
    return settings if variants == [name] else settings | {"variants": variants}
