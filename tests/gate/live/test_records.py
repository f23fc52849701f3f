import pytest

from turnout_bandit import open_store
from turnout_base import attempts
from turnout_gate import GateError
from turnout_gate.live.records import Transaction, Transactions
from turnout_gate.live.system import Tombstone


@pytest.fixture
async def store():
    opened = await open_store("sqlite:///:memory:")
    yield opened
    await opened.close()


async def add(change, amount):
    old = await change.read(Tombstone, "n")
    change.write("n", Tombstone(amount + (old.version if old else 0)))


async def test_a_transaction_that_another_writer_overtook_runs_again(store):
    runs = 0
    async for change in Transactions(store):
        await add(change, 1)
        if (runs := runs + 1) == 1:
            async for other in Transactions(store):
                await add(other, 10)
    assert (runs, await Transaction(store).read(Tombstone, "n")) == (2, Tombstone(11))


async def test_leaving_the_loop_commits_nothing(store):
    async for change in Transactions(store):
        await add(change, 1)
        break
    assert await store.keys("") == []


async def test_a_transaction_that_always_loses_ends_in_an_error(store, monkeypatch):
    monkeypatch.setattr(attempts, "PATIENCE_S", 0)
    with pytest.raises(GateError, match="changing faster"):
        async for change in Transactions(store):
            await add(change, 100)
            async for other in Transactions(store):
                await add(other, 1)
    assert await Transaction(store).read(Tombstone, "n") == Tombstone(attempts.FEWEST_ATTEMPTS)
