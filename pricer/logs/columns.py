"""Which column holds what."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from pricer.errors import InputError, suggest

# Where a file has several names for one role, the earliest here wins.
NAMES = {
    "product": "product sku lineitem_sku seller_sku variant_sku product_id item item_id "
    "product_name",
    "price": "price offered_price offer_price price_shown unit_price lineitem_price",
    "bought": "bought purchased converted sold accepted purchase conversion",
    "valuation": "valuation willingness_to_pay wtp",
    "offers": "offers views visitors impressions",
    "sales": "sales purchases conversions orders",
    "refusals": "refusals",
    "quantity": "quantity qty units units_sold lineitem_quantity quantity_purchased",
    "probability": "probability propensity prob",
    "time": "time ts timestamp event_time datetime created_at date order_date purchase_date",
    "currency": "currency currency_code",
    "event": "event event_type event_name action",
    "order": "order_id order_number transaction_id amazon_order_id",
    "status": "financial_status order_status",
    "buyer": "buyer buyer_id user_id user customer_id customer visitor_id user_session session_id",
}
TOTALS = ("total", "totals", "subtotal", "grand total", "sum")
# Shopify and the feed put an apostrophe before a name that a spreadsheet would work out.
AS_TEXT = r"^'([\d=+@-])"


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """ "Unit Price (EUR)" is "unit_price", and so is "unitPrice"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"[(\[].*[)\]]", "", name))
    return "_".join(re.findall(r"[^\W_]+", words.lower()))


def parse_mapping(pairs: Iterable[str], names: Mapping[str, str] = NAMES) -> dict[str, str]:
    mapping = {}
    for pair in pairs:
        role, _, name = pair.partition("=")
        if role not in names or not name:
            raise InputError(f"--column {pair}: write ROLE=NAME. {suggest(role, names)}")
        mapping[role] = name
    return mapping


def match(
    header: Iterable[str], mapping: Mapping[str, str], names: Mapping[str, str] = NAMES
) -> dict[str, list[str]]:
    """For each role that the header fills, the columns that claim it."""

    def key(name: str) -> str:
        return plain(name).replace("_", "")

    by_key: dict[str, list[str]] = {}
    for name in header:
        by_key.setdefault(key(name), []).append(name)
    taken, roles = set(map(key, mapping.values())), {}
    for role, usual in names.items():
        wanted = [key(mapping[role])] if role in mapping else map(key, usual.split())
        if found := [k for k in wanted if k in by_key and (role in mapping or k not in taken)]:
            claims = by_key[found[0]]
            roles[role] = [name for name in claims if name == mapping.get(role)] or claims
    return roles
