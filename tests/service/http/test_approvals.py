"""A PostgreSQL database behind a real server with tokens: approvals, the webhook, the command, and being killed."""

import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from tests.support.banks import RULES, Bank, Wire
from tests.support.machine import wait_for
from tests.support.postgres_server import PASSWORD, PostgresServer
from tests.support.server import Server, problem, turnout

ROLES = {"bot": "agent", "rival": "agent", "boss": "approver", "admin": "operator", "outsider": "approver"}
RAISE = "update accounts set balance = balance + 1 where family = 'a'"
HOOK_SECRET = "the-webhooks-secret"


def token(name):
    return f"the-token-of-the-{name}"


@pytest.fixture(scope="module")
def hook():
    """Fails its first request, as a chat service may."""

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            receiver.heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(204 if len(receiver.heard) > 1 else 500)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        receiver.heard = []
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        yield receiver
        receiver.shutdown()


@pytest.fixture(scope="module")
def server(hook):
    with PostgresServer("fsync=off") as postgres, closing(Wire(postgres.port)) as wire:
        bank = Bank("postgresql", postgres)
        config = "".join(
            f'[[tokens]]\ntoken = "{token(name)}"\nrole = "{role}"\nname = "{name}"\n' for name, role in ROLES.items()
        )
        config += f"""systems = ["elsewhere"]
            [approvals]
            webhook = "http://127.0.0.1:{hook.server_port}/{HOOK_SECRET}"
            [systems.plant]
            simulator = "dials"
            state = {{ a = 12, b = 5 }}
            [simulators.dials]
            factory = "tests.support.simulators:Dials"
            timeout_s = 60
            [databases.bank]
            url = "{postgres.url(bank.name, port=wire.port)}?sslmode=disable"
            approve_above = 1
            timeout_s = 15
            rules.overdrawn = "{RULES["overdrawn"]}"
        """
        with Server(config=config) as server:
            server.bank, server.wire = bank, wire
            yield server


def send(server, who, path, body=None):
    headers = {"Authorization": f"Bearer {token(who)}"}
    return server.http.request("GET" if body is None else "POST", path, json=body, headers=headers)


def execute(server, statement=RAISE, who="bot", **more):
    action = {"tool": "sql", "arguments": {"statement": statement}}
    return send(server, who, "/admit", {"system": "bank", "action": action, "execute": True, **more}).json()


def command(server, *words, who="boss"):
    return turnout("approvals", *words, "--url", server.url, env={"TURNOUT_TOKEN": token(who)})


def test_who_may_see_and_answer(server, hook):
    asked = execute(server)["decision_id"]
    path, yes = f"/decisions/{asked}", {"approve": True}
    seen = {who: send(server, who, path).status_code for who in ROLES}
    assert seen == {"bot": 200, "rival": 403, "boss": 200, "admin": 200, "outsider": 403}
    assert send(server, "outsider", "/approvals").json() == {"approvals": []}
    problem(send(server, "bot", "/approvals"), 403)
    for who in ("bot", "rival", "outsider"):
        problem(send(server, who, f"{path}/approval", yes), 403)
    for elsewhere in ("/systems", "/decisions", "/tools"):
        problem(send(server, "boss", elsewhere), 403)
    problem(send(server, "boss", f"{path}/approval", {"approve": "no"}), 422)
    assert send(server, "boss", f"{path}/approval", yes).json()["answered_by"] == "boss"
    problem(send(server, "admin", f"{path}/approval", yes), 409)
    assert execute(server, who="rival", approval=asked)["status"] == 403
    assert execute(server, approval=asked)["executed"]

    own = execute(server, who="admin")["decision_id"]
    assert "its own request" in problem(send(server, "admin", f"/decisions/{own}/approval", yes), 403)
    send(server, "boss", f"/decisions/{own}/approval", {"approve": False})
    wait_for(lambda: len(hook.heard) == 3)
    assert sorted(each["decision_id"] for each in hook.heard) == sorted([asked, asked, own])
    assert hook.heard[0]["effects"]["accounts"]["updated"] == 2 and "balance" not in json.dumps(hook.heard)


def test_the_command_shows_the_rows_and_answers(server):
    assert command(server).stdout == "Nothing waits for approval.\n"
    hidden = "update notes set body = '[red]\x1b[2J\u202e\U000e0041' -- harmless\nwhere account = 1"
    asked = execute(server, hidden)["decision_id"]
    shown = command(server).stdout
    assert all(part in shown for part in (asked, "asked by bot", "harmless\\nwhere", "second", "[red]", "2 rows"))
    assert "\x1b" not in shown and "\\u202e\\U000e0041" in shown
    assert json.loads(command(server, "--json").stdout)["approvals"][0]["sample"]["notes"]["before"]
    assert "approver role" in command(server, "approve", asked, who="bot").stderr
    assert "no decision" in command(server, "approve", "ffff0").stderr
    assert command(server, "deny", asked[:6], "--note", "ask me first").stdout == f"{asked} is denied.\n"
    assert "ask me first" in execute(server, hidden, approval=asked)["reason"]
    assert "ask me first" in command(server, "show", asked).stdout


def test_another_agent_cant_end_a_lease_and_an_operator_can(server):
    body = {"system": "plant", "action": {"tool": "turn", "arguments": {"a": 0, "b": 4}}, "request_id": "call_1"}
    assert [send(server, who, "/admit", body).json()["code"] for who in ("bot", "rival")] == [None, "busy"]
    path = f"/decisions/{send(server, 'rival', '/systems/plant').json()['pending']}/outcome"
    problem(send(server, "rival", path, {"outcome": "not_executed"}), 403)
    assert send(server, "admin", path, {"outcome": "not_executed"}).status_code == 200
    assert "only simulate" in problem(send(server, "bot", "/admit", body | {"execute": True}), 409)


def test_killed_as_it_commits_it_loses_no_wait_and_commits_once(server):
    waiting, before = execute(server, request_id="w")["decision_id"], server.bank.balance(4)
    deposit = "update accounts set balance = balance + 1 where id = 4"
    execute(server, "delete from fees")
    server.wire.plan(b"commit", "after", then=server.kill)
    with pytest.raises(httpx.TransportError):
        execute(server, deposit, request_id="r")
    server.start()
    again = execute(server, deposit, request_id="r")
    assert (again["executed"], again["replayed"], server.bank.balance(4)) == (True, True, before + 1)
    assert send(server, "admin", "/decisions?limit=1").json()["decisions"][0]["decision_id"] == again["decision_id"]
    assert command(server, "approve", waiting).returncode == 0
    assert execute(server, approval=waiting, request_id="w")["executed"]


def test_no_secret_is_shown_even_when_the_database_is_away(server):
    assert send(server, "bot", "/systems/bank").json()["violations"] == {"overdrawn:3": 20}
    server.wire.down = True
    said = [execute(server), *(send(server, "admin", path).text for path in ("/systems", "/decisions", "/metrics"))]
    server.wire.plan(None)
    assert said[0]["code"] == "fault"
    assert not [secret for secret in (PASSWORD, HOOK_SECRET) if secret in str(said) + server.log]
