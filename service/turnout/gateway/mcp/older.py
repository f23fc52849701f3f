"""Cancellation over HTTP as it was before 2026-07-28.

Then a client cancelled by `notifications/cancelled`, and a lost connection cancelled nothing. Without sessions the SDK
does the opposite, so here the notification reaches it as a lost connection, and a lost connection doesn't reach it.
"""

import asyncio
import os
from collections.abc import Hashable

import orjson
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from turnout.schemas.values import mapping


class OlderClients:
    """ASGI middleware, behind the guard, which hands on the body as one piece of valid JSON."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._running: dict[Hashable, list[asyncio.Event]] = {}  # each request's cancellation, by its client and id

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        version = headers.get("mcp-protocol-version")
        if scope["method"] != "POST" or (version is not None and version not in HANDSHAKE_PROTOCOL_VERSIONS):
            await self._app(scope, receive, send)
            return
        unread = [await receive()]
        message = mapping(orjson.loads(unread[0].get("body") or b"{}"))
        # Every client counts its requests from the same start, so each gets an id to tell it by. No more is kept.
        client = scope["caller"], headers.get("mcp-session-id") or (scope.get("client") or [None])[0]
        if message.get("method") == "notifications/cancelled":
            named = self._running.get((client, str(mapping(message.get("params")).get("requestId"))), [])
            if len(named) == 1:  # else it may be another client's
                named[0].set()
        cancelled = asyncio.Event()
        unfinished = False

        async def until_cancelled() -> Message:
            if unread:
                return unread.pop()
            await cancelled.wait()
            return {"type": "http.disconnect"}

        async def sending(part: Message) -> None:
            nonlocal unfinished
            unfinished = part["type"] == "http.response.start" or part.get("more_body", False)
            if part["type"] == "http.response.start" and message.get("method") == "initialize":
                part["headers"] = [*part.get("headers", ()), (b"mcp-session-id", os.urandom(16).hex().encode())]
            await send(part)

        key = client, str(message.get("id"))
        self._running.setdefault(key, []).append(cancelled)
        try:
            await self._app(scope, until_cancelled, sending)
        finally:
            self._running[key].remove(cancelled)
            if not self._running[key]:
                del self._running[key]
        if unfinished:  # a cancelled request gets no answer, but its stream ends
            await send({"type": "http.response.body"})
