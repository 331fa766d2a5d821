"""Pricing policies, by name."""

from collections.abc import Mapping
from typing import Any

import msgspec

from pricer.errors import InputError, suggest
from pricer.policies.auto import Auto
from pricer.policies.base import Policy
from pricer.policies.ucb_hoeffding import UcbHoeffding

POLICIES: dict[str, type[Policy]] = {"auto": Auto, "ucb-hoeffding": UcbHoeffding}


def make_policy(name: object, options: Mapping[str, Any], horizon: int | None) -> Policy:
    if isinstance(name, Policy):
        return name
    if not isinstance(name, str) or name not in POLICIES:
        raise InputError(f"there is no policy {name!r}. {suggest(str(name), POLICIES)}")
    kind = POLICIES[name]
    if horizon is not None and "horizon" in kind.__struct_fields__:
        options = {"horizon": horizon, **options}
    try:
        return msgspec.convert(options, kind)
    except msgspec.ValidationError as error:
        takes = ", ".join(kind.__struct_fields__) or "none"
        raise InputError(f"wrong options for {name}: {error}. It takes: {takes}.") from None
