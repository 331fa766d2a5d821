"""Accounts as fields of a Redis hash.

Closed periods are most of an account's bulk and seldom change, so they have a field of their own.
"""

from collections.abc import Iterable

from msgspec import json
from msgspec.structs import replace

from pricer.engine.account import Account, Period

_PERIODS = "\x1fperiods"  # no product's name may hold this character

_encode = json.Encoder().encode
read_counts = json.Decoder(Account).decode
_read_periods = json.Decoder(list[list[Period]]).decode


def to_fields(accounts: dict[str, Account], with_periods: Iterable[str]) -> list[str | bytes]:
    """Each field's name, then its value."""
    fields: list[str | bytes] = []
    for name, account in accounts.items():
        fields += (
            name,
            _encode(_without_periods(account) if account.periods or account.segments else account),
        )
    for name in with_periods:
        fields += name + _PERIODS, _encode([each.periods for each in accounts[name].family()])
    return fields


def from_fields(fields: Iterable[tuple[bytes, bytes]]) -> dict[str, Account]:
    stored = {name.decode(): value for name, value in fields}
    accounts = {name: read_counts(stored[name]) for name in sorted(stored) if _PERIODS not in name}
    for name, account in accounts.items():
        periods = _read_periods(stored.get(name + _PERIODS, b"[]"))
        for each, own in zip(account.family(), periods, strict=False):  # newer segments have none
            each.periods = own
    return accounts


def _without_periods(account: Account) -> Account:
    segments = {name: replace(own, periods=[]) for name, own in account.segments.items()}
    return replace(account, periods=[], segments=segments)
