"""The ASGI application."""

import asyncio
from typing import Any

from fastapi import FastAPI
from starlette.types import ASGIApp

from turnout import __version__, console
from turnout.access.teams import Teams
from turnout.config.settings import Settings
from turnout.http import approvals, catalogs, identity, operations, reference, routing, systems, tools, traffic
from turnout.http.console_api import console_api
from turnout.http.direct import Direct
from turnout.http.guard import RequestGuard, Treatment
from turnout.http.problems import DOCUMENTED, answer_with_problems
from turnout.observability.metrics import Metrics
from turnout.runtime import Runtime
from turnout_bandit.stores.contract import Store

_PUBLIC = frozenset({"/healthz", "/readyz", "/metrics", "/docs", "/openapi.json"})


def _treatment(path: str) -> Treatment:
    if path == "/route":
        return "droppable"
    if path in _PUBLIC or console.is_file(path):
        return "public"
    return "raw" if path.startswith("/catalogs/") else "json"


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """The guard checks tokens before FastAPI sees a request, so FastAPI doesn't know of them."""
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}, {}]
        return schema


def create_app(
    settings: Settings, metrics: Metrics, started: asyncio.Future[Runtime], key: str | None = None
) -> ASGIApp:
    """Health is answered at once, and the rest when `started` has its result. `key` is the approver's."""
    api = _Api(
        title="Turnout",
        version=__version__,
        summary="Routes an AI agent to the tools that work, and admits only the actions that are safe.",
        responses=DOCUMENTED,
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    api.state.settings, api.state.kind, api.state.started = settings, "serve", started
    api.state.metrics, api.state.teams = metrics, Teams(settings.tokens)
    answer_with_problems(api)
    for module in (routing, systems, approvals, catalogs, tools, traffic, identity, operations, reference, console):
        api.include_router(module.router)
    return _guarded(Direct(api, routing.router.routes), settings, metrics, started, key)


def create_console_app(
    settings: Settings, metrics: Metrics, started: asyncio.Future[Runtime], key: str | None
) -> ASGIApp:
    """What `turnout console` serves."""
    api = console_api(settings, "console", started)
    api.state.metrics = metrics
    api.include_router(operations.router)
    return _guarded(api, settings, metrics, started, key)


def _guarded(
    app: ASGIApp, settings: Settings, metrics: Metrics, started: asyncio.Future[Runtime], key: str | None
) -> ASGIApp:
    def store() -> Store | None:
        return started.result().store if started.done() else None

    return RequestGuard(app, settings, metrics, store, _treatment, key)
