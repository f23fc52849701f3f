import pytest

from tests.support.mcp_peers import Remote


@pytest.fixture(scope="package")
def remote():
    server = Remote()
    server.start()
    yield server
    server.kill()
