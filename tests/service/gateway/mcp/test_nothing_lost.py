"""What a client would lose by putting one server in place of several: names, hints, resources and questions."""

import base64
import gzip
from types import SimpleNamespace

import pytest
from mcp import MCPError, types

from tests.support.machine import ROOT, wait_for
from tests.support.mcp_peers import ANSWERS, connected, faulty, in_process, third_party, words_of

DOCUMENT = "demo://resource/static/document/features.md"


@pytest.fixture(scope="module")
def rig(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("whole")
    (folder / "note.txt").write_text("Hello")
    servers = {name: third_party("everything") for name in ("first", "second")}
    servers |= {"files": third_party("filesystem", folder), "faulty": faulty(folder / "calls")}
    config = 'gateway.pin = ["files/write_file"]\ngateway.max_result_bytes = 5000'
    with connected(
        in_process(folder, servers, config, encoder), elicitation_callback=ANSWERS["elicitation_callback"]
    ) as agent:
        assert "servers_down" not in agent.search("ready")
        yield SimpleNamespace(agent=agent, folder=folder)


def test_a_client_can_tell_what_needs_asking(rig):
    hints = {name: tool.annotations for name, tool in rig.agent.tools().items()}
    read_only = [name for name, one in hints.items() if one.read_only_hint]
    assert read_only == ["search_tools", "call_read_only_tool", "read_result"]
    assert [name for name, one in hints.items() if one.destructive_hint] == ["call_tool", "files__write_file"]
    found = {tool["id"]: tool for tool in rig.agent.search("write a new file")["tools"]}
    assert found["files/write_file"]["annotations"]["destructiveHint"] is True


@pytest.mark.parametrize("name", ["files/write_file", "files__write_file", "faulty/echo"])
def test_the_read_only_tool_runs_nothing_that_is_not_marked_so(rig, name):
    def run(name, **arguments):
        return words_of(rig.agent.use("call_read_only_tool", {"name": name, "arguments": arguments}))

    assert "isn't marked read-only" in run(name, path=f"{rig.folder}/note.txt", content="gone")
    assert run("files/read_text_file", path=f"{rig.folder}/note.txt") == "Hello"
    assert not (rig.folder / "calls").exists()


def test_the_agent_is_told_of_the_servers_and_when_nothing_matches(rig):
    for text in (rig.agent.client.instructions, rig.agent.tools()["search_tools"].description):
        assert "first, second, files, faulty" in text
    reply = rig.agent.search("book a dentist's appointment for my grandmother")
    assert reply["match"] == "none" and list(reply["servers"]) == ["first", "second", "files", "faulty"]
    assert rig.agent.search("create a directory")["match"] != "none"


def test_a_search_takes_a_server_and_steps(rig):
    reply = rig.agent.search("add two numbers", server=" Second")
    assert reply["tools"][0]["id"] == "second/get-sum" and list(reply["instructions"]) == ["second"]
    steps = ["rename a file", "take a screenshot", "count sheep"]
    assert {"files/move_file", "faulty/picture", "faulty/count"} < set(rig.agent.found("do my chores", steps=steps))
    assert "There are: first" in words_of(rig.agent.use("search_tools", {"query": "add", "server": "third"}))


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("move_file", "files/move_file"),
        ("files.moveFile", "files/move_file"),
        ("fs/move_file", "files/move_file"),
        ("files/mvoe_file", "files/move_file"),
        ("get_sum", "first/get-sum"),
    ],
)
def test_a_bare_or_misspelt_name_gets_the_nearest_ids(rig, name, nearest):
    refused = rig.agent.call(name)
    assert refused.is_error and nearest in words_of(refused).partition("The nearest ids are")[2]
    with pytest.raises(MCPError, match=nearest):
        rig.agent.use(name, {})


def test_two_servers_may_have_one_uri_and_one_prompt(rig):
    uris = [resource.uri for resource in rig.agent.do("list_resources").resources]
    assert {DOCUMENT, f"turnout://second/{DOCUMENT}"} < set(uris) and len(set(uris)) == len(uris)
    with pytest.raises(MCPError, match="first__simple-prompt or second__simple-prompt"):
        rig.agent.do("get_prompt", "simple-prompt")

    def zipped(server):
        arguments = {"name": "same.gz", "data": f"data:text/plain,{server}"}
        [link] = rig.agent.call(f"{server}/gzip-file-as-resource", **arguments).content
        return link.uri

    links = {server: zipped(server) for server in ("second", "first")}
    wait_for(lambda: str(rig.agent.do("list_resources")).count("session/same.gz'") == 2)
    for server, uri in links.items():
        assert gzip.decompress(base64.b64decode(rig.agent.do("read_resource", uri).contents[0].blob)).decode() == server


def test_a_resource_past_the_limit_is_cut(rig):
    [part] = rig.agent.do("read_resource", DOCUMENT).contents
    assert part.text.endswith("limit of 5,000 bytes.]") and len(part.text) < 5100


def test_a_question_waits_for_its_answer_and_holds_up_no_other_call(rig):
    asking = {"name": "call_tool", "arguments": {"name": "first/trigger-elicitation-request"}}
    request = types.CallToolRequest(params=types.CallToolRequestParams(**asking))
    asked = rig.agent.send(request, types.InputRequiredResult)
    assert "still here" in words_of(rig.agent.call("first/echo", message="still here"))
    answers = {key: types.ElicitResult(action="cancel") for key in asked.input_requests}
    again = {"input_responses": answers, "request_state": asked.request_state}
    assert "cancelled" in words_of(rig.agent.use(*asking.values(), **again))
    with pytest.raises(MCPError, match="has ended"):
        rig.agent.use(*asking.values(), **again)


def test_a_gated_server_can_ask_nothing(tmp_path, encoder, remote):
    config = f"""
    simulators.quota.factory = "{ROOT}/tests/support/quota_simulator.py:Quota"
    systems.disk = {{ simulator = "quota", state = {{}} }}
    gateway.gates."remote/greet" = {{ system = "disk", action = "wait" }}
    """
    with connected(in_process(tmp_path, {"remote": remote.entry()}, config, encoder), **ANSWERS) as agent:
        assert "needs an answer from the user" in words_of(agent.call("remote/greet"))


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_modern_servers_questions_and_logs_reach_either_client(tmp_path, encoder, remote, mode):
    logged = []

    async def note(entry):
        logged.append((entry.logger, entry.data))

    gateway = in_process(tmp_path, {"remote": remote.entry()}, "", encoder)
    with connected(gateway, mode=mode, logging_callback=note, log_level="info", **ANSWERS) as agent:
        assert words_of(agent.call("remote/greet")) == "hello Ada, able"
        assert words_of(agent.call("remote/consult")) == "Hi in file:///srv"
        assert wait_for(lambda: logged) == [("remote", "using [secret]")]


def test_a_modern_clients_roots_reach_a_server_that_asks_at_its_start(tmp_path, encoder):
    async def list_roots(_):
        return types.ListRootsResult(roots=[types.Root(uri=(tmp_path / "project").as_uri())])

    (tmp_path / "project").mkdir()
    gateway = in_process(tmp_path, {"files": third_party("filesystem")}, "", encoder)
    with connected(gateway, list_roots_callback=list_roots) as agent:
        assert wait_for(lambda: "project" in words_of(agent.call("files/list_allowed_directories")))


@pytest.mark.parametrize(("revision", "kinds"), [("2024-11-05", "text resource"), ("2025-03-26", "text audio")])
def test_a_result_is_made_to_fit_an_old_revision(tmp_path, encoder, monkeypatch, revision, kinds):
    monkeypatch.setattr("mcp.client.session.LATEST_HANDSHAKE_VERSION", revision)
    link = {"type": "resource_link", "uri": "file:///a.txt", "name": "a"}
    sound = {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"}
    with connected(in_process(tmp_path, {"one": faulty(tmp_path / "calls")}, "", encoder), mode="legacy") as agent:
        assert agent.client.protocol_version == revision
        result = agent.call("one/echo", result={"content": [link, sound]})
        assert [block.type for block in result.content] == kinds.split() and "file:///a.txt" in words_of(result)
        assert words_of(agent.call("one/echo", result={"structuredContent": {"a": 1}})) == '{"a":1}'
