import pytest

from tests.support.bandit_rig import Rig
from turnout_bandit import open_store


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
