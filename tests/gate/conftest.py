from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import pytest_asyncio

from bandit_store import open_store
from gate import Gate
from tests.support.redis_server import RedisServer
from tests.support.simulators import PLUGINS, Clock, Flaky


@pytest_asyncio.fixture(scope="session", loop_scope="session", params=["sqlite", "redis"])
async def replicas(request, tmp_path_factory):
    """Two gates on one store, each with its own connection and workers."""
    folder = tmp_path_factory.mktemp("gate")
    with ExitStack() as stack:
        url = f"sqlite:///{folder}/store.db"
        if request.param == "redis":
            url = stack.enter_context(RedisServer(folder)).url
        clock, stores = Clock(), [Flaky(await open_store(url)) for _ in range(2)]
        one, other = (Gate(store, PLUGINS, timeout_s=60, log_size=300, clock=clock) for store in stores)
        yield SimpleNamespace(one=one, other=other, clock=clock, stores=stores)
        for gate, flaky in zip((one, other), stores, strict=True):
            await gate.close()
            await flaky.store.close()


@pytest.fixture
def name(request, replicas):
    """A system's name that is this test's own."""
    yield request.node.name
    for store in replicas.stores:
        store.fails = lambda operation: False
