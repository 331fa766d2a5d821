import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from pricer.demand.evidence import Evidence
from pricer.policies.base import DEFAULT_HORIZON, FOR_GOOD, Horizon, Plan, Policy, State

_UNDECIDED = -1


class ExploreThenCommit(Policy, frozen=True):
    """Each price `trials` times in turn, then the best mean reward for good."""

    horizon: Horizon = DEFAULT_HORIZON
    trials: Annotated[int, Meta(ge=1)] | None = None
    max_changes: int | None = None  # with fewer than there are prices, it tries only so many

    def plan(self, evidence: Evidence, state: State, rng: np.random.Generator) -> Plan:
        count = len(evidence.prices)
        tests = min(count, max(self.max_changes or count, 1))
        trials = np.zeros(count)
        spread = ((np.arange(tests) + 0.5) * count / tests).astype(int)
        trials[spread] = self.trials or math.ceil((self.horizon / tests) ** (2 / 3))
        leader = evidence.mean_reward.argmax(axis=1)
        chosen = state.get("chosen", np.full(len(leader), _UNDECIDED))
        heard = (evidence.offers >= trials).all(axis=1)
        chosen = np.where((chosen == _UNDECIDED) & heard, leader, chosen)

        owed = np.maximum(trials - evidence.tried, 0)
        turn = (owed > 0).argmax(axis=1)
        still_owed = owed[np.arange(len(turn)), turn]
        # With every trial made but some unheard, it offers the leader and does not commit yet.
        price = np.select([chosen != _UNDECIDED, still_owed > 0], [chosen, turn], leader)
        holds = np.where(chosen != _UNDECIDED, FOR_GOOD, np.maximum(still_owed, 1)).min()
        return Plan(np.eye(count)[price], int(holds), {"chosen": chosen})
