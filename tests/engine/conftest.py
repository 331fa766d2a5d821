from contextlib import closing

import pytest

from tests.engine.driver import InMemory, InRedis


@pytest.fixture
def stored(servers):
    with closing(InRedis(servers["PRICER_REDIS"])) as driver:
        yield driver.open()


@pytest.fixture(params=["memory", "redis"])
def shop(request):
    return InMemory().open() if request.param == "memory" else request.getfixturevalue("stored")
