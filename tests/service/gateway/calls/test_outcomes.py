"""What ordinary use of the gateway teaches, on the real filesystem and git servers."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.support.mcp_peers import connected, gateway_entry, third_party

RENAMES = ["rename notes.txt to todo.txt", "call the file notes.txt todo.txt from now on", "change a text file's name"]
LIST = "list the files in a directory"
SHOP = """
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

shop = MCPServer("shop")

@shop.tool()
def stock(item: str) -> str:
    raise ToolError("backend is down")

@shop.tool()
def invoice(path: str) -> str:
    return open(path).read()  # the SDK masks the exception's words

shop.run()
"""


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    servers = {"files": third_party("filesystem", folder), "shop": {"command": sys.executable, "args": ["-c", SHOP]}}
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    servers["git"] = third_party("git")
    with connected(gateway_entry(folder, servers, "gateway.start_wait_s = 40"), folder / "log") as agent:
        yield SimpleNamespace(agent=agent, folder=folder)


def test_mistyped_paths_hide_nothing(desk):
    before = desk.agent.found(LIST)
    for tool, count in (
        ("files/list_directory", 20),
        ("files/read_text_file", 7),
        ("files/get_file_info", 7),
        ("shop/invoice", 20),
    ):
        for n in range(count):
            desk.agent.search(LIST if "list" in tool else tool.partition("/")[2])
            assert desk.agent.call(tool, path=str(desk.folder / f"typo-{n}")).is_error
    reply = desk.agent.search(LIST)
    assert [tool["id"] for tool in reply["tools"]] == before and "unavailable" not in reply
    assert desk.agent.found("invoice")[0] == "shop/invoice"


def test_running_a_tool_five_times_puts_it_first(desk):
    rename = next(query for query in RENAMES if "files/move_file" in desk.agent.found(query)[1:])
    for n in range(5):
        (desk.folder / "notes.txt").touch()
        desk.agent.search(rename)
        paths = {"source": str(desk.folder / "notes.txt"), "destination": str(desk.folder / f"todo-{n}.txt")}
        assert not desk.agent.call("files/move_file", **paths).is_error
    assert desk.agent.found(rename)[0] == "files/move_file"


def test_a_dead_back_end_is_held_though_all_its_calls_follow_one_search(desk):
    assert desk.agent.found("stock")[0] == "shop/stock"
    for _ in range(20):
        assert desk.agent.call("shop/stock", item="tea").is_error
    assert [held["id"] for held in desk.agent.search("stock")["unavailable"]] == ["shop/stock"]


def test_an_agent_that_reads_before_it_edits_keeps_the_editor_first(desk):
    note = desk.folder / "draft.txt"
    for n in range(6):
        note.write_text("old", encoding="utf-8")
        assert desk.agent.found("edit a file")[0] == "files/edit_file"
        assert not desk.agent.call("files/read_text_file", path=str(note)).is_error
        if n % 2:
            desk.agent.search("make a line-based edit")
        edits = [{"oldText": "old", "newText": "new"}]
        assert not desk.agent.call("files/edit_file", path=str(note), edits=edits).is_error
    assert desk.agent.found("edit a file")[:2] == ["files/edit_file", "files/read_text_file"]


def test_ten_commits_show_the_tools_of_a_commit_together(desk):
    repository = {"repo_path": str(desk.folder)}
    for n in range(10):
        (desk.folder / "work.txt").write_text(str(n), encoding="utf-8")
        desk.agent.search("commit my changes")
        assert not desk.agent.call("git/git_diff_unstaged", **repository).is_error
        desk.agent.search("stage files")
        assert not desk.agent.call("git/git_add", files=["work.txt"], **repository).is_error
        assert not desk.agent.call("git/git_commit", message=f"Step {n}", **repository).is_error
    first, *others = desk.agent.found("commit my changes")
    assert first == "git/git_commit" and {*others[:2]} == {"git/git_add", "git/git_diff_unstaged"}
    assert desk.agent.found("stage files")[0] == "git/git_add"
