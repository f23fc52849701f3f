import json
from contextlib import asynccontextmanager

import anyio
import pytest

from tests.support.rest_servers import Recorder
from turnout.config.gateway import GatewayConfig
from turnout.gateway.offers.toolbox import Toolbox
from turnout.gateway.providers.provider import Exchange, Failure
from turnout.gateway.providers.sizes import bounded_result
from turnout.gateway.servers import read_servers
from turnout.schemas.checking import violation


@pytest.fixture
def recorder():
    with Recorder() as recorder:
        yield recorder


class Api:
    def __init__(self, toolbox, config):
        self.toolbox, self.provider, self._config = toolbox, toolbox.providers["api"], config

    def tool(self, name):
        return self.toolbox.offers[f"api/{name}"].tool

    async def call(self, name, /, **arguments):
        offer = self.toolbox.offers[f"api/{name}"]
        assert await violation(offer.listed.input_schema, arguments) is None
        result = await self.provider.call(name, arguments, Exchange(), repeatable=offer.tool.read_only)
        return bounded_result(result, self._config.max_result_bytes, offer.tool.id)

    async def failure(self, name, /, **arguments):
        with pytest.raises(Failure) as raised:
            await self.call(name, **arguments)
        return raised.value


@pytest.fixture
def behind(tmp_path, recorder):
    """`async with behind(document) as api`. The document is a path, a URL or an object, and the recorder its server."""

    @asynccontextmanager
    async def start(document, config=None, **entry):
        if isinstance(document, dict):
            version = {} if "swagger" in document else {"openapi": "3.1.0"}
            (tmp_path / "api.json").write_text(json.dumps(version | document))
            document = "api.json"
        entry = {"openapi": str(document), "baseUrl": recorder.url} | entry
        (tmp_path / "servers.json").write_text(json.dumps({"mcpServers": {"api": entry}}))
        config = GatewayConfig(**config or {})
        toolbox = Toolbox(config, read_servers(tmp_path / "servers.json"))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(toolbox.run)
            await toolbox.started(["api"], patient=True)
            yield Api(toolbox, config)
            tasks.cancel_scope.cancel()

    return start
