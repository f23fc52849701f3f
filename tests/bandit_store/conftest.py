import pytest

from bandit_store import open_store
from tests.support.bandit_rig import Rig


@pytest.fixture
async def store(store_url):
    opened = await open_store(store_url)
    yield opened
    await opened.close()


@pytest.fixture
async def rig():
    opened = await open_store("sqlite:///:memory:")
    yield Rig(opened)
    await opened.close()
