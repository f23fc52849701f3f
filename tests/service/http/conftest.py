import pytest

from tests.support.server import Server


@pytest.fixture(scope="session")
def demo():
    """One server for the tests that can share it. Each leaves the demo's own tools as it found them."""
    with Server("--demo") as server:
        yield server
