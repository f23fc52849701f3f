"""Spans reach a collector, in the caller's trace."""

import json
import subprocess
import sys

import pytest
from opentelemetry.sdk.trace import TracerProvider

import turnout
from tests.support.collector import PARENT, TRACE, TRACEPARENT, Collector
from tests.support.machine import ROOT
from tests.support.server import Server
from turnout.observability.tracing import open_tracing
from turnout_client import Client

ACTION = {"tool": "no_such_action", "arguments": {"note": "private words"}}


def test_over_http_spans_join_the_callers_trace_and_are_sent_before_the_stop():
    with Collector() as collector, Server("--demo", env=collector.env) as server, Client(server.url) as client:

        def post(path, parent=TRACEPARENT, **body):
            return server.http.post(path, json=body, headers={"traceparent": parent}).json()

        route = post("/route", query="refund order 1182, private words")
        post("/feedback", route_id=route["route_id"], tool=route["selected"], outcome="success", latency_ms=7)
        post("/feedback", route_id="private words", tool="x", outcome="success")
        post("/admit", system="grid", action=ACTION, dry_run=True)
        server.post("/route", query="on the same connection, in no trace")
        post("/route", parent="nonsense", query="with a broken header")
        post("/route", parent=TRACEPARENT[:-1] + "0", query="not sampled")
        with TracerProvider().get_tracer("agent").start_as_current_span("turn") as turn:
            client.route("from the client")

    joined, untraced, broken, from_client = collector.named("turnout.route")
    reported, refused = collector.named("turnout.feedback")
    [admitted] = collector.named("turnout.admit")
    assert {(span.trace, span.parent, span.service) for span in (joined, reported, admitted)} == {
        (TRACE, PARENT, "turnout")
    }
    assert untraced.parent == broken.parent == ""
    assert int(from_client.parent, 16) == turn.get_span_context().span_id
    assert joined.attributes["turnout.selected"] == route["selected"]
    assert (reported.attributes["turnout.latency_ms"], reported.failed, refused.failed) == (7, False, True)
    assert (admitted.attributes["turnout.system"], admitted.attributes["turnout.code"]) == ("grid", "invalid_action")
    assert b"private words" not in collector.raw


def test_in_a_process_spans_join_the_current_one(monkeypatch):
    with Collector() as collector:
        for name, value in (collector.env | {"OTEL_SERVICE_NAME": "my-agent"}).items():
            monkeypatch.setenv(name, value)
        with turnout.open() as local, TracerProvider().get_tracer("agent").start_as_current_span("turn") as turn:
            local.route("anything")
    [span] = collector.spans
    assert (int(span.parent, 16), span.service) == (turn.get_span_context().span_id, "my-agent")


def test_nothing_is_imported_without_an_exporter_and_a_programs_own_provider_is_used():
    program = """if True:
        import sys, turnout
        with turnout.open() as local:
            local.route("anything")
        assert not [name for name in sys.modules if name.startswith(("opentelemetry.sdk", "opentelemetry.exporter"))]

        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider, export
        trace.set_tracer_provider(provider := TracerProvider())
        provider.add_span_processor(export.SimpleSpanProcessor(export.ConsoleSpanExporter()))
        with turnout.open() as local:
            local.route("anything")
    """
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["name"] == "turnout.route"


@pytest.mark.parametrize(
    ("name", "value", "warning"),
    [
        ("OTEL_SDK_DISABLED", "TRUE", ""),
        ("OTEL_TRACES_EXPORTER", "none", ""),
        ("OTEL_TRACES_EXPORTER", "zipkin-json", "opentelemetry-exporter-zipkin-json is not installed"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "udp", "must be one of http/protobuf"),
    ],
)
async def test_variables_turn_it_off_and_a_mistake_is_only_a_warning(monkeypatch, caplog, name, value, warning):
    with Collector() as collector:
        for key, text in (collector.env | {name: value}).items():
            monkeypatch.setenv(key, text)
        async with open_tracing() as tracing:
            with tracing.span("unsent"):
                pass
    assert collector.spans == [] and warning in caplog.text and bool(warning) == bool(caplog.text)
