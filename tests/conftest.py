import os

import pytest
from hypothesis import HealthCheck, settings

from tests.live import Live, need

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every command compiles afresh

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def servers():
    found = {name: os.environ.get(name) for name in ("PRICER_KAFKA", "PRICER_REDIS")}
    need(all(found.values()), "Kafka and Redis: run through scripts/with-servers")
    return found


@pytest.fixture
def live(servers, tmp_path):
    with Live(servers, tmp_path) as deployment:
        yield deployment
