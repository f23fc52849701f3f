"""/route and /feedback"""

import asyncio

from fastapi import APIRouter, Response
from pydantic import ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from service.http.access import Agent, Running
from service.http.problems import json_reply
from service.messages import FeedbackReply, FeedbackRequest, RouteReply, RouteRequest
from service.runtime import Runtime

router = APIRouter(tags=["routing"])


@router.post("/route", response_model=RouteReply)
async def route(body: RouteRequest, agent: Agent, running: Running) -> Response:
    """The best tools for a query, among those that work right now."""
    return json_reply(await running.router.route(body, agent))


@router.post("/feedback", response_model=FeedbackReply)
async def feedback(body: FeedbackRequest, agent: Agent, running: Running) -> Response:
    """Report what happened when a routed tool was run. Safe to send again."""
    return json_reply(await running.router.feedback(body, agent))


def with_shortcut(api: ASGIApp, started: asyncio.Future[Runtime]) -> ASGIApp:
    """Takes a valid /route straight to its handler. FastAPI's layers are a sixth of the API's time on that path."""
    declared = router.routes[0]

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if (body := _valid_route(scope)) and started.done():
            scope["route"] = declared
            scope["caller"].check_role("agent")
            reply = await route(body, scope["caller"], started.result())
            await reply(scope, receive, send)
        else:
            await api(scope, receive, send)

    return app


def _valid_route(scope: Scope) -> RouteRequest | None:
    if scope["path"] != "/route" or scope["method"] != "POST":
        return None
    try:
        return RouteRequest.model_validate_json(scope["body"])
    except ValidationError:
        return None
