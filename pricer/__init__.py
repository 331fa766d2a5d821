"""Learn the price that earns most from who buys and who does not."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pricer.errors import InputError

if TYPE_CHECKING:
    from pricer.api.pricer import Pricer
    from pricer.api.shop import Shop
    from pricer.demand.evidence import Evidence
    from pricer.policies.base import Plan, Policy

__all__ = ["Evidence", "InputError", "Plan", "Policy", "Pricer", "Shop"]

# Imported on first use, so that `pricer --help` does not wait for NumPy.
_HOMES = {
    "Evidence": "pricer.demand.evidence",
    "Plan": "pricer.policies.base",
    "Policy": "pricer.policies.base",
    "Pricer": "pricer.api.pricer",
    "Shop": "pricer.api.shop",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pricer' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
