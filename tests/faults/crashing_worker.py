"""`pricer`, rigged to signal itself at a chosen step of a commit that carries quotes.

The harness writes "STEP SIGNAL" to the file `fault` in the working folder. SIGUSR1 sets the
clock two days ahead, or back again; with CLOCK_AHEAD set, it starts ahead.
"""

import os
import signal
import time
from pathlib import Path

from pricer.cli import main
from pricer.storage.store import Claim
from pricer.stream.services import Services

STEPS = (
    "before-reroute",
    "after-reroute",
    "before-commit",
    "after-commit",
    "mid-publish",
    "after-publish",
)
ORDER = Path("fault")
TWO_DAYS = 2 * 86_400 * 10**9


def ordered(step):
    return ORDER.exists() and ORDER.read_text().startswith(step)


def reach(step):
    if ordered(step):
        name = ORDER.read_text().split()[1]
        ORDER.unlink()
        os.kill(os.getpid(), signal.Signals[name])


async def commit(self, prepared, real=Claim.commit):
    carries_quotes = b'"expires"' in prepared.fields[2]
    if carries_quotes:
        reach("before-commit")
    await real(self, prepared)
    if carries_quotes:
        reach("after-commit")


async def send(self, parcels, real=Services.send):
    topic, partition, messages = parcels[0]
    if messages and topic == self.topics.inbox:
        reach("before-reroute")
    if len(messages) > 1 and topic == self.topics.quotes and ordered("mid-publish"):
        await real(self, [(topic, partition, messages[: len(messages) // 2])])
        reach("mid-publish")
    ends = await real(self, parcels)
    if messages:
        reach("after-reroute" if topic == self.topics.inbox else "after-publish")
    return ends


def rig_clock(real=time.time_ns):
    ahead = bool(os.environ.get("CLOCK_AHEAD"))

    def flip(*_):
        nonlocal ahead
        ahead = not ahead

    signal.signal(signal.SIGUSR1, flip)
    time.time_ns = lambda: real() + ahead * TWO_DAYS


if __name__ == "__main__":
    Claim.commit, Services.send = commit, send
    rig_clock()
    main()
