"""Two teams and the default one on a server and a gateway that share a store."""

import asyncio
import json
from unittest.mock import patch

import pytest

from tests.support.gated_gateway import WebGateway, bearer, database, refusal_of, secret, sqlite_accounts
from tests.support.mcp_peers import faulty, gateway_entry
from tests.support.server import Server, ids, problem, turnout
from turnout.access.caller import DEFINITIONS_OWNER
from turnout.demo import systems
from turnout_bandit import open_store
from turnout_client import Client
from turnout_gate import Action, Gate

TOKENS = {
    "root": 'role = "operator", name = "root"',
    "boss": 'role = "approver"',
    "bot": 'role = "agent", name = "plain-bot"',
    **{f"{team}-bot": f'role = "agent", team = "{team}", name = "bot"' for team in ("red", "blue")},
    **{f"{team}-boss": f'role = "approver", team = "{team}"' for team in ("red", "blue")},
    **{f"{team}-ops": f'role = "operator", team = "{team}", name = "{team}-ops"' for team in ("red", "blue")},
    "red-barn": 'role = "approver", team = "red", sources = ["barn"]',
    "red-meter": 'role = "telemetry", team = "red"',
    "red-keeper": 'role = "operator", team = "red", sources = ["barn"], systems = ["plant"]',
}
OVERSEERS = ("root", "boss", "red-boss", "red-ops", "blue-boss", "blue-ops")
GRID = systems()["grid"].model_dump(mode="json") | {"lease_s": 600}
RAISE = {"tool": "sql", "arguments": {"statement": "update accounts set balance = balance + 1 where id < 6"}}
PRIVATE = "settle the Hargreaves lawsuit quietly"


@pytest.fixture(scope="module")
def server(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("teams")
    entries = ", ".join(f'{{ token = "{secret(name)}", {rest} }}' for name, rest in TOKENS.items())
    config = f"tokens = [{entries}]\nrecord_queries = true\n"
    config += 'gateway = { approve = ["farm/echo"], pin = ["farm/picture"], call_timeout_s = 1, start_wait_s = 40 }\n'
    config += database("bank", sqlite_accounts(folder / "bank.db"))
    store = f"sqlite:///{folder}/store.db"
    with (
        Server("--demo", "--encoder", encoder, store=store, config=config) as server,
    ):
        entry = gateway_entry(folder, {"farm": faulty(folder / "calls")}, config, "--encoder", encoder)
        with WebGateway(entry | {"log": folder / "log"}) as server.gateway:
            server.store = store
            yield server


def send(server, who, method, path, body=None):
    return server.http.request(method, path, json=body, headers=bearer(who))


def done(server, who, method, path, body=None):
    reply = send(server, who, method, path, body)
    assert reply.is_success, reply.text
    return reply.json() if reply.content else None


def admit(server, who, system="bank", action=RAISE, **more):
    return done(server, who, "POST", "/admit", {"system": system, "action": action, **more})


def who_sees(server, decision_id):
    """Those who get it by its id, who must be those whose lists have it."""
    seen = {who for who in OVERSEERS if send(server, who, "GET", f"/decisions/{decision_id}").is_success}
    for who in OVERSEERS:
        for path in ("/approvals", *(["/decisions"] if "boss" not in who else [])):
            assert (decision_id in json.dumps(done(server, who, "GET", path))) == (who in seen)
    return seen


@pytest.mark.parametrize(
    ("agent", "overseers"),
    [("red-bot", ["red-boss", "red-ops"]), ("blue-bot", ["blue-ops", "blue-boss"]), ("bot", ["boss"])],
)
def test_a_statement_is_read_and_answered_by_its_own_team(server, agent, overseers):
    asked = admit(server, agent, execute=True)["decision_id"]
    assert who_sees(server, asked) == {"root", *overseers}
    path = f"/decisions/{asked}/approval"
    for stranger in set(OVERSEERS) - {"root", *overseers}:
        assert "another team" in problem(send(server, stranger, "POST", path, {"approve": True}), 403)
    done(server, overseers[0], "POST", path, {"approve": True})
    assert admit(server, agent, execute=True, approval=asked)["executed"]


def test_so_is_a_call_through_the_gateway(server):
    with server.gateway.connect("red-bot") as red, server.gateway.connect("blue-bot") as blue:
        assert "still waiting" in refusal_of(red.call("farm/echo", mark="red's"))
        [waiting] = done(server, "red-boss", "GET", "/approvals")["approvals"]
        assert who_sees(server.gateway, waiting["decision_id"]) == {"root", "red-boss", "red-ops"}
        done(server.gateway, "root", "POST", f"/decisions/{waiting['decision_id']}/approval", {"approve": True})
        assert "still waiting" in refusal_of(blue.call("farm/echo", mark="red's"))
        assert not red.call("farm/echo", mark="red's").is_error


def test_dry_runs_are_each_teams_own(server):
    tried = [admit(server, "red-bot"), admit(server.gateway, "red-ops", dry_run=True)]
    tried += done(server, "red-bot", "POST", "/admit/batch", {"system": "bank", "actions": [RAISE]})["decisions"]
    for who, sees in {"root": True, "red-ops": True, "blue-ops": False}.items():
        log = json.dumps(done(server, who, "GET", "/decisions?dry_run=true&team=red"))
        assert [each["decision_id"] in log for each in tried] == 3 * [sees]


def test_tokens_of_one_name_share_no_lease_request_id_or_approval(server):
    done(server, "root", "PUT", "/systems/leased", GRID)
    ease = {"tool": "set_generator", "arguments": {"device": 2, "p": 20, "q": 0}}
    red, blue = (admit(server, who, "leased", ease, request_id="call_1") for who in ("red-bot", "blue-bot"))
    assert red["admitted"] and (blue["code"], blue["replayed"]) == ("busy", False)
    path, outcome = f"/decisions/{red['decision_id']}/outcome", {"outcome": "not_executed"}
    for stranger in ("blue-bot", "blue-ops", "bot"):
        problem(send(server, stranger, "POST", path, outcome), 403)
    for who in ("red-ops", "red-bot", "root"):
        done(server, who, "POST", path, outcome)

    asked = admit(server, "red-bot", execute=True, request_id="call_2")["decision_id"]
    done(server, "red-boss", "POST", f"/decisions/{asked}/approval", {"approve": True})
    problem(send(server, "blue-bot", "GET", f"/decisions/{asked}"), 403)
    stolen = {"system": "bank", "action": RAISE, "execute": True, "approval": asked}
    problem(send(server, "blue-bot", "POST", "/admit", stolen), 403)


@pytest.mark.parametrize(
    ("owner", "overseers"),
    [("red-ops", {"red-boss", "red-ops"}), ("plain-bot", {"boss"}), (None, {"boss"}), ("bot", set())],
    ids=["a team's", "the default team's", "without tokens", "a name that two teams have"],
)
def test_a_decision_that_was_stored_without_a_team_goes_by_its_owner(server, owner, overseers):
    async def ask():
        store = await open_store(server.store)
        try:
            with patch("turnout_gate.live.approvals.DEFAULT_TEAM", None):
                return await Gate(store).approvals.ask("farm", Action("farm/echo", {}), owner=owner, reason="it is old")
        finally:
            await store.close()

    assert who_sees(server, asyncio.run(ask()).decision.decision_id) == {"root", *overseers}


def test_a_tokens_sources_limit_the_calls_and_the_definitions_that_it_answers_for(server):
    async def ask(subject, tool, **who):
        store = await open_store(server.store)
        try:
            return await Gate(store).approvals.ask(subject, Action(tool, {}), reason="it is new", **who)
        finally:
            await store.close()

    for subject, keeper_sees in (("barn", True), ("farm", False)):
        call = asyncio.run(ask(subject, f"{subject}/milk", owner="bot", team="red")).decision.decision_id
        change = asyncio.run(ask(subject, "accept_definitions", owner=DEFINITIONS_OWNER)).decision.decision_id
        assert who_sees(server, change) == {"root", "boss"}
        for each in (call, change):
            assert send(server, "red-barn", "GET", f"/decisions/{each}").is_success == keeper_sees


def test_the_log_keeps_no_credential_of_a_call_that_waited(server):
    with server.gateway.connect("bot") as agent:
        assert "still waiting" in refusal_of(agent.call("farm/echo", mark="with a login", auth="open-sesame"))
    assert "open-sesame" in send(server, "boss", "GET", "/approvals").text  # a person approves what they see
    log = send(server, "root", "GET", "/decisions").text
    assert "with a login" in log and "open-sesame" not in log


def test_what_is_shared_is_changed_only_by_a_token_that_names_it_or_has_no_team(server):
    barn, state = [{"name": "milk", "description": "Milk the cows."}], {"state": GRID["state"]}
    changes = [
        ("PUT", "/catalogs/barn", barn),
        ("PUT", "/systems/plant", GRID),
        ("PUT", "/systems/plant/state", state),
        ("DELETE", "/systems/plant", None),
        ("DELETE", "/catalogs/barn", None),
    ]
    for change in changes:
        assert "shared" in problem(send(server, "red-ops", *change), 403)
        done(server, "red-keeper", *change)
    for who in ("red-ops", "red-keeper"):
        for change in (("PUT", "/catalogs/demo", barn), ("PUT", "/catalogs/demo", []), ("DELETE", "/systems/grid")):
            problem(send(server, who, *change), 403)
    assert "`systems`" in problem(send(server, "red-meter", "PUT", "/systems/grid/state", state), 403)


def routes(server, who):
    queries = (PRIVATE, "refund order 1182", "where is my parcel", "shop/refund_order")
    replies = [done(server, who, "POST", "/route", {"query": query, "preview": True}) for query in queries]
    return [(reply["match"], reply["tools"]) for reply in replies]


def test_a_teams_notes_serve_it_and_neither_reach_nor_move_another(server):
    path, before = "/tools/shop/refund_order", {who: routes(server, who) for who in ("blue-bot", "bot", "red-bot")}
    notes = {"description": "Pay Hargreaves back for an order or a parcel.", "examples": [PRIVATE]}
    assert done(server, "red-ops", "PUT", f"{path}/notes", notes)["notes"] == notes
    for query in (PRIVATE, "shop/refund_order"):
        reply = done(server, "red-bot", "POST", "/route", {"query": query, "k": 100, "include": ["shop/refund_order"]})
        assert (reply["selected"], reply["tools"][0]["description"]) == ("shop/refund_order", notes["description"])
        assert ids(reply).count("shop/refund_order") == 1
    hidden = {"query": PRIVATE, "filters": {"exclude": ["shop/refund_order"]}}
    assert "shop/refund_order" not in ids(done(server, "red-bot", "POST", "/route", hidden))
    assert done(server, "red-bot", "GET", "/tools?search=Hargreaves")["matching"] == 1

    done(server, "blue-ops", "POST", f"{path}/disable")
    assert "Hargreaves" not in json.dumps(routes(server, "blue-bot"))
    done(server, "blue-ops", "POST", f"{path}/enable")
    for who in ("blue-bot", "bot"):
        assert routes(server, who) == before[who]
    for who in ("blue-ops", "root"):
        for page in (path, "/tools?limit=1000", "/notes", "/report", "/calls"):
            assert "Hargreaves" not in send(server, who, "GET", page).text
        assert done(server, who, "GET", "/tools?search=Hargreaves")["matching"] == 0
        done(server, who, "DELETE", f"{path}/notes")
    problem(send(server, "blue-ops", "DELETE", f"{path}/notes?team=red"), 403)
    with Client(server.url, secret("root")) as root:
        assert root.notes(team="red") == {"shop/refund_order": notes}
        root.delete_notes("shop/refund_order", team="red")
    assert routes(server, "red-bot") == before["red-bot"]


def test_a_teams_notes_lie_over_everyones_and_leave_them_whole(server, tmp_path):
    tool, shared = "shop/get_order", {"description": "Everyone's words.", "examples": [f"ask {n}" for n in range(100)]}
    with Client(server.url, secret("root")) as root, Client(server.url, secret("red-ops")) as red:
        root.put_notes(tool, **shared)
        root.put_notes(tool, examples=["ask as blue"], team="blue")
        assert red.put_notes(tool, examples=["ask as red"]).examples[-2:] == ["ask 99", "ask as red"]
        assert red.tool(tool).description == shared["description"] and root.notes()[tool] == shared
        route = red.route("ask as red", include=[tool])
        red.feedback(route.route_id, tool, "success")
        red.report()  # which writes the traffic out
        saved = tmp_path / "tools.jsonl"
        turnout("traffic", tmp_path / "q.csv", "--store", server.store, "--team", "red", "--save-catalog", saved)
        assert "ask as red" in saved.read_text() and "ask as blue" not in saved.read_text()
        red.delete_notes(tool)
        assert "everyone's" in problem(send(server, "red-ops", "DELETE", f"/tools/{tool}/notes"), 403)
        assert red.notes()[tool] == root.notes()[tool] == shared
        red.put_notes(tool, description=shared["description"], examples=["ask 0", "ask as red"])  # as an editor saves
        root.put_notes(tool, description="Corrected.")
        assert red.notes()[tool] == {"description": "Corrected.", "examples": ["ask as red"]}


def test_the_gateway_searches_and_pins_each_teams_own_words(server):
    with server.gateway.connect("red-bot") as red, server.gateway.connect("blue-bot") as blue:
        before = blue.search(PRIVATE)
        notes = {"description": "Photograph Hargreaves.", "examples": [PRIVATE]}
        done(server.gateway, "red-ops", "PUT", "/tools/farm/picture/notes", notes)
        assert red.search(PRIVATE)["tools"][0]["description"] == notes["description"]
        assert red.tools()["farm__picture"].description == notes["description"]
        assert blue.search(PRIVATE) == before and "Hargreaves" not in blue.tools()["farm__picture"].description
