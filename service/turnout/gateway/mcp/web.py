"""The gateway's HTTP server: `/mcp` behind the API's own guard, with health, metrics and the console beside it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from turnout import console
from turnout.gateway.gateway import Gateway
from turnout.gateway.mcp.older import OlderClients
from turnout.gateway.mcp.older_questions import OlderQuestions
from turnout.gateway.mcp.server import McpServer
from turnout.http import operations
from turnout.http.bodies import MAX_BODY_BYTES
from turnout.http.console_api import console_api
from turnout.http.guard import RequestGuard
from turnout.http.listener import HttpServer
from turnout.http.problems import answer_with_problems

_PUBLIC = ("/healthz", "/readyz", "/metrics")


class _Endpoint:
    path_format = "/mcp"  # the guard's metrics go by this


@asynccontextmanager
async def web_server(gateway: Gateway, server: McpServer, key: str | None) -> AsyncIterator[HttpServer]:
    # Nothing is kept of an older client's session, so that any replica can answer any request.
    transport = StreamableHTTPSessionManager(server.sdk, stateless=True, max_request_body_size=MAX_BODY_BYTES)
    mcp = OlderQuestions(OlderClients(transport.handle_request), gateway)
    started = gateway.started
    health = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    health.state.started, health.state.metrics = started, gateway.metrics
    health.include_router(operations.router)
    answer_with_problems(health)
    others = console_api(gateway.settings, "gateway", started)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].rstrip("/") != _Endpoint.path_format:
            await (health if scope["path"] in _PUBLIC else others)(scope, receive, send)
            return
        scope["route"] = _Endpoint
        scope["caller"].check_role("agent")
        await mcp(scope, receive, send)

    guarded = RequestGuard(
        app,
        gateway.settings,
        gateway.metrics,
        lambda: started.result().store if started.done() else None,
        lambda path: "public" if path in _PUBLIC or console.is_file(path) else "json",
        key,
    )
    async with transport.run():
        yield HttpServer(guarded)
