"""Callers' ids and columns, in whatever types they have them."""

from collections.abc import Hashable, Mapping
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from pricer.demand.evidence import Array
from pricer.errors import InputError
from pricer.events import Arrival


def as_name(id: Hashable) -> str | None:
    """42, 42.0 and "42" are one id, as they would be on a topic. None, NaN and NA are no id."""
    if type(id) is str:
        return id or None
    if not isinstance(id, Hashable):
        raise InputError(f"{id!r} cannot be an id: it is not hashable.")
    if id is None or not isinstance(same := id == id, bool | np.bool_) or not same:
        return None
    return str(int(id) if isinstance(id, float | np.floating) and id.is_integer() else id)


def as_plain(value: Any) -> Any:
    """A copy of a catalog in the types that JSON has, so that it is saved as it was applied."""
    if isinstance(value, Mapping):
        return {as_name(key) or "": as_plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return as_plain(value.tolist())
    if isinstance(value, list | tuple | range | set | frozenset):
        return [as_plain(each) for each in value]
    if isinstance(value, timedelta):
        return f"{value // timedelta(milliseconds=1)}ms"
    return float(value) if isinstance(value, Decimal) else value


def with_buyer(arrival: Arrival, buyer: Hashable) -> Arrival:
    limits = arrival.min_price, arrival.max_price
    return Arrival(arrival.id, arrival.product, None, as_name(buyer), arrival.segment, *limits)


def as_list(name: str, values: Any, length: int | None = None) -> list[Any]:
    if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
        raise InputError(f"{name}: give a sequence or an array, not {values!r}.")
    if length not in (None, len(values)):
        raise InputError(f"{name}: give one for each of the {length} products, not {len(values)}.")
    return list(values.tolist() if isinstance(values, np.ndarray) else values)


def as_numbers(name: str, values: Any, length: int, whole: bool) -> list[Any]:
    try:
        numbers: Array = np.array(as_list(name, values, length), float).reshape(length)
    except (TypeError, ValueError) as error:
        raise error if isinstance(error, InputError) else InputError(f"{name}: {error}.") from None
    fine = (
        (numbers >= 0)
        & (numbers <= 1e12)
        & ((numbers == numbers.round()) if whole else numbers > 0)
    )
    if not fine.all():
        kind, at = "a whole number, 0 or more" if whole else "a price above 0", int(fine.argmin())
        raise InputError(f"{name}[{at}]: {numbers[at]:g} is not {kind}.")
    return list(numbers.astype(int if whole else float).tolist())
