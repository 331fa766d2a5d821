"""One product's answer, whatever kind of log it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct, to_builtins

from pricer.catalog import Catalog
from pricer.engine.summary import Interval, Summary
from pricer.evaluate.replay.weighting import FixedValue
from pricer.evaluate.wording import Table, amount


@dataclass
class Question:
    policies: Sequence[str]
    prices: Sequence[float] | None = None
    cost: float | None = None
    random: bool = False  # the user vouches that the log's prices were random
    catalog: Catalog | None = None
    seed: int = 0


class PolicyValue(Struct):
    policy: str
    buyers: int  # that it priced in the replay
    reward_per_buyer: Interval
    reward: Interval  # at that rate, from all of the log's buyers

    @classmethod
    def of(cls, policy: str, buyers: int, each: Interval, all_buyers: int) -> "PolicyValue":
        totals = (round(value * all_buyers, 2) for value in (each.estimate, each.low, each.high))
        return cls(policy, buyers, each, Interval(*totals))


@dataclass
class Answer:
    summary: Summary
    decision: str
    basis: str  # "exact", "randomised", "observational" or "insufficient"
    fixed_prices: list[FixedValue] = field(default_factory=list)
    policies: list[PolicyValue] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        found = self.summary.as_dict() | {"decision": self.decision, "basis": self.basis}
        extras = {"fixed_prices": self.fixed_prices, "policies": self.policies}
        return found | to_builtins(extras)  # type: ignore[no-any-return]

    def tables(self) -> list[Table]:
        fixed: list[Sequence[str]] = [
            (
                amount(value.price),
                f"{value.effective_offers:,.0f}",
                *map(_per_offer, (value.self_normalised, value.doubly_robust)),
            )
            for value in self.fixed_prices
        ]
        policies: list[Sequence[str]] = [
            (
                value.policy,
                f"{value.buyers:,}",
                _per_offer(value.reward_per_buyer),
                f"{value.reward.estimate:,.0f}",
            )
            for value in self.policies
        ]
        tables: list[Table] = [
            (
                ("Fixed price", "Effective offers", "Self-normalised (95%)", "Doubly robust (95%)"),
                fixed,
            ),
            (("Policy", "Buyers replayed", "Earns from each (95%)", "From all buyers"), policies),
        ]
        return [table for table in tables if table[1]]


def _per_offer(value: Interval | None) -> str:
    if value is None:
        return "not supported"
    return f"{value.estimate:,.2f} ({value.low:,.2f} to {value.high:,.2f})"
