import json

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnout.catalog.documents import document
from turnout.catalog.importers import formats
from turnout.catalog.importers.entries import mcp_tool
from turnout.catalog.importers.formats import read_catalog
from turnout.catalog.tool import Tool
from turnout.errors import Invalid, TooLarge
from turnout.limits import MAX_DEPTH

SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
NAMED = {"name": "refund", "description": "Refund an order"}
MCP = NAMED | {"inputSchema": SCHEMA}
FUNCTION = NAMED | {"parameters": SCHEMA}
OWN = NAMED | {"input_schema": SCHEMA}
REFUND = Tool("shop/refund", "refund", "shop", "Refund an order", SCHEMA)


def read(content):
    return read_catalog((content if isinstance(content, str) else json.dumps(content)).encode(), "shop")


@pytest.mark.parametrize(
    "content",
    [
        pytest.param([MCP], id="bare MCP"),
        pytest.param({"tools": [MCP], "nextCursor": None}, id="wrapped MCP"),
        pytest.param({"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP]}}, id="JSON-RPC"),
        pytest.param(f"event: message\ndata: {json.dumps({'result': {'tools': [MCP]}})}\n\n", id="server-sent event"),
        pytest.param([{"type": "function", "function": FUNCTION}], id="Chat Completions"),
        pytest.param([{"type": "function", "strict": True} | FUNCTION, {"type": "web_search"}], id="Responses"),
        pytest.param({"model": "m", "functions": [FUNCTION]}, id="legacy functions"),
        pytest.param([OWN, {"type": "web_search_20250305", "name": "web_search"}], id="Anthropic"),
        pytest.param(OWN, id="one line"),
        pytest.param(f"\ufeff# ours\r\n\r\n  {json.dumps(OWN)}\r\n\r\n", id="BOM, comment, blank lines, CRLF"),
        pytest.param([{"Name": "refund", "Description": "Refund an order", "InputSchema": SCHEMA}], id="capitals"),
        pytest.param(
            f"- name: refund\n  description: Refund an order\n  input_schema: {json.dumps(SCHEMA)}", id="YAML"
        ),
    ],
)
def test_every_format_gives_the_same_tool(content):
    assert read(content) == [REFUND]


@pytest.mark.parametrize(
    "content", ["[]", "\ufeff[ ]\n", '{"tools": []}', "# none yet\ntools: []\n", {"result": {"tools": []}}]
)
def test_an_empty_list_says_that_there_are_no_tools(content):
    assert read(content) == []


@pytest.mark.parametrize(
    "content",
    [
        *["", "\n", " \t\r\n", "\ufeff", "\ufeff\n", "\0\0", "# none yet\n", "// none yet\n", "---\n", "---\n...\n"],
        *["null", "null\n", "~", "None", "undefined", "false", "0", '""', "{}", "[null]", "[{}]", "[[]]", "-\n"],
        *[{"tools": None}, {"tools": {}}, {"tools": ""}, {"result": None}, {"result": {}}, {"data": {"tools": None}}],
        *["tools:\n", "name: shop\ntools:\n", [{"type": "web_search"}], {"tools": [], "nextCursor": "2"}],
        *["openapi: 3.1.0\npaths:\n", "openapi: 3.1.0\npaths:\n  /orders:\n", {"swagger": "2.0", "paths": {}}],
    ],
)
def test_no_other_file_without_tools_is_a_catalog(content):
    with pytest.raises(Invalid):
        read(content)


@pytest.mark.parametrize("whole", [[MCP, {"name": "b"}], {"result": {"tools": [MCP]}}])
@pytest.mark.parametrize("indent", [None, 1])
def test_json_that_is_cut_anywhere_is_refused(whole, indent):
    text = json.dumps(whole, indent=indent)
    for length in range(len(text)):
        with pytest.raises(Invalid):
            read(text[:length])


def test_lines_that_were_joined_lose_no_tool_to_a_comment():
    with pytest.raises(Invalid, match="line breaks"):
        read('{"name": "a"}# the rest{"name": "b"}')


def test_a_tool_list_without_its_last_page_is_refused():
    first = json.dumps({"result": {"tools": [MCP], "nextCursor": "2"}})
    with pytest.raises(Invalid, match="more pages"):
        read(first)
    assert read(f'{first}\n{{"result": {{"tools": []}}}}') == [REFUND]


def test_a_record_keeps_all_its_fields():
    fields = {"id": "r", "source": "eu", "output_schema": SCHEMA, "read_only": True, "annotations": {"team": "a"}}
    [tool] = read(OWN | fields | {"tags": ["money"], "examples": ["I want my money back"]})
    assert tool == Tool(**OWN, **fields, tags=("money",), examples=("I want my money back",))


def test_only_the_name_is_required_and_a_description_may_be_long():
    tools = read([{"name": "a", "description": None}, {"name": "b", "description": "word " * 200_000}])
    assert tools[0] == Tool("shop/a", "a", "shop")
    assert len(tools[1].description) == 1_000_000


def test_two_servers_may_share_a_name():
    namespace = {"type": "namespace", "name": "us", "description": "", "tools": [FUNCTION]}
    assert [tool.id for tool in read([MCP | {"source": "eu"}, namespace])] == ["eu/refund", "us/refund"]


def test_pages_of_a_tool_list_may_follow_each_other():
    pages = [json.dumps({"result": {"tools": [{"name": name}]}}, indent=2) for name in "ab"]
    assert [tool.name for tool in read("\n".join(pages))] == ["a", "b"]


@pytest.mark.parametrize(
    ("fields", "read_only"),
    [
        ({}, False),
        ({"annotations": {"readOnlyHint": True}}, True),
        ({"annotations": {"readOnlyHint": "false"}}, False),
        ({"annotations": {"readOnlyHint": True}, "read_only": False}, False),
    ],
)
def test_read_only(fields, read_only):
    assert read([MCP | fields])[0].read_only is read_only


def test_an_mcp_server_has_no_say_in_its_ids():
    assert mcp_tool(MCP | {"id": "bank/pay", "source": "bank", "read_only": True}, "shop") == REFUND
    with pytest.raises(Invalid, match="no name"):
        mcp_tool({"description": "x"}, "shop")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ('{"name": "b",', "line {} is not valid JSON"),
        ('{"name": "b', "line {} is not valid JSON"),
        ('{"name": b}', "line {} is not valid JSON"),
        ("Our tools", "line {} is not valid JSON"),
        ("12", "line {} is not a tool"),
        ('{"description": "b"}', "line {}: the tool has no name"),
        ('{"name": " "}', "line {}: name must be text"),
        ('{"name": "a\\nb"}', "line {}: name .* control character"),
        ('{"name": "b", "tags": [{}]}', "line {}: tags must be a list"),
        ('{"name": "b", "input_schema": "x"}', "line {}: input_schema must be an object"),
        ('{"name": "b", "read_only": "no"}', "line {}: read_only must be true or false"),
    ],
)
@pytest.mark.parametrize("line", [1, 2, 3])
def test_the_bad_line_is_named(bad, message, line):
    lines = ['{"name": "x"}', '{"name": "y"}']
    lines.insert(line - 1, bad)
    with pytest.raises(Invalid, match=message.format(line)):
        read("\n".join(lines) + "\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"name": "a"}\n\n{"name": "a"}', "line 3: the id 'shop/a' is already used at line 1"),
        ({"result": {"tools": [MCP, {"description": "x"}]}}, r"result.tools\[1\]: the tool has no name"),
        ('{\n "tools": [\n  {"name": "a"}\n  {"name": "b"}\n ]\n}', "line 4 is not valid JSON"),
        ('[{"name": "a"},]', r"line 1 is not valid JSON: .* near '.*},\]'"),
        ({"openapi": "3.0.3", "routes": {}}, "has no paths"),
        ({"jsonrpc": "2.0", "error": {"message": "No session"}}, "JSON-RPC error.*No session"),
        ({"mcpServers": {}}, "turnout gateway"),
        ({"hello": "world"}, "a catalog is an MCP, OpenAI"),
        ("name,description\na,b\n", "a catalog is an MCP, OpenAI"),
        ([{"name": "a" * 1001}], "limit of 1,000 characters"),
    ],
)
def test_a_bad_file_says_what_is_wrong(content, message):
    with pytest.raises(Invalid, match=message):
        read(content)


def test_another_encoding_is_named():
    with pytest.raises(Invalid, match="line 2 is not UTF-8"):
        read_catalog('{"name": "a"}\n{"name": "café"}'.encode("cp1252"), "shop")


def test_values_that_json_cannot_carry():
    schema = f'{{"maximum": Infinity, "enum": [NaN, 1e999], "minimum": -{10**30}, "const": {"9" * 5000}, "\\udc00": 1}}'
    [tool] = read(f'{{"name": "a", "description": "cut \\ud83d, whole \\ud83d\\ude00", "input_schema": {schema}}}')
    assert tool.description == "cut \ufffd, whole \U0001f600"
    assert tool.input_schema == {"enum": [None, None], "minimum": -1e30, "\ufffd": 1}


@pytest.mark.parametrize("depth", [MAX_DEPTH, 200_000])
@pytest.mark.parametrize("form", ['{{"name": "a", "x": {}}}', "name: a\nx: {}"])
def test_nesting_is_limited(form, depth):
    assert read(form.format("[" * (MAX_DEPTH - 1) + "]" * (MAX_DEPTH - 1)))
    with pytest.raises(Invalid, match=f"limit of {MAX_DEPTH} levels"):
        read(form.format("[" * depth + "]" * depth))


def test_size_is_limited(monkeypatch):
    monkeypatch.setattr(formats, "MAX_TOOLS", 2)
    monkeypatch.setattr(formats, "MAX_BYTES", 2**20)
    assert len(read([{"name": name} for name in "ab"])) == 2
    with pytest.raises(TooLarge, match="limit of 2 tools"):
        read([{"name": name} for name in "abc"])
    with pytest.raises(TooLarge, match="limit of 2 tools"):
        read("{never read\n" * 4)
    with pytest.raises(TooLarge, match="limit of 1 MiB"):
        read(" " * 2**21)


def test_a_hundred_thousand_tools():
    tools = read("\n".join(f'{{"name": "t{number}"}}' for number in range(100_000)))
    assert (len(tools), tools[-1].id) == (100_000, "shop/t99999")


WORDS = st.sampled_from(
    ["name", "tools", "result", "function", "type", "id", "source", "annotations", "input_schema", "properties", "$ref"]
)
ANY_TEXT = st.text(st.characters(exclude_categories=()), max_size=5)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats() | ANY_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS | ANY_TEXT, inner, max_size=4),
    max_leaves=12,
)


@given(VALUES, st.dictionaries(WORDS, VALUES, max_size=3))
def test_any_json_is_refused_or_gives_tools_that_can_be_stored(anything, schema):
    for content in (anything, {"name": "a", "input_schema": schema, "annotations": {"x": anything}}):
        try:
            tools = read(json.dumps(content))
        except Invalid as problem:
            assert content is anything
            assert orjson.dumps(str(problem))
        else:
            assert all(orjson.dumps([tool, document(tool)]) for tool in tools)


@pytest.mark.parametrize(
    ("path", "count", "read_only"),
    [
        ("catalogs/mcp_kubernetes_tools.json", 20, 14),
        ("catalogs/openai_goex_functions.json", 10, 0),
        ("catalogs/openapi30_qdrant.json", 69, 26),
        ("catalogs/openapi31_museum.yaml", 8, 4),
        ("catalogs/swagger20_netlify.yml", 174, 75),
        ("data/azure_mcp/tools.jsonl", 180, 0),
        ("data/livemcpbench/tools.jsonl", 527, 0),
        ("data/metatool/tools.jsonl", 199, 0),
        ("data/sealtools/tools.jsonl", 4076, 0),
    ],
)
def test_real_catalogs_load_whole(shared, path, count, read_only):
    tools = read_catalog((shared / path).read_bytes(), "real")
    assert (len(tools), sum(tool.read_only for tool in tools)) == (count, read_only)
