"""Searches that spare the agent's context: repeats in brief, a server's list, and the way to a database."""

import json
import sqlite3
from contextlib import closing

import jsonschema
import pytest

from tests.support.mcp_peers import connected, faulty, in_process, third_party, words_of

GUIDE = "Always feed the animals before noon. " * 40
MANY = [{"name": f"pen_{number:03}", "description": f"Open pen {number}. Mind the gate."} for number in range(150)]
HUGE = {"type": "object", "properties": {f"p{n}": {"description": "How the shearing goes. " * 9} for n in range(30)}}
SHEARING = [{"name": f"shear_{n}", "description": "Shear an alpaca", "inputSchema": HUGE} for n in range(3)]


@pytest.fixture(scope="module")
def agent(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("less")
    (folder / "farm.tools").write_text(json.dumps(MANY + SHEARING))
    (folder / "farm.about").write_text(json.dumps({"instructions": GUIDE}))
    with closing(sqlite3.connect(folder / "shop.db")) as shop:
        shop.executescript("create table Customer (id); create table InvoiceLine (id); create table subscriptions (id)")
    servers = {"files": third_party("filesystem", folder), "farm": faulty(folder / "farm")}
    config = f"""gateway.deny = ["files/move_file"]\ngateway.max_result_tokens = 2500
        databases.shop.url = "sqlite:///{folder}/shop.db" """
    with connected(in_process(folder, servers, config, encoder)) as agent:
        assert "servers_down" not in agent.search("shop/query")
        yield agent


def listed(agent, **arguments):
    return agent.use("search_tools", arguments).structured_content


def test_a_repeat_is_brief_and_still_enough_for_a_call(agent):
    first, again = (agent.search("read a text file") for _ in range(2))
    assert "hint" not in first and "search for the tool's id" in again["hint"]
    assert again["tools"][0] == first["tools"][0] and len(str(again)) < 0.7 * len(str(first))
    for whole, brief in zip(first["tools"][1:], again["tools"][1:], strict=True):
        assert brief["brief"] and whole["description"].startswith(brief["description"])
        assert (brief["id"], brief.get("read_only")) == (whole["id"], whole.get("read_only"))
        jsonschema.Draft202012Validator.check_schema(outline := brief["input_schema"])
        assert outline["properties"].keys() == whole["input_schema"]["properties"].keys()
        assert outline.get("required") == whole["input_schema"].get("required")


def test_a_client_that_has_forgotten_gets_all_of_it_by_the_id(agent):
    agent.search("open a pen")
    again = agent.search("open a pen")
    assert again["instructions"]["farm"].endswith("[shortened]") and "instructions" in again["hint"]
    for _ in range(2):
        by_id = agent.search("farm/pen_077")
        assert [tool["description"] for tool in by_id["tools"]] == ["Open pen 77. Mind the gate."]
        assert by_id["instructions"] == {"farm": GUIDE}
    assert len(agent.found("farm/pen_077", server="files")) > 1  # and not one other tool, as if it were that one
    assert "give search_tools its id" in words_of(agent.call("files/read_text_file"))


def test_each_steps_best_tool_is_always_whole(agent):
    for _ in range(2):
        tools = agent.search("", steps=["create a directory", "get a file's metadata"])["tools"]
        assert not any("brief" in tool for tool in tools[:2])
    assert all("brief" in tool for tool in tools[2:])


def test_definitions_that_would_overfill_a_reply_are_brief(agent):
    assert ["brief" in tool for tool in agent.search("shear an alpaca")["tools"][:3]] == [False, True, True]


def test_a_server_is_listed_without_what_may_not_run(agent):
    reply = listed(agent, server="Files")
    tools = {tool["id"]: tool for tool in reply["tools"]}
    assert reply["total"] == len(tools) > 10 and "files/move_file" not in tools and "next_offset" not in reply
    assert tools["files/read_text_file"].keys() == {"id", "description", "read_only"}
    assert listed(agent, server="files", query=" ") == reply
    assert "files, farm, shop" in words_of(agent.use("search_tools", {}))


def test_a_long_list_comes_in_pages(agent):
    pages = [listed(agent, server="farm")]
    while "next_offset" in pages[-1]:
        pages.append(listed(agent, server="farm", offset=pages[-1]["next_offset"]))
    ids = [tool["id"] for page in pages for tool in page["tools"]]
    assert len(pages) > 1 and len(ids) == len(set(ids)) == pages[0]["total"] == 162


@pytest.mark.parametrize(
    ("query", "server"),
    [
        ("refund invoice 98 for a customer", None),
        ("cancel Ada's subscription", None),
        ("who spent the most last year?", "shop"),
        ("给这位顾客退款", "shop"),
    ],
)
def test_a_business_request_leads_to_the_database(agent, query, server):
    reply = agent.search(query, server=server)
    assert {"shop/describe_schema", "shop/query", "shop/execute"} <= {tool["id"] for tool in reply["tools"]}
    assert reply["match"] != "none" and "tell the user" not in reply.get("note", "").lower()


def test_a_database_doesnt_crowd_out_other_tools_and_is_named_when_none_fits(agent):
    assert "shop/execute" not in agent.found("create a directory called invoices")
    reply = agent.search("book a dentist's appointment for my grandmother")
    assert reply["match"] == "none" and "shop/describe_schema" in reply["note"]
