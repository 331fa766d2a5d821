"""The worker's time. A wrong one would expire every quote and forget every id, so it is checked."""

import time

from pricer.errors import Unavailable
from pricer.storage.store import Store
from pricer.times import wall_clock

# In milliseconds.
JUMP = 10_000  # a smaller step is followed as it comes
_SETTLE = 10_000
_MOST_FROM_REDIS = 60_000


class Clock:
    """The wall clock. After a jump it gives no time until the jump has lasted, and Redis agrees."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lead: int | None = None  # of the wall clock over the monotonic one, when last trusted
        self._jumped_at: int | None = None

    async def now(self) -> int:
        now, steady = wall_clock(), time.monotonic_ns() // 1_000_000
        if self._lead is None:
            await self._check_against_redis(now)
        elif abs(jump := now - steady - self._lead) > JUMP:
            self._jumped_at = self._jumped_at or steady
            if steady < self._jumped_at + _SETTLE:
                raise Unavailable(f"This machine's clock has jumped by {jump / 1000:+,.0f} s.")
            await self._check_against_redis(now)
        self._lead, self._jumped_at = now - steady, None
        return now

    async def _check_against_redis(self, now: int) -> None:
        if abs(ahead := now - await self._store.time()) > _MOST_FROM_REDIS:
            raise Unavailable(
                f"This machine's clock is {abs(ahead) / 1000:,.0f} s "
                f"{'ahead of' if ahead > 0 else 'behind'} Redis's. Set whichever is wrong."
            )
