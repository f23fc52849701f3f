from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import pytest_asyncio

from tests.support.banks import Bank
from tests.support.postgres_server import PostgresServer
from tests.support.redis_server import RedisServer
from tests.support.shops import shop_on
from tests.support.simulators import PLUGINS, Clock, Flaky
from turnout_bandit import open_store
from turnout_gate import Gate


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


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer("fsync=off") as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def bank(request, tmp_path):
    return Bank(request.param, tmp_path if request.param == "sqlite" else request.getfixturevalue("postgres"))


@pytest.fixture
async def open_gate():
    """Makes gates whose system `bank` is the given database. They share one store, unless given another."""
    shared, gates = await open_store("sqlite:///:memory:"), []

    def make(database=None, store=shared, **options):
        gates.append(Gate(store, PLUGINS, in_place={"bank": database} if database else {}, timeout_s=60, **options))
        return gates[-1]

    make.store = shared
    yield make
    for gate in gates:
        await gate.close()
    await shared.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def open_shop(request, tmp_path):
    """Makes the bank with a shop's tables, and any more SQL for either engine."""
    where = tmp_path if request.param == "sqlite" else request.getfixturevalue("postgres")
    return lambda **more: shop_on(request.param, where, more.get(request.param, ""))
