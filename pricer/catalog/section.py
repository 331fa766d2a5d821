"""Reads settings, so that an error can say where the wrong one was written."""

import re
from collections.abc import Callable, Collection, Mapping
from numbers import Integral, Real
from typing import Any, TypeVar

from pricer.errors import InputError, suggest

T = TypeVar("T")


class Section:
    def __init__(
        self, values: Mapping[str, Any], place: str, below: "Section | None" = None
    ) -> None:
        self.values, self.place, self.below = values, place, below
        self._shared: dict[Callable[[Section], Any], Any] = {}

    def allow(self, known: Collection[str]) -> "Section":
        for key in self.values:
            if key not in known:
                raise InputError(f"{self.place}{key}: no such setting. {suggest(key, known)}")
        return self

    def get(self, key: str, read: Callable[[Any], T], default: Any = None) -> T:
        inherited = key not in self.values and self.below and key in self.below.values
        table = self.below if inherited and self.below else self
        try:
            return read(table.values.get(key, default))
        except InputError as error:
            raise InputError(f"{table.place}{key}: {error}") from None

    def shared(self, keys: Collection[str], read: Callable[["Section"], T]) -> T:
        """`read` looks at these keys alone, so it runs once for all that inherit them."""
        if self.below is None or not self.values.keys().isdisjoint(keys):
            return read(self)
        if read not in self.below._shared:
            self.below._shared[read] = read(self)
        found: T = self.below._shared[read]
        return found

    def refuse(self, key: str, why: str) -> InputError:
        return InputError(f"{self.place}{key}: {why}")


def optional(read: Callable[[Any], T]) -> Callable[[Any], T | None]:
    return lambda value: None if value is None else read(value)


def whole(least: int, most: int) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        if isinstance(value, Integral) and not isinstance(value, bool):
            number = int(value)
            if least <= number <= most:
                return number
        raise InputError(f"{value!r} is not a whole number from {least} to {most:,}.")

    return read


def table(value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{value!r} is not a table. Write it as [section] or {{ key = value }}.")
    return value


def number(value: Any) -> float:
    if type(value) is float:  # a large catalog has a million of them
        return value
    if isinstance(value, bool) or not (isinstance(value, Real) or hasattr(value, "as_tuple")):
        raise InputError(f"{value!r} is not a number. Write it like 49.99, with no quotes or sign.")
    return float(value)


def share(value: Any) -> float:
    """0.1 or "10%"."""
    percent = isinstance(value, str) and re.fullmatch(r"(\d+(?:\.\d+)?) *%", value)
    found = float(percent[1]) / 100 if percent else number(value)
    if not 0 <= found <= 1:
        raise InputError(f'{value!r} is not a share from 0 to 1. Write 0.1 or "10%".')
    return found


def flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{value!r} is neither true nor false.")
    return value


def name(value: Any) -> str:
    if not (isinstance(value, str) and 1 <= len(value) <= 256 and "\x1f" not in value):
        raise InputError(f"{str(value)[:40]!r} is not a name of 1 to 256 characters.")
    return value
