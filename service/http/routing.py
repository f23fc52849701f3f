"""/route and /feedback. They call what other handlers declare: resolving dependencies is slow for this path."""

from fastapi import APIRouter, Request, Response

from service.http.access import caller, runtime
from service.http.problems import json_reply
from service.messages import FeedbackReply, FeedbackRequest, RouteReply, RouteRequest

router = APIRouter(tags=["routing"])


@router.post("/route", response_model=RouteReply)
async def route(body: RouteRequest, request: Request) -> Response:
    """The best tools for a query, among those that work right now."""
    agent = caller(request, "agent")
    return json_reply(await (await runtime(request)).router.route(body, agent))


@router.post("/feedback", response_model=FeedbackReply)
async def feedback(body: FeedbackRequest, request: Request) -> Response:
    """Report what happened when a routed tool was run. Safe to send again."""
    agent = caller(request, "agent")
    return json_reply(await (await runtime(request)).router.feedback(body, agent))
