"""What ordinary use of the gateway teaches, on the real filesystem server."""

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
