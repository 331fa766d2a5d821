"""What every policy is: evidence in, plan out."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from pricer.demand.evidence import Array, Evidence
from pricer.errors import InputError

State = Mapping[str, Array]
Share = Annotated[float, Meta(gt=0, lt=1)]
Horizon = Annotated[int, Meta(ge=2)]

DEFAULT_HORIZON = 100_000
FOR_GOOD = 10**15  # buyers


class Plan(NamedTuple):
    probabilities: Array  # shaped like the evidence; each row sums to 1
    holds: int = 1  # until this many more offers are made, or enter the evidence
    state: State = MappingProxyType({})  # handed back with the next call
    holds_unheard: int = 0  # it may be used for this many offers, while fewer enter the evidence


class Policy(Struct, frozen=True, forbid_unknown_fields=True):
    """Fields are its options. One named after a setting, like `horizon`, receives it."""

    sees_periods: ClassVar[bool] = False  # they take time to prepare, so ask for them here

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        """Depend on the arguments alone, so that a restart changes nothing."""
        raise NotImplementedError

    def check(self, prices: Sequence[float]) -> None:
        """Raise InputError if the options do not suit these prices."""

    def grid(self) -> Sequence[float]:
        """Where to put prices in a range that has no step, as shares of it."""
        return [step / 19 for step in range(20)]


def all_on_best(scores: Array) -> Array:
    """All probability on each row's highest score, shared evenly between ties."""
    best = scores == scores.max(axis=1, keepdims=True)
    probabilities: Array = best / best.sum(axis=1, keepdims=True)
    return probabilities


def draw_prices(probabilities: Array, count: int, rng: np.random.Generator) -> Array:
    """Price indices as (count, rows), in one search: row r's running total spans r to r + 1."""
    batch, prices = probabilities.shape
    rows = np.arange(batch)[:, None]
    edges = probabilities.cumsum(axis=1)
    edges = edges / edges[:, -1:] + rows
    found = edges.ravel().searchsorted(rows + rng.random((batch, count)), side="right")
    picks: Array = np.minimum(found - rows * prices, prices - 1).T
    return picks


def checked(plan: Plan, policy: Policy, evidence: Evidence) -> Plan:
    """Stop a faulty policy before it sets a price."""
    shares = plan.probabilities
    if not (
        shares.shape == evidence.offers.shape
        and shares.min() >= 0
        and abs(shares.sum() - len(shares)) < 1e-6 * len(shares)
        and plan.holds >= 1
    ):
        raise InputError(
            f"{policy!r} made an invalid plan: it needs a probability for each price, "
            "summing to 1 in each row, and must hold for at least one buyer."
        )
    return plan
