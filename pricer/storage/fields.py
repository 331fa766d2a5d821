"""Products' states as fields of a Redis hash.

Terms, closed periods and closed days are bulky and seldom change, so they have their own field.
"""

from collections.abc import Iterable

from msgspec import json
from msgspec.structs import replace

from pricer.engine.state import NO_TERMS, Period, ProductState, Terms

PERIODS = "\x1fperiods"  # no product's name may hold this character

_NONE = b'[{}, [], ""]'
_encode = json.Encoder().encode
read_counts = json.Decoder(ProductState).decode
_read_periods = json.Decoder(tuple[Terms, list[list[Period]], bytes]).decode


def to_fields(states: dict[str, ProductState], with_periods: Iterable[str]) -> list[str | bytes]:
    """Each field's name, then its value."""
    fields: list[str | bytes] = []
    for name, state in states.items():
        counts = replace(state, periods=[], terms=NO_TERMS, days=b"")
        if state.segments:
            counts.segments = {key: replace(own, periods=[]) for key, own in state.segments.items()}
        fields += name, _encode(counts)
    for name in with_periods:
        periods = [each.periods for each in states[name].family()]
        fields += name + PERIODS, _encode((states[name].terms, periods, states[name].days))
    return fields


def from_fields(fields: Iterable[tuple[bytes, bytes]]) -> dict[str, ProductState]:
    stored = {name.decode(): value for name, value in fields}
    states = {name: read_counts(stored[name]) for name in sorted(stored) if PERIODS not in name}
    for name, state in states.items():
        state.terms, periods, state.days = _read_periods(stored.get(name + PERIODS, _NONE))
        for each, own in zip(state.family(), periods, strict=False):  # newer segments have none
            each.periods = own
    return states
