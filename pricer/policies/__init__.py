"""Pricing policies, by name."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

import msgspec

from pricer.errors import InputError, suggest
from pricer.policies.auto import Auto
from pricer.policies.base import Policy
from pricer.policies.besbes_zeevi import BesbesZeevi
from pricer.policies.discounted_thompson import DiscountedThompson
from pricer.policies.epsilon_greedy import EpsilonGreedy
from pricer.policies.etc import ExploreThenCommit
from pricer.policies.exp3 import Exp3
from pricer.policies.fixed import Fixed
from pricer.policies.greedy import Greedy
from pricer.policies.sliding_ucb import SlidingWindowUcb
from pricer.policies.thompson import Thompson
from pricer.policies.ucb import Ucb
from pricer.policies.ucb_hoeffding import UcbHoeffding

POLICIES: dict[str, type[Policy]] = {
    "auto": Auto,
    "thompson": Thompson,
    "ucb": Ucb,
    "ucb-hoeffding": UcbHoeffding,
    "epsilon-greedy": EpsilonGreedy,
    "etc": ExploreThenCommit,
    "exp3": Exp3,
    "greedy": Greedy,
    "fixed": Fixed,
    "besbes-zeevi": BesbesZeevi,
    "sliding-ucb": SlidingWindowUcb,
    "discounted-thompson": DiscountedThompson,
}


def make_policy(name: object, options: Mapping[str, Any], **settings: object) -> Policy:
    """`name` is built in, "module:Class", or a policy. It gets the settings it has fields for."""
    if isinstance(name, Policy):
        return name
    kind = _find(str(name))
    taken = {
        key: v for key, v in settings.items() if v is not None and key in kind.__struct_fields__
    }
    try:
        return msgspec.convert({**taken, **options}, kind)
    except msgspec.ValidationError as error:
        takes = ", ".join(kind.__struct_fields__) or "none"
        raise InputError(f"wrong options for {name}: {error}. It takes: {takes}.") from None


def _find(name: str) -> type[Policy]:
    if ":" not in name:
        if name.lower() not in POLICIES:
            raise InputError(f"there is no policy {name!r}. {suggest(name, POLICIES)}")
        return POLICIES[name.lower()]
    try:
        kind = resolve_name(name)
    except Exception as error:  # importing runs the module, which may raise anything
        raise InputError(f"cannot import {name}: {error}. Is it on PYTHONPATH?") from None
    if not (isinstance(kind, type) and issubclass(kind, Policy)):
        raise InputError(f"{name} is not a policy. Make it a subclass of pricer.Policy.")
    return kind
