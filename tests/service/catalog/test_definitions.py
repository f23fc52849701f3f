import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.sdk_types import check
from turnout.catalog.definitions import definition, safe_name
from turnout.catalog.importers.formats import read_catalog
from turnout.catalog.tool import Tool

SDK_TYPES = {
    "mcp": "mcp.types.Tool",
    "openai": "openai.types.chat.ChatCompletionFunctionToolParam",
    "openai-responses": "openai.types.responses.FunctionToolParam",
    "anthropic": "anthropic.types.ToolParam",
}


def tool(schema=None, **fields):
    return Tool("shop/refund", "refund", "shop", "Refund an order", schema, **fields)


@pytest.mark.parametrize(
    ("tool_id", "name"),
    [
        ("addPerson", "addPerson"),
        ("shop/get-order_v2", "shop__get-order_v2"),
        ("shop/orders.refund", "shop__orders_refund--2dnbmbvti3h6"),
        (
            "a-very-long-source-" * 4 + "/refund_an_order",
            "a-very-long-source-a-very-long-so__refund_an_order--e2f5alvkbyxz",
        ),
        ("магазин/возврат", "tool--ynicbwyiyopf"),
    ],
)
def test_names_never_change(tool_id, name):
    assert safe_name(tool_id) == name


@given(st.sets(st.text("a_-/.é", min_size=1, max_size=5) | st.text(min_size=1), max_size=40), st.integers(0, 70))
def test_names_are_valid_and_unique(endings, length):
    ids = {"a" * length + ending for ending in endings}
    ids |= {safe_name(tool_id) for tool_id in ids}  # an id may look like another's name
    names = {safe_name(tool_id) for tool_id in ids}
    assert len(names) == len(ids)
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in names)


@pytest.mark.parametrize("format", SDK_TYPES)
def test_a_definition_fits_its_sdk_and_reads_back(format):
    schema = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
    annotated = tool(schema, read_only=True, output_schema=schema, annotations={"title": "Refund", "openWorldHint": 3})
    for each in (tool(), annotated):
        [back] = read_catalog(check(SDK_TYPES[format], definition(each, format)), "x")
    assert (back.name, back.description, back.input_schema) == ("shop__refund", "Refund an order", schema)
    assert back.read_only is (format == "mcp")


@pytest.mark.parametrize("format", SDK_TYPES)
def test_real_tools_fit_each_sdk(shared, format):
    for path in [*(shared / "catalogs").glob("*.[jy]*"), shared / "data/livemcpbench/tools.jsonl"]:
        for each in read_catalog(path.read_bytes(), path.stem):
            assert safe_name(each.id).encode() in check(SDK_TYPES[format], definition(each, format))


def test_the_top_of_a_schema_is_made_one_object():
    by_id = {"properties": {"kind": {"const": "id"}, "id": {}}, "required": ["id"]}
    by_name = {"properties": {"kind": {"const": "name"}}}
    shared = {"$defs": {"Base": {"properties": {"shop": {}}, "required": ["shop"]}}}
    schema = shared | {"allOf": [{"$ref": "#/$defs/Base"}], "oneOf": [by_id, by_name]}
    assert definition(tool(schema), "anthropic")["input_schema"] == shared | {
        "type": "object",
        "properties": {"shop": {}, "kind": {"anyOf": [{"const": "id"}, {"const": "name"}]}, "id": {}},
        "required": ["shop"],
    }
    assert definition(tool(schema), "mcp")["inputSchema"] == schema | {"type": "object"}
    referring = shared | {"$ref": "#/$defs/Base"}
    assert definition(tool(referring), "anthropic")["input_schema"]["properties"] == {"shop": {}}


def test_openai_gets_items_for_every_array_and_the_tool_stays_as_it_was():
    bare = tool({"properties": {"ids": {"type": "array"}}})
    assert definition(bare, "openai")["function"]["parameters"]["properties"] == {"ids": {"type": "array", "items": {}}}
    assert bare.input_schema == {"properties": {"ids": {"type": "array"}}}
