"""The console and as much of the API as it needs, for a gateway and for `turnout console`.

There agents call tools through the gateway, under its rules. So nothing here saves a route, takes a lease or commits.
"""

import asyncio

from fastapi import APIRouter, Depends, FastAPI, Request, Response

from turnout import console
from turnout.access.teams import Teams
from turnout.admission.messages import AdmitRequest
from turnout.config.settings import Settings
from turnout.errors import Forbidden
from turnout.http import approvals, identity, routing, systems, tools, traffic
from turnout.http.access import Operator, Running, TeamOperator
from turnout.http.problems import answer_with_problems
from turnout.routing.messages import RouteReply, RouteRequest
from turnout.runtime import Runtime

_looking = APIRouter(dependencies=[systems.AS_PROBLEMS])
_looking.get("/systems")(systems.list_systems)
_looking.get("/systems/{name}")(systems.get_system)
_looking.get("/decisions")(systems.list_decisions)


@_looking.post("/route")
async def _preview(body: RouteRequest, operator: TeamOperator, running: Running) -> RouteReply:
    if not body.preview:
        raise Forbidden("preview: this server only previews routes; an agent's go to `turnout serve`")
    return await routing.route(body, operator, running)


@_looking.post("/admit")
async def _dry_run(body: AdmitRequest, operator: Operator, running: Running) -> Response:
    if not body.dry_run or body.execute:
        raise Forbidden("dry_run: this server only makes dry runs; an agent's actions go to `turnout serve`")
    return await systems.admit(body, operator, running)


async def _operators_only(request: Request) -> None:
    request.scope["caller"].check_role("operator")


def console_api(settings: Settings, kind: identity.ServerKind, started: asyncio.Future[Runtime]) -> FastAPI:
    """To go behind the guard. It has neither health checks nor metrics."""
    api = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    api.state.settings, api.state.kind, api.state.started = settings, kind, started
    api.state.teams = Teams(settings.tokens)
    answer_with_problems(api)
    for router in (console.router, identity.router, approvals.router):
        api.include_router(router)
    for router in (_looking, tools.router, traffic.router):
        api.include_router(router, dependencies=[Depends(_operators_only)])
    return api
