"""The gateway's HTTP server: `/mcp` behind the API's own guard, with health and metrics beside it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from fastapi import FastAPI
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message, Receive, Scope, Send

from service.gateway.gateway import Gateway
from service.gateway.mcp_server import McpServer
from service.http import operations
from service.http.bodies import MAX_BODY_BYTES
from service.http.guard import Guard
from service.http.listener import HttpServer
from service.http.problems import answer_with_problems

_PUBLIC = ("/healthz", "/readyz", "/metrics")
_SILENCE_S = 60  # what proxies usually allow; a call that may take longer needs a stream, for its keep-alives


class _Endpoint:
    path_format = "/mcp"  # the guard's metrics go by this


@asynccontextmanager
async def web_server(gateway: Gateway, server: McpServer) -> AsyncIterator[HttpServer]:
    # Older clients get no session either, so that any replica can answer any request.
    transport = partial(StreamableHTTPSessionManager, server.sdk, stateless=True, max_request_body_size=MAX_BODY_BYTES)
    # Being ready to stream costs a tenth of a call's CPU time, so a call with nothing to stream goes without.
    streaming, plain = transport(), transport(json_response=True, json_cancel_on_disconnect=True)
    limits = gateway.settings.gateway
    brief = max([limits.call_timeout_s, *(binding.timeout_s for binding in limits.local.values())]) <= _SILENCE_S
    started = gateway.started
    others = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    others.state.started, others.state.metrics = started, gateway.metrics
    others.include_router(operations.router)
    answer_with_problems(others)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].rstrip("/") != _Endpoint.path_format:
            await others(scope, receive, send)
            return
        scope["route"] = _Endpoint
        scope["caller"].check_role("agent")
        if not brief or (b"mcp-method", b"tools/call") not in scope["headers"]:
            await streaming.handle_request(scope, receive, send)
            return
        unread = [await receive()]  # the guard hands the body over in one piece

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        wants_progress = b"progressToken" in unread[0].get("body", b"")
        await (streaming if wants_progress else plain).handle_request(scope, again, send)

    guarded = Guard(
        app,
        gateway.settings,
        gateway.metrics,
        lambda: started.result().store if started.done() else None,
        lambda path: "public" if path in _PUBLIC else "json",
    )
    async with streaming.run(), plain.run():
        yield HttpServer(guarded)
