"""What an edit of the catalog would change."""

from collections.abc import Iterator
from dataclasses import fields
from hashlib import sha256
from typing import Any

from msgspec import json

from pricer.catalog.model import Catalog, Product
from pricer.times import rfc3339

_MONEY = ("list_price", "cost")
_DURATIONS = ("window", "remember", "refund_window", "sticky", "stale_after", "season", "day")


def digest_of(catalog: Catalog) -> str:
    return sha256(json.encode(catalog.document)).hexdigest()[:16]


def differences(old: Catalog | None, new: Catalog) -> Iterator[str]:
    before = old.products if old else {}
    if old and old.seed != new.seed:
        yield f"seed: {old.seed} -> {new.seed}, which also changes who is held out"
    for name in before.keys() - new.products.keys():
        yield f"{name}: removed; its evidence is kept"
    for name, product in new.products.items():
        if name not in before:
            yield f"{name}: added, with {len(product.prices)} prices"
        elif product != before[name]:
            for setting in (each.name for each in fields(Product)):
                was, now = _shown(before[name], setting), _shown(product, setting)
                if was != now:
                    yield f"{name}: {setting}: {was} -> {now}"


def _shown(product: Product, setting: str) -> Any:
    value = getattr(product, setting)
    if value is None:
        return "none"
    if setting == "prices":
        return list(map(product.currency.major, value))
    if setting in _MONEY:
        return product.currency.major(value)
    if setting == "season_end":
        return rfc3339(value)
    return f"{value / 1000:g}s" if setting in _DURATIONS else value
