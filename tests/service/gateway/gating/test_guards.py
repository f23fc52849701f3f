"""Guards from the config and from a copied client's file: each way to call a tool, and guards that name no tool."""

import json
from types import SimpleNamespace

import pytest

from tests.support.gated_gateway import Person, refusal_of
from tests.support.machine import ROOT, wait_for
from tests.support.mcp_peers import Switch, connected, faulty, in_process, third_party, words_of
from tests.support.rest_servers import Recorder
from turnout.config.gateway import GatewayConfig
from turnout.gateway.gating.guards import Guards
from turnout.gateway.gating.strays import Names
from turnout.gateway.servers import read_servers
from turnout.gateway.servers.permissions import Verdict

FILES = ["read_file", "write_file", "make_dir"]
LISTED = {"files": FILES, "git": ["read_log", "push"]}


@pytest.fixture
def fates(tmp_path):
    """What becomes of each tool of `LISTED`, in order. Those that begin with `read` are read-only."""

    def fates(config=None, entry=None, top=None, listed=LISTED, former=None):
        servers = {name: {"command": "x"} for name in listed}
        servers["files"] |= entry or {}
        (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers} | (top or {})))
        guards = Guards(GatewayConfig(**config or {}), read_servers(tmp_path / "mcp.json"))
        guards.review(Names(listed, former or {}, ()))

        def fate(server, tool):
            ruling = guards.ruling(server, tool, read_only=(read_only := tool.startswith("read")))
            return "deny" if ruling.verdict == Verdict.DENY else "ask" if ruling.asks(read_only=read_only) else "run"

        return " ".join(fate(server, tool) for server, tools in listed.items() for tool in tools)

    return fates


@pytest.mark.parametrize(("key", "held"), [("deny", "deny"), ("approve", "ask")])
@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("files/write_file", "run HELD run run run"),
        *(
            (respelt, "run HELD run run run")
            for respelt in (
                *("files/Write_file", "files/writeFile", "files/write-file ", "files/files__write_file"),
                *("files/WRITE_*", "*/Write_file", "write_*", "files__write*", "mcp__files__write*"),
            )
        ),
        ("files/wirte_file", "run HELD ask run run"),
        ("files/write", "run HELD ask run run"),
        ("files/wirte_*", "run HELD ask run run"),
        ("files/raed_file", "HELD ask ask run run"),
        ("files/obliterate", "run ask ask run run"),
        ("git/write_file", "run HELD run run ask"),
        ("*/wirte_*", "run HELD ask run ask"),
        ("*/obliterate_*", "run ask ask run ask"),
    ],
)
def test_a_guard_that_names_no_tool_holds_what_it_may_mean(fates, caplog, key, held, written, expected):
    assert fates({key: [written]}) == expected.replace("HELD", held)
    assert (f"gateway.{key} names {written}, which is no tool" in caplog.text) == (written != "files/write_file")


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"entry": {"disabledTools": ["Write_file"]}}, "run deny run run run"),
        ({"entry": {"excludeTools": ["wirte_file"]}}, "run deny ask run run"),
        ({"entry": {"disabledTools": ["obliterate"]}}, "run ask ask run run"),
        ({"entry": {"tools": {"Read_file": {"approval_mode": "prompt"}}}}, "ask run run run run"),
        ({"top": {"permissions": {"deny": ["mcp__Files__Write_file"]}}}, "run deny run run run"),
        ({"top": {"permissions": {"ask": ["mcp__files__raed_file"]}}}, "ask ask ask run run"),
        ({"top": {"tools": {"files_wirte_file": False}}}, "run deny ask run run"),
        ({"top": {"permissions": {"deny": ["Bash(git push:*)", "Read(./files/*)", "mcp__slack__post"]}}}, None),
        ({"entry": {"alwaysAllow": ["*", "gone"], "includeTools": ["*", "gone"]}}, None),
        ({"config": {"gates": {"files/raed_file": "disk"}, "exempt": ["files/*"]}}, "deny deny deny run run"),
        ({"config": {"gates": {"files/Make_dir": "disk"}, "exempt": ["files/*"]}}, "run deny deny run run"),
    ],
)
def test_so_do_those_of_the_servers_file_and_of_gates(fates, where, expected):
    assert fates(**where) == (expected or "run run run run run")


def test_a_guard_for_a_server_that_has_listed_nothing_holds_up_no_other(fates, caplog):
    assert fates({"deny": ["db/drop_table", "*/drop_*"]}, listed=LISTED | {"db": []}) == "run run run run run"
    caplog.clear()
    assert (
        fates({"deny": ["*/wirte_file"]}, listed=LISTED | {"db": []}, former={"db": {"wirte_file": False}}).count("run")
        == 5
    )
    assert not caplog.text


@pytest.mark.parametrize(("read_only", "expected"), [(False, "ask run run"), (True, "ask ask run")])
def test_a_renamed_tool_may_be_any_of_its_kind_on_its_own_server(fates, read_only, expected):
    listed, former = {"files": ["store", "read"], "disk": ["keys"]}, {"files": {"keys": read_only}}
    assert fates({"deny": ["files/keys"]}, listed=listed, former=former) == expected


API = {
    "openapi": "3.1.0",
    "paths": {"/pets": {method: {"operationId": f"{method}_pets"} for method in ("get", "post", "put", "delete")}},
}
CONFIG = f"""
simulators.quota.factory = "{ROOT}/tests/support/quota_simulator.py:Quota"
systems.disk = {{ simulator = "quota", state = {{}} }}
gateway.refresh_s = 0.2
gateway.pin = ["files/write_file", "files/move_file"]
gateway.deny = ["typo/Echo", "late/wipe", "off/anything"]
gateway.gates."plant/echo" = {{ system = "disk", action = "wait" }}
"""


@pytest.fixture(scope="module")
def rig(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("guards")
    (folder / "api.json").write_text(json.dumps(API))
    (folder / "late.tools").write_text('[{"name": "wipe"}]')
    late, person = Switch(folder / "switch", faulty(folder / "late")), Person()
    late.off()
    with Recorder() as api:
        servers = {
            "files": third_party("filesystem", folder) | {"alwaysAllow": ["create_directory"]},
            "api": {"openapi": "api.json", "baseUrl": api.url, "autoApprove": ["put_pets"]},
            "plant": faulty(folder / "plant") | {"tools": {"echo": {"approval_mode": "prompt"}}},
            "typo": faulty(folder / "typo"),
            "late": late.entry,
            "off": {"command": "x", "disabled": True},
        }
        rules = {"deny": ["mcp__files__move_file", "mcp__api__delete_*"], "ask": ["mcp__files__get_file_info"]}
        gateway = in_process(folder, servers, CONFIG, encoder, beside={"permissions": rules})
        with connected(gateway, elicitation_callback=person) as agent:
            yield SimpleNamespace(**locals())


def test_what_the_client_asked_about_is_asked_about_however_it_is_called(rig):
    file = rig.folder / "new.txt"
    write = {"path": str(file), "content": "Hi"}
    calls = [
        ("call_tool", {"name": "files/write_file", "arguments": write}),
        ("files__write_file", write),
        ("call_read_only_tool", {"name": "files/get_file_info", "arguments": {"path": str(rig.folder)}}),
        ("call_tool", {"name": "api/post_pets"}),
        ("call_tool", {"name": "plant/echo"}),
    ]
    for call in calls:
        rig.person.answers = ["decline"]
        assert "a person denied it" in refusal_of(rig.agent.use(*call))
    assert not file.exists() and not (rig.folder / "plant").exists()
    assert "under alwaysAllow, asks before a tool that isn't read-only" in rig.person.asked[0]
    for call in calls:
        rig.person.answers = [{"approve": True}]
        assert not rig.agent.use(*call).is_error and not rig.person.answers
    assert file.read_text() == "Hi"


def test_what_it_denied_is_denied_and_the_rest_runs_unasked(rig):
    asked = len(rig.person.asked)
    for tool in ("files/move_file", "api/delete_pets"):
        assert "the servers file, under permissions.deny, denies it" in refusal_of(rig.agent.call(tool))
    assert "files__move_file" not in rig.agent.tools() and rig.agent.use("files__move_file", {}).is_error
    assert "files/move_file" not in rig.agent.found("move or rename a file")
    for tool in ("files/create_directory", "files/list_directory"):
        assert not rig.agent.call(tool, path=str(rig.folder / "made")).is_error
    for tool in ("api/get_pets", "api/put_pets", "typo/picture"):
        assert not rig.agent.call(tool).is_error
    assert len(rig.person.asked) == asked


def test_a_misspelt_guard_refuses_its_tool_and_says_why(rig):
    said = refusal_of(rig.agent.call("typo/echo"))
    assert "gateway.deny names typo/Echo, which is no tool (the nearest ids are typo/echo)" in said


def test_a_guard_holds_when_its_server_starts_late_and_then_renames_the_tool(rig):
    rig.late.on()
    wait_for(lambda: words_of(rig.agent.call("late/echo")) == "echo")
    assert "on the deny list" in refusal_of(rig.agent.call("late/wipe"))
    (rig.folder / "next").write_text('[{"name": "purge"}]')
    (rig.folder / "next").replace(rig.folder / "late.tools")
    wait_for(lambda: "late/purge" in rig.agent.found("purge"))
    rig.person.answers = ["decline"]
    assert "a person denied it" in refusal_of(rig.agent.call("late/purge"))
    assert "gateway.deny names late/wipe, which is no tool" in rig.person.asked[-1].lower()
    assert "purge" not in (rig.folder / "late").read_text()
