import json
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from tests.support.machine import ROOT, free_port, program, wait_for
from turnout_gate import Action, Checker, Plugin, SimulatorFault
from turnout_gate.checking.conformance import examine


async def test_the_example_in_javascript():
    port = free_port()
    plugin = Plugin("remote", {"url": f"http://127.0.0.1:{port}/"})

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(plugin.options["url"])

    with subprocess.Popen([program("node"), ROOT / "examples" / "remote_tanks.js", str(port)]) as node:
        try:
            wait_for(answers)
            await examine(plugin, timeout_s=60)
            tanks = Checker(plugin.build())
            state = tanks.simulator.example_state
            pumps = [("north", "south", 200), ("south", "north", 500), ("north", "west", 1)]
            actions = [Action("pump", {"from": a, "to": b, "litres": litres}) for a, b, litres in pumps]
            cure, harm, stray = tanks.check_many(state, actions)
        finally:
            node.kill()
    assert (cure.verdict, cure.state["south"]["level"]) == ("pass", 300)
    assert harm.reason.startswith("high:north would rise from 150 to 250 litres over its high mark")
    assert harm.applied.arguments["litres"] == 100
    assert (stray.code, stray.reason) == ("invalid_action", "there is no tank named west")
    gone = tanks.check(state, actions[0])
    assert gone.code == "fault"
    assert str(port) not in gone.reason


@pytest.fixture(scope="module")
def scripted():
    """A remote simulator that answers each action with the status and the body in its arguments."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            allowed = self.headers["Authorization"] == "Bearer secret"
            self.answer(200 if allowed else 401, '{"actions": {"say": {}}}')

        def do_POST(self):
            action = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["action"]
            self.answer(**action["arguments"]) if action else self.answer(200, '{"state": {}, "violations": {}}')

        def answer(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_only_a_whole_and_finite_answer_admits(scripted):
    with pytest.raises(SimulatorFault, match="status 401"):
        Plugin("remote", {"url": scripted}).build()
    remote = Checker(Plugin("remote", {"url": scripted, "headers": {"Authorization": "Bearer secret"}}).build())
    for status, body, code in [
        (200, '{"state": {}, "violations": {}}', None),
        (200, '{"error": "no_solution"}', "no_solution"),
        (200, '{"state": {}, "violations": {}, "error": "no_solution"}', "no_solution"),
        (200, '{"state": {}, "violations": {}, "error": "overheated"}', "fault"),
        (500, '{"state": {}, "violations": {}}', "fault"),
        (200, '{"state": {}}', "fault"),
        (200, '{"state": {}, "violations": {"x": null}}', "fault"),
        (200, '{"state": {}, "violations": {"x": NaN}}', "fault"),
        (200, '{"state": {"x": NaN}, "violations": {}}', "fault"),
        (200, "<html>", "fault"),
    ]:
        assert remote.check({}, Action("say", {"status": status, "body": body})).code == code, body
