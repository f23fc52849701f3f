"""The gate, through a running server."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import psutil
import pytest

from tests.support.machine import wait_for
from tests.support.server import Server, problem
from tests.support.simulators import Dials, broken
from turnout.admission import messages
from turnout_gate.simulators.anm6 import Anm6

CONFIG = """
simulator_timeout_s = 120

[[tokens]]
token = "the-operators-token"
role = "operator"

[[tokens]]
token = "an-agent-elsewhere"
role = "agent"
systems = ["elsewhere"]

[simulators.dials]
factory = "tests.support.simulators:Faulty"

[systems.configured]
simulator = "dials"
state = { a = 12, b = 5 }
"""
CURTAIL = {"tool": "set_generator", "arguments": {"device": 2, "p": 18, "q": 0}}
RAISE = {"tool": "set_generator", "arguments": {"device": 2, "p": 27, "q": 0}}


@pytest.fixture(scope="module")
def server():
    with Server(config=CONFIG) as server:
        server.http.headers["Authorization"] = "Bearer the-operators-token"
        yield server


@pytest.fixture(scope="module")
def cases(shared):
    return json.loads((shared / "gate" / "anm6_cases.json").read_bytes())


def define(server, name, state=Anm6.example_state, simulator="anm6", **more):
    response = server.http.put(f"/systems/{name}", json={"simulator": simulator, "state": state, **more})
    assert response.status_code == 200, response.text
    return response.json()


def close_to(vector):
    return vector and {
        branch: pytest.approx(severity, abs=0.02 if branch.startswith("line") else 2e-5)
        for branch, severity in vector.items()
    }


def test_every_listed_case(server, cases):
    for case in cases["cases"]:
        system = define(server, "case", case["state"])
        reply = server.post("/admit", system="case", action=case["action"])
        for field in ("verdict", "admitted", "worsened"):
            assert reply[field] == case[field], case["id"]
        assert (reply["before"], reply["after"]) == (close_to(case["before"]), close_to(case["after"])), case["id"]
        applied = reply["applied"] and {axis: reply["applied"]["arguments"][axis] for axis in "pq"}
        assert applied == pytest.approx(case["applied"], abs=1e-3), case["id"]
        if not case["admitted"]:
            assert server.http.get("/systems/case").json() == system


def test_every_listed_recovery(server, cases):
    for scenario in cases["scenarios"]:
        assert define(server, "scenario", scenario["state"])["violations"] == close_to(scenario["violations"])
        for action, after in zip(scenario["recovery"], scenario["violations_after"], strict=True):
            reply = server.post("/admit", system="scenario", action=action)
            assert reply["admitted"], scenario["id"]
            server.post(f"/decisions/{reply['decision_id']}/outcome", outcome="executed")
            assert server.http.get("/systems/scenario").json()["violations"] == close_to(after)
        assert reply["verdict"] == "pass"


@pytest.mark.parametrize(("slack", "steps"), [(0, 0), (0.05, 1)])
def test_the_ratchet_is_refused(server, cases, slack, steps):
    ratchet = cases["ratchet"]
    define(server, "ratchet", ratchet["state"], lease_s=0, rule={"slack": slack})
    admitted = [server.post("/admit", system="ratchet", action=action)["admitted"] for action in ratchet["actions"]]
    assert admitted == [True] * steps + [False] * (40 - steps)


def test_one_of_many_gets_the_lease_and_it_survives_a_kill(server):
    define(server, "grid", lease_s=3600)
    server.http.put("/systems/configured/state", json={"state": {"a": 1, "b": 1}})

    def ask(number):
        return server.post("/admit", system="grid", action=CURTAIL, request_id=str(number))

    with ThreadPoolExecutor(16) as threads:
        replies = list(threads.map(ask, range(32)))
    [(number, winner)] = [pair for pair in enumerate(replies) if pair[1]["admitted"]]
    assert sum(reply["code"] == "busy" for reply in replies) == 31

    server.kill()
    server.start()
    assert server.http.get("/systems/configured").json()["state"] == {"a": 1, "b": 1}, "created only if absent"
    assert ask(number) == winner | {"replayed": True}
    assert server.http.get("/systems/grid").json()["pending"] == winner["decision_id"]
    server.post(f"/decisions/{winner['decision_id']}/outcome", outcome="executed")
    assert server.http.get("/systems/grid").json()["state"]["setpoints"]["2"] == {"p": 18, "q": 0}


def test_replies_are_as_documented(server):
    system = messages.SystemReply(**define(server, "shown"))
    assert [(tool.name, tool.input_schema["required"]) for tool in system.actions] == [
        ("set_generator", ["device", "p", "q"]),
        ("set_storage", ["device", "p", "q"]),
    ]
    batch = server.post("/admit/batch", system="shown", actions=[CURTAIL, RAISE, RAISE | {"arguments": None}])
    good, bad, invalid = messages.BatchReply(**batch).decisions
    assert good.advantage > 0 > bad.advantage > invalid.advantage
    assert bad.reason.endswith("line:1-3 would rise from 16.7 to 33.4 points over its rating")

    huge = {"tool": "set_generator", "arguments": {"device": 10**30}}
    made = [server.post("/admit", system="shown", action=action) for action in (huge, RAISE, CURTAIL)]
    first = server.http.get("/decisions", params={"system": "shown", "limit": 2}).json()
    rest = server.http.get("/decisions", params={"system": "shown", "cursor": first["next_cursor"]}).json()
    logged = messages.DecisionPage(**first).decisions + messages.DecisionPage(**rest).decisions
    assert [entry.decision_id for entry in logged] == [reply["decision_id"] for reply in reversed(made)]
    assert [entry.outcome for entry in logged] == ["pending", None, None]

    metrics = server.http.get("/metrics").text
    for series in ('turnout_verdicts_total{code="worsens",verdict="fail"}', '_count{stage="simulate"}'):
        assert float(metrics.partition(series)[2].split()[0]) > 0
    assert "shown" in [each.name for each in messages.SystemList(**server.http.get("/systems").json()).systems]
    assert server.http.delete("/systems/shown").status_code == 204
    problem(server.http.get("/systems/shown"), 404)


def test_a_token_cannot_end_the_lease_of_a_system_that_is_not_its_own(server):
    define(server, "guarded")
    held = server.post("/admit", system="guarded", action=CURTAIL)["decision_id"]
    for path, body in [
        (f"/decisions/{held}/outcome", {"outcome": "not_executed"}),
        ("/admit/batch", {"system": "guarded", "actions": [CURTAIL]}),
    ]:
        problem(server.http.post(path, json=body, headers={"Authorization": "Bearer an-agent-elsewhere"}), 403)
    assert server.http.get("/systems/guarded").json()["pending"] == held


STATE, ADMIT = {"state": Anm6.example_state}, {"system": "kept", "action": CURTAIL}


@pytest.mark.parametrize(
    ("request_line", "body", "status", "names"),
    [
        ("PUT /systems/kept", STATE | {"simulator": "os:system"}, 422, "simulator"),
        ("PUT /systems/kept", STATE | {"simulator": "remote"}, 422, "config"),
        ("PUT /systems/kept", {"simulator": "anm6", "state": {}}, 422, "loads"),
        ("PUT /systems/kept", STATE | {"simulator": "anm6", "rule": {"slack": -1}}, 422, "slack"),
        ("PUT /systems/kept", STATE | {"simulator": "anm6", "lease": 0}, 422, "lease"),
        ("PUT /systems/kept/state", {"state": {"x": "y" * 2**20}}, 413, "state"),
        ("PUT /systems/kept/state", STATE | {"observed_at": "2020-01-01T00:00:00Z"}, 409, "observed_at"),
        ("PUT /systems/kept/state", STATE | {"observed_at": "2020-01-01T00:00:00"}, 422, "observed_at"),
        ("PUT /systems/kept/state", STATE | {"observed_at": "9999-01-01T00:00:00Z"}, 422, "observed_at"),
        ("PUT /systems/nowhere/state", STATE, 404, "nowhere"),
        ("POST /admit", ADMIT | {"system": "nowhere"}, 404, "nowhere"),
        ("POST /admit", ADMIT | {"expected_version": 0}, 409, "expected_version"),
        ("POST /admit", ADMIT | {"dryrun": True}, 422, "dryrun"),
        ("POST /admit", ADMIT | {"action": {"tool": "x" * 20_000}}, 413, "action"),
        ("POST /admit/batch", {"system": "kept", "actions": [CURTAIL] * 1025}, 422, "actions"),
        ("POST /decisions/nothing/outcome", {"outcome": "executed"}, 404, "nothing"),
        ("POST /decisions/nothing/outcome", {"outcome": "done"}, 422, "outcome"),
    ],
)
def test_bad_input_names_its_field_and_changes_nothing(server, request_line, body, status, names):
    system = define(server, "kept")
    assert names in problem(server.http.request(*request_line.split(), json=body), status)
    assert server.http.get("/systems/kept").json() == system


def test_a_hung_simulator_holds_up_nothing_else(server, tmp_path):
    for name in ("stuck", "free"):
        define(server, name, Dials.example_state, "dials")
    pid = tmp_path / "pid"
    with ThreadPoolExecutor(1) as thread:
        hung = thread.submit(server.post, "/admit", system="stuck", action=asdict(broken("hang", pid_file=str(pid))))
        worker = psutil.Process(int(wait_for(lambda: pid.exists() and pid.read_text().strip())))
        try:
            assert server.post("/route", query="anything")["tools"] == []
            assert server.post("/admit", system="free", action=asdict(broken("print")))["admitted"]
            assert not hung.done()
        finally:
            worker.kill()
        assert hung.result()["code"] == "fault"
