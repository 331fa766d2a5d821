"""Turns one topic's records into the engine's events. Their ids make a repeat harmless."""

from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Any

from xxhash import xxh3_128_hexdigest

from pricer.catalog import Catalog
from pricer.catalog.sources import OF_A_LINE, Paths, Source
from pricer.engine.receipts import Refused
from pricer.errors import InputError
from pricer.events import Arrival, Envelope, Order
from pricer.stream.sources.paths import Reader, fields_of, find, written
from pricer.times import instant

_LONGEST_ID, _MOST_UNITS = 200, 1_000_000

Sum = tuple[float | None, int | None, float | None]  # a line's price, units and amount


class _Lacking(Exception):
    def __init__(self, role: str, line: int | None = None) -> None:
        self.role, self.line = role, line


class Translator:
    def __init__(self, catalog: Catalog, topic: str) -> None:
        self.sources = [source for source in catalog.sources if source.topic == topic]
        self.catalog, self._scale = catalog, catalog.currency.scale
        self._reader = Reader(path for source in self.sources for path in _all_paths(source))

    def events(self, record: Envelope, counts: Counter[str]) -> list[Arrival | Order]:
        """All of a record's, or it raises `Refused`. It counts what became of each line."""
        node = self._reader.read(record.value) if record.value else None
        for source in self.sources if node is not None else ():
            if matches(source, node):
                try:
                    translate = self._views if source.kind == "view" else self._order
                    return translate(source, node, record.timestamp or 0, counts)
                except _Lacking as lacking:
                    raise Refused("invalid", _lack(source, record, lacking)) from None
                except InputError as error:
                    raise Refused("invalid", f"{source}: {error}") from None
        counts["skipped"] += 1
        return []

    def product_of(self, source: Source, line: Any) -> str | None:
        """Of the names that its paths find, the first that the catalog has."""
        catalog = self.catalog
        for path in source.paths["product"]:
            if (found := find(line, (path,))) is not None:
                name = found if type(found) is str else str(found)
                if (each := catalog.items.get(name, name)) in catalog.products:
                    return each
                if (each := catalog.items.get(name := name.strip(), name)) in catalog.products:
                    return each
        return None

    def _views(self, source: Source, node: Any, sent: int, counts: Counter[str]) -> list[Any]:
        if "currency" in source.paths and self._other_currency(source, node):
            counts["skipped"] += 1
            return []
        id, ts, buyer = _id(source, node, "id"), _time(source, node, sent), _buyer(source, node)
        views, lines = [], lines_of(source, node)
        for number, line in enumerate(lines):
            if product := self.product_of(source, line):
                price = self._amount(source, line, "price", number) or 0
                views.append(Arrival(id, product, ts, buyer, None, None, None, price / self._scale))
        if len(views) < len(lines):
            _check_products(source, lines)
            counts["outside"] += len(lines) - len(views)
        counts["view"] += len(views)
        return views

    def _order(self, source: Source, node: Any, sent: int, counts: Counter[str]) -> list[Any]:
        """An order is one purchase of each product, however many lines that takes."""
        if "currency" in source.paths and (code := self._other_currency(source, node)):
            raise InputError(f"it is in {code}, not {self.catalog.currency.code}")
        is_refund, ts, buyer = (
            source.kind == "refund",
            _time(source, node, sent),
            _buyer(source, node),
        )
        id, lines = _id(source, node, "id"), lines_of(source, node)
        _check_products(source, lines)
        orders: dict[str, Order] = {}
        results: list[str] = []
        for line, (price, units, paid) in zip(lines, self._sums(source, node, lines), strict=True):
            name = self.product_of(source, line)
            product = self.catalog.products.get(name or "")
            # An old order that is sent again would not be known for a repeat.
            if units == 0 or (product and sent - ts > max(product.refund_window, product.remember)):
                results.append("skipped")
                continue
            results.append(source.kind if name else "outside")
            if is_refund:  # a product that has left the catalog may have sold before it did
                name = name or str(find(line, source.paths["product"]) or "")[:256]
            if name and (order := orders.get(name)):
                order.price = order.price or price
                order.quantity = units and order.quantity and order.quantity + units
                order.paid = None if paid is None or order.paid is None else order.paid + paid
            elif name and is_refund:
                details = _id(source, node, "order"), None, units, None, paid, id, None, not product
                orders[name] = Order(name, "refunded", *details)
            elif name:
                orders[name] = Order(name, "bought", id, buyer, units or 1, price, paid, None, ts)
        counts.update(results or ["skipped"])
        return [*orders.values()]

    def _sums(self, source: Source, node: Any, lines: Sequence[Any]) -> Iterator[Sum]:
        """Each amount is less its share of the order's discount."""
        rows: list[Sum] = []
        for number, line in enumerate(lines):
            try:
                rows.append(self._sum(source, line, number))
            except (InputError, _Lacking):
                if self.product_of(source, line):
                    raise
                rows.append((None, None, None))  # such as a store credit, or cloth by the metre
        whole = sum(paid or 0 for *_, paid in rows)
        discount, so_far = min(self._amount(source, node, "order_discount", None) or 0, whole), 0.0
        for price, units, paid in rows:
            if paid and discount:
                before, so_far = so_far, so_far + paid
                paid -= round(discount * so_far / whole) - round(discount * before / whole)
            yield price and round(price) / self._scale, units, paid and paid / self._scale

    def _sum(self, source: Source, line: Any, number: int) -> Sum:
        paid, price = (self._amount(source, line, role, number) for role in ("paid", "price"))
        units = _units(source, line, number)
        if paid is None and price is not None:
            units = 1 if units is None else units
            paid = price * units - (self._amount(source, line, "discount", number) or 0)
        return price, units, paid and max(round(paid), 0)

    def _amount(self, source: Source, node: Any, role: str, line: int | None) -> float | None:
        """In minor units."""
        if (found := _value(source, node, role, line)) is None:
            return None
        several = type(found) is list and role.endswith("discount")
        amount = sum(_number(each, role) for each in found) if several else _number(found, role)
        return amount if source.cents else amount * self._scale

    def _other_currency(self, source: Source, node: Any) -> str | None:
        code = find(node, source.paths["currency"])
        return (
            None
            if code is None or str(code).upper() == self.catalog.currency.code
            else str(code)[:20]
        )


def matches(source: Source, node: Any) -> bool:
    for paths, wanted in source.where:
        found = find(node, paths)
        if found not in wanted and not any(each is bool(found) for each in wanted):
            return False
    return True


def lines_of(source: Source, node: Any) -> Sequence[Any]:
    if "lines" not in source.paths:
        return (node,)
    if (lines := find(node, source.paths["lines"])) is None:
        raise _Lacking("lines")
    return lines if type(lines) is list else (lines,)


def _all_paths(source: Source) -> Iterator[tuple[str, ...]]:
    yield from (path for paths, _ in source.where for path in paths)
    for role, paths in source.paths.items():
        above: Paths = source.paths.get("lines", ((),)) if role in OF_A_LINE else ((),)
        if role != "lines":
            yield from (start + path for start in above for path in paths)


def _value(source: Source, node: Any, role: str, line: int | None = None) -> Any:
    if (paths := source.paths.get(role)) is None:
        return None
    if (found := find(node, paths)) is None and role not in source.may_lack:
        raise _Lacking(role, line)
    return found


def _check_products(source: Source, lines: Sequence[Any]) -> None:
    """A tip or a custom line has no product, but it still has the field."""
    paths = source.paths["product"]
    parents = ((find(line, (path[:-1],)), path[-1]) for line in lines for path in paths)
    has_field = any(type(parent) is dict and key in parent for parent, key in parents)
    if lines and not (has_field or any(find(line, paths) for line in lines)):
        raise _Lacking("product", 0)


def _id(source: Source, node: Any, role: str) -> str:
    found = _value(source, node, role)
    if type(found) is str and len(found) <= _LONGEST_ID:
        return found
    if type(found) not in (str, int):
        raise InputError(f"its {role} is neither text nor a whole number")
    return _short(str(found))


def _buyer(source: Source, node: Any) -> str | None:
    return None if (found := _value(source, node, "buyer")) is None else _short(str(found))


def _short(id: str) -> str:
    return id if len(id) <= _LONGEST_ID else xxh3_128_hexdigest(id.encode())


def _time(source: Source, node: Any, sent: int) -> int:
    if (found := _value(source, node, "time")) is None:
        return sent
    found = (
        int(found) if type(found) is str and found[:20].isdecimal() and len(found) < 20 else found
    )
    in_seconds = type(found) in (int, float) and found < 1e11
    return instant(found * 1000 if in_seconds else found if type(found) is not str else found[:64])


def _units(source: Source, line: Any, number: int) -> int | None:
    if (found := _value(source, line, "quantity", number)) is None:
        return None
    if (units := _number(found, "quantity")) > _MOST_UNITS or not units.is_integer():
        raise InputError(f"its quantity, {units:g}, is not a whole number up to a million")
    return int(units)


def _number(found: Any, role: str) -> float:
    try:
        if type(found) is not bool and 0 <= (number := float(found)) <= 1e12:
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"its {role}, {str(found)[:40]!r}, is not a number, 0 or more")


def _lack(source: Source, record: Envelope, lacking: _Lacking) -> str:
    node, where = Reader().read(record.value or b"{}"), "The record"
    if lacking.line is not None and "lines" in source.paths:
        node, where = lines_of(source, node)[lacking.line], f"Line {lacking.line + 1}"
    path, fields = written(source.paths[lacking.role]), list(fields_of(node))
    first = get_close_matches(path, fields[:500], n=3, cutoff=0.5)
    listed = ", ".join(dict.fromkeys(first + fields))
    return (
        f"{source}: {lacking.role} = {path!r} finds nothing. {where} has: {listed or 'no fields'}"[
            :900
        ]
    )
