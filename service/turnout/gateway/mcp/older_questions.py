"""Asks a client from before 2026-07-28 for an approval: by a request of ours, in the middle of its call.

Over HTTP the SDK sends none without sessions. So the session id says that the client takes forms, the question goes
into the call's event stream, and its id names the decision. Whichever replica gets the answer puts it in the store.
"""

import asyncio
import os
from contextlib import suppress
from typing import Any

import orjson
from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from turnout.gateway.gateway import Gateway
from turnout.gateway.gating.questions import KEY, may_ask, take_answer, takes_forms
from turnout.gateway.providers.provider import Ask
from turnout.gateway.providers.secrets import Secrets
from turnout.schemas.values import mapping
from turnout_gate import GateError

_SESSION, _TAKES_FORMS = b"mcp-session-id", "-forms"


def asker(context: ServerRequestContext[Any, Any], secrets: Secrets) -> Ask | None:
    async def over_stdio(_: str, question: types.ElicitRequestFormParams) -> types.ElicitResult | None:
        with suppress(MCPError, ValidationError):  # the person can still answer elsewhere
            return await context.session.elicit_form(question.message, question.requested_schema, context.request_id)
        return None

    ask: Ask | None = None
    if context.request is not None:
        ask = context.request.scope.get("ask")
    elif (has := context.session.client_capabilities) and has.elicitation:
        ask = over_stdio if takes_forms(has.elicitation.model_dump(exclude_none=True)) else None
    return ask and (lambda key, question: ask(key, secrets.for_reply(question)))


class OlderQuestions:
    """ASGI middleware, round the one that gives out session ids."""

    def __init__(self, app: ASGIApp, gateway: Gateway) -> None:
        self._app, self._gateway = app, gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        session = headers.get(_SESSION.decode())
        if (
            scope["method"] != "POST"
            or headers.get("mcp-protocol-version") in MODERN_PROTOCOL_VERSIONS
            or (session and not session.endswith(_TAKES_FORMS))
            or not may_ask(scope["caller"], self._gateway.settings.gateway)
        ):
            await self._app(scope, receive, send)
            return
        unread = [await receive()]
        message = mapping(orjson.loads(unread[0].get("body") or b"{}"))
        if "method" not in message and str(message.get("id")).startswith(KEY):
            await self._answered(scope, message)
            await Response(status_code=202)(scope, receive, send)
            return
        elicitation = mapping(mapping(message.get("params")).get("capabilities")).get("elicitation")
        mark = _TAKES_FORMS.encode() if isinstance(elicitation, dict) and takes_forms(elicitation) else b""
        streaming = asyncio.Event()

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def sending(part: Message) -> None:
            if part["type"] == "http.response.start":
                part["headers"] = [(name, value + mark * (name == _SESSION)) for name, value in part["headers"]]
            elif not part.get("more_body"):
                streaming.clear()
            await send(part)
            if part["type"] == "http.response.start":
                streaming.set()

        async def ask(key: str, question: types.ElicitRequestFormParams) -> None:
            params = {"message": question.message, "requestedSchema": question.requested_schema}
            id = f"{key}/{os.urandom(4).hex()}"  # the same call again asks again
            request = orjson.dumps({"jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": params})
            await streaming.wait()
            event = b"event: message\r\ndata: " + request + b"\r\n\r\n"
            await send({"type": "http.response.body", "body": event, "more_body": True})

        if session:
            scope["ask"] = ask
        await self._app(scope, replay, sending)

    async def _answered(self, scope: Scope, message: dict[str, Any]) -> None:
        decision_id = str(message["id"]).removeprefix(KEY).partition("/")[0]
        gate = (await asyncio.shield(self._gateway.started)).gate
        with suppress(ValidationError, GateError):  # an error in place of an answer, or a decision long gone
            result = types.ElicitResult.model_validate(message.get("result"))
            await take_answer(gate, scope["caller"], decision_id, result)
