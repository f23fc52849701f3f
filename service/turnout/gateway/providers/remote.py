"""The wire to a server over HTTP: either transport, with the user's login."""

import json
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import anyio.lowlevel
import httpx2
from mcp import MCPError
from mcp.client.oauth import OAuthError, UserAuth
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from turnout.gateway.providers.logins import advice, stored_login
from turnout.gateway.providers.network import trusted
from turnout.gateway.providers.secrets import Secrets
from turnout.gateway.providers.wire import bounded
from turnout.gateway.servers import Server

MAX_EVENT_BYTES = 64 << 20  # the SDK's own limit, 1 MB, is less than a screenshot
HTTP_REFUSALS = (401, 403, 429)  # these statuses come back as JSON-RPC errors with the same code
ENDPOINT_WAIT_S = 3.0  # the older transport's stream starts with an event; Streamable HTTP's may stay silent


class WrongTransport(Exception):
    """The server doesn't speak the transport that was guessed for it, and may speak the other."""


class _Http(httpx2.AsyncClient):
    """Reports what the SDK keeps to itself: a notification stream that can't be reopened, and a refusal's status."""

    def __init__(self, server: Server, secrets: Secrets, suspect: Callable[[], None]) -> None:
        # Every request has a time limit of its own, and a stream may be silent for hours.
        super().__init__(headers=dict(server.headers), timeout=httpx2.Timeout(None, connect=10), verify=trusted())
        self._server, self._secrets, self._suspect = server, secrets, suspect
        self._login: UserAuth | None = None
        self._sought_login = False
        self.opening = anyio.CancelScope()  # cancelled when the transport turns out to be the wrong one
        self.opened = False

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            response = await self._signed(request, options)
        except httpx2.TransportError:
            self._suspect()
            raise
        except OAuthError as error:
            return self._refusal(
                request, 403 if error.reason == "insufficient_scope" else 401, advice(self._server, error)
            )
        status = response.status_code
        if status not in HTTP_REFUSALS:
            if self._server.guessed and not self.opened:
                self._judge_guess(request, response)
                await anyio.lowlevel.checkpoint_if_cancelled()  # before the SDK makes an error of the response
            return bounded(response)
        await response.aclose()
        wait = response.headers.get("retry-after", "")
        hint = advice(self._server) if status == 401 and self._server.oauth else ""
        return self._refusal(request, status, hint, int(wait) if wait.isdecimal() and len(wait) < 6 else None)

    async def _signed(self, request: httpx2.Request, options: dict[str, Any]) -> httpx2.Response:
        if not self._sought_login:
            with suppress(OAuthError):  # most servers need none; one that does will answer 401
                self._login = await stored_login(self._server)
            self._sought_login = True
        if login := self._login:
            options["auth"] = login
        response = await super().send(request, **options)
        # A server may ask for a login only for some tools, and the user may have logged in since it connected.
        if response.status_code == 401 and not login:
            await response.aclose()
            if login := await stored_login(self._server):
                self._login = options["auth"] = login
                response = await super().send(request, **options)
        if login:
            self._secrets.add_token(self._server.name, response.request.headers.get("authorization", ""))
        return response

    def _judge_guess(self, request: httpx2.Request, response: httpx2.Response) -> None:
        if self._server.transport == "sse":
            is_stream = response.headers.get("content-type", "").lower().startswith("text/event-stream")
            if response.is_success and is_stream:
                self.opening.deadline = anyio.current_time() + ENDPOINT_WAIT_S
            elif response.is_success or response.is_client_error:
                self.opening.cancel()
        elif request.method == "POST":
            self.opened = response.is_success
            # Any server before 2026-07-28 may refuse the `server/discover` that comes first.
            if response.is_client_error and json.loads(request.content).get("method") == "initialize":
                self.opening.cancel()

    def _refusal(self, request: httpx2.Request, status: int, hint: str, wait_s: int | None = None) -> httpx2.Response:
        message = f"HTTP {status} {httpx2.codes.get_reason_phrase(status)}" + (f": {hint}" if hint else "")
        if hint and self._server.transport == "sse" and request.method == "GET":  # there the SDK reads no body
            raise MCPError(status, message)
        error = {"code": status, "message": message, "data": wait_s}
        return httpx2.Response(status, json={"jsonrpc": "2.0", "id": 0, "error": error}, request=request)


@asynccontextmanager
async def open_remote(server: Server, secrets: Secrets, suspect: Callable[[], None]) -> AsyncIterator[Any]:
    """The SDK's pair of streams. Raises `WrongTransport` only if the server's was guessed."""
    http = _Http(server, secrets, suspect)
    with http.opening:
        if server.transport == "sse":
            async with sse_client(
                server.url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=MAX_EVENT_BYTES
            ) as streams:
                http.opened, http.opening.deadline = True, math.inf
                yield streams
        else:
            async with (
                http,
                streamable_http_client(
                    server.url, http_client=http, max_sse_event_size=MAX_EVENT_BYTES, keep_open_on_network_error=True
                ) as streams,
            ):
                yield streams
    if http.opening.cancel_called:
        raise WrongTransport
