"""One gateway in front of servers that say odd things. None may lose its other tools, or hurt another server."""

import json
import time
from types import SimpleNamespace

import pytest

from tests.support.mcp_peers import connected, faulty, in_process, words_of

LIMIT = 100_000
OUTPUTS = {
    "anything": ({}, {"a": 1}),
    "array": ({"type": "array"}, [1, 2]),
    "reference": ({"$ref": "#/$defs/one", "$defs": {"one": {"type": "object"}}}, {"a": 1}),
    "elsewhere": ({"$ref": "other.json"}, {"a": 1}),
    "php": ({"type": "object", "properties": []}, {}),
    "listed": ([], {}),
    "nothing": (None, {}),
}
INPUTS = {
    "php": {"type": "object", "properties": []},
    "go": {"type": "object", "properties": None, "required": None},
    "untyped": {"properties": {"a": []}},
    "absent": None,
    "dialect": {"$schema": "http://json-schema.org/draft-04/schema#", "properties": {"a": {"required": True}}},
}
NULLABLE = {
    "plain": {"type": "string", "nullable": True},
    "choice": {"type": "string", "enum": ["a"], "nullable": True},
    "deep": {"type": "array", "items": {"type": "integer", "nullable": True}},
    "strict": {"type": "string"},
}
TOOLS = [
    *({"name": f"out_{name}", "outputSchema": schema} for name, (schema, _) in OUTPUTS.items()),
    *({"name": f"in_{name}", "inputSchema": schema} for name, schema in INPUTS.items()),
    {"name": "nullable", "inputSchema": {"type": "object", "properties": NULLABLE}},
    {"name": "odata", "inputSchema": {"allOf": [{"properties": {"$top": {"const": 3}}, "required": ["$top"]}]}},
    {"name": "halved", "description": "Draw an emoji \ud83d", "annotations": {"title": "\ude00"}},
    {"name": "verbose", "description": "Water the orchids. " * 250_000},
    {
        "name": "wide",
        "description": "Fill in the census",
        "inputSchema": {"properties": {"a": {"enum": [f"{n:99}" for n in range(999)]}}},
    },
    {"name": "as_task", "execution": {"taskSupport": "required"}},
    {"name": "either_way", "execution": {"taskSupport": "optional"}},
    {"name": "hinted", "description": "Inspect a beehive", "annotations": {"readOnlyHint": "yes", "title": 7}},
    {"name": 7},
]


@pytest.fixture(scope="module")
def rig(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("odd")
    (folder / "odd.tools").write_text(json.dumps(TOOLS))
    servers = {"odd": faulty(folder / "odd"), "good": faulty(folder / "good"), "blank": {"type": "http", "url": ""}}
    config = (
        f"gateway.max_result_bytes = {LIMIT}\ngateway.max_result_tokens = 0\n"
        'gateway.pin = ["odd/count", "odd/out_array", "odd/in_go", "odd/odata"]'
    )
    with connected(in_process(folder, servers, config, encoder)) as agent:
        assert "servers_down" not in agent.search("ready")
        yield SimpleNamespace(agent=agent, folder=folder)


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_odd_output_schema_is_offered_and_its_result_arrives(rig, name):
    value = OUTPUTS[name][1]
    result = rig.agent.call(f"odd/out_{name}", result={"content": [], "structuredContent": value})
    assert (result.is_error, result.structured_content) == (False, value)


def test_an_odd_output_schema_is_still_checked(rig):
    assert "breaks its schema" in words_of(rig.agent.call("odd/out_array", result={"structuredContent": {}}))


@pytest.mark.parametrize("name", [*(f"in_{name}" for name in INPUTS), "either_way", "hinted"])
def test_an_odd_definition_is_offered(rig, name):
    assert words_of(rig.agent.call(f"odd/{name}", a=1)) == name


def test_odd_tools_can_be_pinned(rig):
    assert {"odd__out_array", "odd__in_go"} < rig.agent.tools().keys()


def test_a_pinned_tool_is_valid_for_any_api_and_its_keys_map_back(rig):
    schema = rig.agent.tools()["odd__odata"].input_schema
    assert schema == {"type": "object", "properties": {"top": {"const": 3}}, "required": ["top"]}
    assert words_of(rig.agent.use("odd__odata", {"top": 3})) == "odata"
    assert words_of(rig.agent.call("odd/odata", **{"$top": 3})) == "odata"


def test_a_hint_that_is_no_boolean_makes_no_tool_read_only(rig):
    assert "isn't marked read-only" in words_of(rig.agent.use("call_read_only_tool", {"name": "odd/hinted"}))


def test_a_tool_that_needs_a_task_is_not_offered_by_a_server_that_runs_none(rig):
    assert "There is no tool" in words_of(rig.agent.call("odd/as_task"))


def test_nullable_takes_null(rig):
    assert words_of(rig.agent.call("odd/nullable", plain=None, deep=[1, None])) == "nullable"
    for wrong in ({"strict": None}, {"plain": 7}, {"choice": "b"}):
        assert "arguments are wrong" in words_of(rig.agent.call("odd/nullable", **wrong))


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (r"a\ud83d", "a\ufffd"),
        (r"\uDE00\uD83Db", "\ufffd\ufffdb"),
        (r"\ud83d\ude00 \\ud83d", "😀 \\ud83d"),
        ("caf\xe9", "caf\ufffd"),  # not UTF-8
    ],
)
def test_half_a_character_in_a_result_is_replaced(rig, written, read):
    result = f'{{"content": [{{"type": "text", "text": "{written}"}}], "structuredContent": {{"{written}": 1}}}}'
    result = rig.agent.call("odd/echo", written=result)
    assert (words_of(result), result.structured_content) == (read, {read: 1})


def test_half_a_character_in_a_description_is_replaced(rig):
    assert rig.agent.search("draw an emoji")["tools"][0]["description"] == "Draw an emoji \ufffd"


@pytest.mark.parametrize(
    ("query", "tool", "note"), [("water orchids", "verbose", "[cut"), ("census", "wide", "outline")]
)
def test_a_huge_definition_is_cut_and_its_tool_works(rig, query, tool, note):
    reply = rig.agent.search(query)
    assert reply["tools"][0]["id"] == f"odd/{tool}" and note in str(reply["tools"][0]) and len(str(reply)) < 12_000
    assert words_of(rig.agent.call(f"odd/{tool}", a=f"{998:99}")) == tool


@pytest.mark.parametrize(
    ("before", "after", "is_text"),
    [
        ('{"content":[{"type":"text","text":"', '"}]}', True),
        ('{"content":[{"type":"resource","resource":{"uri":"a:b","text":"', '"}}]}', True),
        ('{"content":[{"type":"image","mimeType":"image/png","data":"', '"}]}', False),
        ('{"content":[],"structuredContent":{"rows":"', '"}}', False),
    ],
    ids=["text", "resource", "image", "structured"],
)
@pytest.mark.parametrize("megabytes", [1, 34])  # past the user's limit, and past the one on what is read at all
def test_past_the_limit_text_is_cut_and_the_rest_is_an_error_that_says_it_ran(rig, before, after, is_text, megabytes):
    result = rig.agent.call("odd/echo", flood=[before, after, megabytes])
    assert result.is_error != is_text and "odd/echo ran" in words_of(result) and "100,000 bytes" in words_of(result)
    assert (0.99 * LIMIT if is_text else 0) < len(result.model_dump_json()) < LIMIT + 1000
    assert words_of(rig.agent.call("odd/echo")) == "echo"


def test_a_pinned_tools_client_takes_a_cut_result(rig):
    result = rig.agent.use("odd__count", {"flood": ['{"content":[],"structuredContent":{"count":1,"a":"', '"}}', 1]})
    assert result.is_error and "odd/count ran" in words_of(result)


def test_a_server_that_announces_changes_without_end_is_paced_and_holds_up_no_search(tmp_path, encoder):
    servers = {"restless": faulty(tmp_path / "calls", "restless")}
    began = time.monotonic()
    with connected(in_process(tmp_path, servers, "", encoder)) as agent:
        listings = 0
        while listings < 6:
            reply = agent.search("tell the time")
            assert reply["tools"][0]["id"] == "restless/clock" and "note" not in reply
            listings = (tmp_path / "calls.listings").stat().st_size
            time.sleep(0.05)
        assert listings < 8 + time.monotonic() - began
