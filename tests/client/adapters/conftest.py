import uuid

import pytest

from tests.support.model_endpoint import ModelEndpoint
from turnout_client import Call, Client


@pytest.fixture
def turnout(client_server, wire):
    with Client(client_server.url, client_server.tokens["operator"], transport=wire, timeout_s=60) as client:
        yield client


@pytest.fixture
def catalog(client_server):
    name = f"agent {uuid.uuid4().hex[:8]}"
    yield name
    client_server.http.delete(f"/catalogs/{name}")


@pytest.fixture
def reports(wire):
    """Each report so far: the tool's name, and the outcome."""
    return lambda: [
        (body["tool"].partition("/")[2], body["outcome"]) for body in wire.bodies if "outcome" in (body or ())
    ]


@pytest.fixture
def messages(monkeypatch):
    """The tools' own words, as the client's `call` blocks were given them."""
    calls = []
    monkeypatch.setattr("turnout_client.blocks.Call", lambda: calls.append(Call()) or calls[-1])
    return lambda: [call.message for call in calls if call.message]


@pytest.fixture(scope="session")
def endpoint():
    with ModelEndpoint() as endpoint:
        yield endpoint


@pytest.fixture
def make(endpoint, turnout, catalog):
    """Make an agent of a rig, with this test's client and catalog."""
    return lambda rig, tools, *model, **options: rig(endpoint, turnout, catalog, tools, *model, **options)
