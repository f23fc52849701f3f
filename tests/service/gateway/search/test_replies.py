"""What a search says when the tool for it is out, through a real gateway."""

import asyncio

import pytest

from tests.support.machine import missing, wait_for
from tests.support.mcp_peers import Switch, connected, in_process, third_party, words_of
from turnout.gateway.providers import sandbox

CONFIG = """
[gateway.local."disk/read_note"]
description = "Read a note"
command = ["sh", "-c", '''cat "$(cut -d'"' -f4)"''']
read_only = true

[gateway.local."disk/list_backups"]
description = "List the backups"
command = ["no-such-program"]
read_only = true

[gateway.local."disk/delete_backups"]
description = "Delete the backups"
command = ["true"]
"""


@pytest.fixture(scope="module")
def rig(tmp_path_factory, encoder):
    if problem := asyncio.run(sandbox.problem()):
        missing(problem)
    folder = tmp_path_factory.mktemp("searches")
    clocks = {name: Switch(folder / name, third_party("time")) for name in ("east", "west")}
    with connected(in_process(folder, {name: one.entry for name, one in clocks.items()}, CONFIG, encoder)) as agent:
        wait_for(lambda: (agent.use("search_tools", {"query": "a"}).structured_content or {}).get("tools"), 280)
        yield agent, clocks


def test_wrong_paths_dont_hold_a_local_tool_back(rig):
    agent, _ = rig
    for number in range(4):
        assert agent.found("read a note")[0] == "disk/read_note"
        result = agent.call("disk/read_note", path=f"/no/note-{number}")
        assert result.is_error and "No such file" in words_of(result)
    assert not agent.search("read a note").keys() & {"unavailable", "note"}


def test_the_agent_is_told_that_a_broken_tool_is_down(rig):
    agent, _ = rig
    for _ in range(3):
        assert agent.found("list the backups")[0] == "disk/list_backups"
        assert agent.call("disk/list_backups").is_error
    assert agent.search("list the backups")["note"].startswith("disk/list_backups, the best match, is down. No other")


def test_the_agent_is_told_that_its_tools_server_is_down(rig):
    agent, clocks = rig
    first, second = agent.found("what is the current time?")[:2]
    for tool, ending in ((first, f"{second} does the same job."), (second, "Tell the user so.")):
        clocks[server := tool.partition("/")[0]].off()
        wait_for(lambda: server in agent.search("a").get("servers_down", ()))
        reply = agent.search("what is the current time?")
        assert reply["note"].startswith(f"{first}, the best match, is down") and reply["note"].endswith(ending)
        assert tool not in [found["id"] for found in reply["tools"]]
