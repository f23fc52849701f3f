"""OpenTelemetry spans. Without an exporter nothing is imported, and nothing is wrapped.

A span holds ids, outcomes and codes: never a query, arguments or an exception's message.
"""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from turnout import __version__

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SpanExporter
    from opentelemetry.trace import Tracer

    from turnout.routing.messages import RouteReply
    from turnout.routing.router import Router
    from turnout_gate import Decision, Gate

Attributes = dict[str, Any]

_STOP_S = 3.0  # for the last spans; a collector that is down would take 10
_OTLP = {"http/protobuf": "otlp_proto_http", "http/json": "otlp_json_http", "grpc": "otlp_proto_grpc"}

log = logging.getLogger(__name__)
callers_trace: ContextVar[tuple[object, object]] = ContextVar("callers_trace", default=(None, None))
"""The request's `traceparent` and `tracestate`. Without them, a span joins the trace that it is started in."""


class Tracing:
    def __init__(self, tracer: "Tracer | None" = None) -> None:
        self._tracer = tracer

    @contextmanager
    def span(self, name: str, attributes: Attributes) -> Iterator[None]:
        """`attributes` are read at the end. One named `error.type` marks the span as failed."""
        if self._tracer is None:
            yield
            return
        from opentelemetry.trace import SpanKind, StatusCode, get_current_span
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        given = zip(("traceparent", "tracestate"), callers_trace.get(), strict=True)
        remote = TraceContextTextMapPropagator().extract({key: text for key, text in given if isinstance(text, str)})
        parent = remote if get_current_span(remote).get_span_context().is_valid else None
        kind = SpanKind.INTERNAL if parent is None and get_current_span().is_recording() else SpanKind.SERVER
        outer = callers_trace.set((None, None))  # so that a span inside this one is its child
        with self._tracer.start_as_current_span(
            name, parent, kind, record_exception=False, set_status_on_exception=False
        ) as span:
            try:
                yield
            except Exception as error:
                attributes.setdefault("error.type", type(error).__name__)
                raise
            finally:
                callers_trace.reset(outer)
                span.set_attributes({key: value for key, value in attributes.items() if value is not None})
                if attributes.get("error.type"):
                    span.set_status(StatusCode.ERROR)

    def watch_routes(self, router: "Router") -> None:
        self._watch(router, "route", _of_route)

    def watch_feedback(self, router: "Router") -> None:
        self._watch(
            router,
            "feedback",
            lambda reply, request, *_, **__: {
                "route_id": request.route_id,
                "tool": request.tool,
                "outcome": reply.outcome,
                "latency_ms": request.latency_ms,
            },
        )

    def watch_admissions(self, gate: "Gate") -> None:
        self._watch(gate, "admit", _of_admission)
        self._watch(gate, "admit_batch", lambda decisions, system, *_, **__: {"system": system, "size": len(decisions)})

    def _watch(self, owner: object, method: str, describe: Callable[..., Mapping[str, Any]]) -> None:
        """Wrapped from outside, so that the router and the gate know nothing of this, and pay nothing without it."""
        if self._tracer is None:
            return
        plain: Callable[..., Awaitable[Any]] = getattr(owner, method)

        async def traced(*arguments: Any, **options: Any) -> Any:
            attributes: Attributes = {}
            with self.span(f"turnout.{method}", attributes):
                result = await plain(*arguments, **options)
                for key, value in describe(result, *arguments, **options).items():
                    attributes[key if "." in key else f"turnout.{key}"] = value
                return result

        setattr(owner, method, traced)


def _of_route(reply: "RouteReply", *_: Any, **__: Any) -> Attributes:
    return {name: getattr(reply, name) for name in ("route_id", "selected", "match", "substituted", "degraded")}


def _of_admission(decision: "Decision", system: str, *_: Any, **__: Any) -> Attributes:
    told = {name: getattr(decision, name) for name in ("decision_id", "admitted", "verdict", "code", "dry_run")}
    return told | {"system": system, "error.type": decision.code if decision.code in ("fault", "in_doubt") else None}


@asynccontextmanager
async def open_tracing() -> AsyncIterator[Tracing]:
    """Uses the program's own provider if it has set one. Otherwise the OTEL_ variables decide."""
    api = sys.modules.get("opentelemetry.trace")
    if api and not isinstance(api.get_tracer_provider(), api.ProxyTracerProvider | api.NoOpTracerProvider):
        yield Tracing(api.get_tracer("turnout", __version__))
    elif (names := _exporter_names()) and (provider := await asyncio.to_thread(_provider, names)):
        try:
            yield Tracing(provider.get_tracer("turnout", __version__))
        finally:
            stopping = threading.Thread(target=provider.shutdown, daemon=True)
            stopping.start()
            await asyncio.to_thread(stopping.join, _STOP_S)
    else:
        yield Tracing()


def _otlp_setting(name: str) -> str:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")


def _exporter_names() -> list[str]:
    if os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return []
    listed = os.environ.get("OTEL_TRACES_EXPORTER") or ("otlp" if _otlp_setting("ENDPOINT") else "")
    return [name for name in listed.lower().replace(",", " ").split() if name != "none"]


def _provider(names: list[str]) -> "TracerProvider | None":
    """A cluster often sets these variables for every program, so a mistake in them doesn't stop the start."""
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    try:
        resource = Resource.create({"service.version": __version__})
        if str(resource.attributes["service.name"]).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": "turnout"}))
        provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        for name in names:
            provider.add_span_processor(BatchSpanProcessor(_exporter(name)))
    except (LookupError, ValueError, RuntimeError) as error:
        log.warning("No traces are exported: %s", error)
        return None
    return provider


def _exporter(name: str) -> "SpanExporter":
    if name == "otlp":
        protocol = _otlp_setting("PROTOCOL").strip().lower() or "http/protobuf"
        if protocol not in _OTLP:
            raise LookupError(f"OTEL_EXPORTER_OTLP_PROTOCOL must be one of {', '.join(_OTLP)}")
        name = _OTLP[protocol]
    for found in entry_points(group="opentelemetry_traces_exporter", name=name):
        # Over stdio, standard output carries the protocol.
        exporter: SpanExporter = found.load()(**{"out": sys.stderr} if name == "console" else {})
        return exporter
    raise LookupError(f"the package opentelemetry-exporter-{name.replace('_', '-')} is not installed")
