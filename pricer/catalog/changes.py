"""What an edit of the catalog would change, and whether that looks like a slip."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from hashlib import sha256
from math import log
from typing import Any

from msgspec import json

from pricer.catalog.model import Catalog, Product
from pricer.errors import InputError, plain
from pricer.times import rfc3339

_MONEY = ("list_price", "cost", "floor")
_DURATIONS = ("window", "remember", "refund_window", "sticky", "stale_after", "season", "day")
_SHOWN = [
    each.name for each in fields(Product) if each.name not in ("stock_count", "lowest_before")
]
_MANY_SHARE, _MANY = 0.05, 3  # of the products; an edit may remove the greater
_FAR = log(2) + 1e-9  # as the logarithm of a ratio
_MOST_LINES = 20


def digest_of(catalog: Catalog) -> str:
    return sha256(json.encode(catalog.document)).hexdigest()[:16]


def risks(old: Catalog | None, new: Catalog, last_listed: Mapping[str, int]) -> list[str]:
    """The changes that need confirming, the worst first.

    `last_listed` has the list prices of products that left the catalog earlier.
    """
    before, items = (old.products, old.items) if old else ({}, {})
    removed = len(before.keys() - new.products.keys())
    found, moves = [f"{removed:,} of the {len(before):,} products would be removed"], {}
    for product in new.products.values():
        # A variant whose price is mistyped becomes a product of its own.
        for name in (product.name, *product.variants):
            if was := before.get(items.get(name, name)):
                size, what, *amounts = _largest_move(was, product)
            elif (listed := last_listed.get(name)) and product.list_price:
                size, what = abs(log(product.list_price / listed)), "its list price"
                amounts = [listed, product.list_price]
            else:
                continue
            if size > _FAR:
                start, end = (f"{product.currency.major(each):,.15g}" for each in amounts)
                moves[f"{product.name}: {what} would go from {start} to {end}"] = size
    is_many = removed > max(_MANY_SHARE * len(before), _MANY)
    return found * is_many + sorted(moves, key=lambda line: -moves[line])


def in_short(risky: list[str]) -> str:
    lines = list(map(plain, risky[:_MOST_LINES]))
    more = [f"And {len(risky) - _MOST_LINES:,} more"] * (len(risky) > _MOST_LINES)
    return "".join(f"\n  {line}." for line in lines + more)


def check_safe(risky: list[str]) -> None:
    if risky:
        raise InputError(
            f"The catalog has changed a great deal, so nothing was done:{in_short(risky)}\n"
            "If that is what you mean, add --yes."
        )


def differences(old: Catalog | None, new: Catalog) -> Iterator[str]:
    """The products whose prices move most come first."""
    before = old.products if old else {}
    if old and old.seed != new.seed:
        yield f"seed: {old.seed} -> {new.seed}, which also changes who is held out"
    if old and old.sources != new.sources:
        yield f"sources: now {', '.join(map(str, new.sources)) or 'none'}"
    edited = [(before[name], now) for name, now in new.products.items() if name in before]
    if recounted := sum(was.stock_count != now.stock_count != "" for was, now in edited):
        yield f"stock: counted afresh for {recounted:,} of the products"
    for was, now in sorted(edited, key=lambda pair: -_largest_move(*pair)[0]):
        for setting in _SHOWN if now != was else ():
            follows = setting == "floor" and was.cost != now.cost
            if getattr(was, setting) != getattr(now, setting) and not follows:
                yield f"{now.name}: {setting}: {_shown(was, setting)} -> {_shown(now, setting)}"
    for name in sorted(before.keys() - new.products.keys()):
        yield f"{name}: removed; its evidence is kept"
    for name, product in new.products.items():
        if name not in before:
            around = f" around {product.currency.major(product.fallback):,.15g}"
            yield f"{name}: added, with {len(product.prices)} prices{around}"


def _largest_move(was: Product, now: Product) -> tuple[float, str, int, int]:
    """The logarithm of its ratio, what moves, and from what to what."""
    if (was.prices, was.list_price, was.floor) == (now.prices, now.list_price, now.floor):
        return 0, "", 0, 0
    moves = [
        ("its list price", was.list_price or 0, now.list_price or 0),
        ("its lowest price", was.prices[0], now.prices[0]),
        ("its highest price", was.prices[-1], max(now.prices[-1], was.prices[-1])),
    ]
    # A floor that rises shows in the lowest price. One that falls invites price cuts.
    if was.floor - now.floor > was.fallback / 4:
        moves.append(("its cost floor", was.floor, now.floor))
    sized = [(abs(log(new / old)), what, old, new) for what, old, new in moves if old and new]
    return sized[0] if sized[0][0] > _FAR else max(sized)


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
