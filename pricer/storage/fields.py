"""Products' states as fields of a Redis hash.

Terms, closed periods, closed days and history are bulky and seldom change, so they have their own.
"""

from collections.abc import Iterable

from msgspec import Struct, json
from msgspec.structs import replace

from pricer.engine.state import NO_TERMS, Period, ProductState, Terms

PERIODS = "\x1fperiods"  # no product's name may hold this character


class _Bulk(Struct, array_like=True):
    terms: Terms = NO_TERMS
    periods: list[list[Period]] = []  # the product's, then each segment's
    days: bytes = b""
    shelf_history: bytes = b""
    quote_history: bytes = b""
    turnover: bytes = b""


_encode = json.Encoder().encode
read_counts = json.Decoder(ProductState).decode
_read_bulk = json.Decoder(_Bulk).decode


def to_fields(states: dict[str, ProductState], with_periods: Iterable[str]) -> list[str | bytes]:
    """Each field's name, then its value."""
    fields: list[str | bytes] = []
    for name, state in states.items():
        counts = replace(state, periods=[], terms=NO_TERMS)
        counts.days = counts.shelf_history = counts.quote_history = counts.turnover = b""
        if state.segments:
            counts.segments = {key: replace(own, periods=[]) for key, own in state.segments.items()}
        fields += name, _encode(counts)
    for name in with_periods:
        state = states[name]
        packed = state.days, state.shelf_history, state.quote_history, state.turnover
        periods = [each.periods for each in state.family()]
        fields += name + PERIODS, _encode(_Bulk(state.terms, periods, *packed))
    return fields


def from_fields(fields: Iterable[tuple[bytes, bytes]]) -> dict[str, ProductState]:
    stored = {name.decode(): value for name, value in fields}
    states = {name: read_counts(stored[name]) for name in sorted(stored) if PERIODS not in name}
    for name, state in states.items():
        bulk = _read_bulk(stored.get(name + PERIODS, b"[]"))
        state.terms, state.days, state.turnover = bulk.terms, bulk.days, bulk.turnover
        state.shelf_history, state.quote_history = bulk.shelf_history, bulk.quote_history
        for each, own in zip(state.family(), bulk.periods, strict=False):  # newer ones have none
            each.periods = own
    return states
