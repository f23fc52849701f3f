"""Catalogs as their owners publish them: what a model's API refuses, what isn't a catalog, and each version's rules."""

import json
import re

import jsonschema_rs
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from turnout.catalog.definitions import definition, pinned_definition, renamed
from turnout.catalog.importers.formats import read_catalog
from turnout.errors import Invalid
from turnout.schemas.references import rewritten, target
from turnout_client.renaming import restored

STRING = {"type": "string"}
KEY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def read(content):
    return read_catalog(json.dumps(content).encode(), "api")


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def api(body, schemas=None, version="3.0.3", **operation):
    post = {"requestBody": {"content": {"application/json": {"schema": body}}}, **operation}
    return {"openapi": version, "paths": {"/a": {"post": post}}, "components": {"schemas": schemas or {}}}


def offered(tool):
    """Its schema for each API, once that is known to take it."""
    schemas = {
        "mcp": definition(tool, "mcp")["inputSchema"],
        "openai": definition(tool, "openai")["function"]["parameters"],
        "anthropic": definition(tool, "anthropic")["input_schema"],
        "pinned": pinned_definition(tool)["inputSchema"],
    }
    for name, schema in schemas.items():

        def check(node, name=name, schema=schema):
            assert "$ref" not in node or target(schema, node["$ref"]) is not None
            assert name in ("mcp", "openai") or all(map(KEY.fullmatch, node.get("properties", ())))
            assert name in ("mcp", "anthropic") or node.get("type") != "array" or isinstance(node["items"], dict)
            return node

        rewritten(schema, check)
        jsonschema_rs.Draft202012Validator(schema, offline=True)
        assert schema["type"] == "object"
        assert name == "mcp" or schema.keys().isdisjoint(("allOf", "anyOf", "oneOf", "$ref", "not", "enum"))
    return schemas


def accepts(schema, value):
    return jsonschema_rs.Draft202012Validator(schema, offline=True).is_valid(value)


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "array", "items": [STRING, {"type": "int"}]}, ["a", 1], ["a", "b"]),
        ({"type": "array", "items": [STRING], "additionalItems": False}, ["a"], ["a", "b"]),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"type": "string", "required": False}, "a", 1),
        ({"properties": {"a": {"type": "str", "required": True}}}, {"a": "x"}, {}),
        ({"type": "int"}, 1, 1.5),
        ({"type": "List[str]"}, [], "a"),
        ({"type": "dict", "properties": []}, {}, 1),
        ({"type": "string", "nullable": True, "maxLength": "2", "pattern": "(", "enum": []}, None, "abc"),
    ],
)
def test_a_loose_schema_is_made_valid_from_any_format_and_keeps_its_meaning(schema, good, bad):
    arguments = {"type": "object", "properties": {"body": schema}}
    function = {"type": "function", "function": {"name": "a", "parameters": arguments}}
    for content in ([{"name": "a", "inputSchema": arguments}], [function], api(schema)):
        for each in offered(*read(content)).values():
            assert accepts(each, {"body": good}) and not accepts(each, {"body": bad})


def test_references_stay_whole_when_the_top_is_flattened():
    definitions = {"A": {"allOf": [{"$ref": "#/$defs/B"}]}, "B": {"allOf": [{"properties": {"id": STRING}}]}}
    nested = {"allOf": [{"$ref": "#/$defs/A"}], "$defs": definitions}
    by_id, by_ids = {"properties": {"id": STRING}}, {"properties": {"also": {"$ref": "#/anyOf/0/properties/id"}}}
    first, second = read(
        [{"name": "a", "inputSchema": nested}, {"name": "b", "inputSchema": {"anyOf": [by_id, by_ids]}}]
    )
    assert offered(first)["anthropic"]["properties"] == {"id": STRING}
    flat = offered(second)["anthropic"]
    assert accepts(flat, {"also": "a"}) and not accepts(flat, {"also": 1})


@given(st.lists(st.text("$a_[] é@/~", max_size=3) | st.just("k" * 70), min_size=1, max_size=5, unique=True))
def test_any_keys_are_renamed_and_map_back(keys):
    row = {"properties": {key: {"const": number} for number, key in enumerate(keys)}, "required": keys}
    schema = {"properties": {keys[0]: {"type": "array", "items": {"$ref": "#/$defs/Row"}}}, "$defs": {"Row": row}}
    [tool] = read([{"name": "a", "inputSchema": schema}])
    shown = offered(tool)["anthropic"]
    written = {key: one["const"] for key, one in shown["$defs"]["Row"]["properties"].items()}
    arguments = {key: [written] for key in shown["properties"]}
    assert accepts(shown, arguments)
    back = restored(arguments, schema, renamed(tool, "anthropic"))
    assert back == {keys[0]: [{key: number for number, key in enumerate(keys)}]}


WORDS = st.sampled_from(
    ["type", "items", "properties", "required", "$ref", "allOf", "anyOf", "not", "$defs", "enum", "nullable", "$top"]
)
JUNK = st.recursive(
    st.none()
    | st.booleans()
    | WORDS
    | st.sampled_from([1, "array", "int", "#/anyOf/0", "#/properties/$top", "#/$defs/enum"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=15,
)


@given(st.dictionaries(WORDS, JUNK, max_size=4), JUNK)
def test_any_schema_gives_definitions_that_each_api_takes(schema, field):
    for each in (schema, schema | {"properties": {"$top": field}}):
        offered(*read([{"name": "a", "inputSchema": each}]))
        offered(*read(api(each)))


@pytest.fixture(scope="module")
def published(shared):
    paths = [*(shared / "catalogs").glob("*.[jy]*"), shared / "data/livemcpbench/tools.jsonl"]
    return {path.stem: read_catalog(path.read_bytes(), path.stem) for path in paths}


def test_published_tools_give_definitions_that_each_api_takes(published):
    for name, tools in published.items():
        for tool in tools[:: 20 if name == "swagger20_kubernetes" else 1]:
            offered(tool)


def test_a_deployments_schema_has_what_its_caller_writes(published):
    [tool] = [tool for tool in published["swagger20_kubernetes"] if tool.name == "createAppsV1NamespacedDeployment"]
    definitions = offered(tool)["anthropic"]["$defs"]
    assert {"image", "env", "ports", "resources"} <= definitions["io.k8s.api.core.v1.Container"]["properties"].keys()
    assert not definitions["io.k8s.api.apps.v1.DeploymentStatus"]
    assert len(orjson.dumps(tool.input_schema)) < 36_000


def test_html_becomes_plain_text():
    page = "<p>Creates a <code>refund</code> &amp; mails it.</p><ul><li>Once</li></ul>"
    text = "Creates a refund & mails it.\n\n- Once"
    field = {"properties": {"a": {"description": page}}}
    parameters = [{"name": "q", "in": "query", "description": page}]
    [operation] = read(api(field, description=page, parameters=parameters))
    listed, about_tags = read(
        [
            {"name": "a", "description": page, "inputSchema": field},
            {"name": "b", "description": "Adds a <div> to List<a>"},
        ]
    )
    assert operation.description == listed.description == text
    assert b"<" not in orjson.dumps([operation, listed])
    assert about_tags.description == "Adds a <div> to List<a>"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"kind": "discovery#restDescription", "name": "drive", "description": "Files", "parameters": {}}, "discovery"),
        ({"data": [], "error": "unauthorized"}, "an error reply, not a tool list: 'unauthorized'"),
        ({"tools": [], "success": False, "message": "expired"}, "expired"),
        ({"data": None, "errors": [{"message": "no such field"}]}, "no such field"),
        ({"jsonrpc": "2.0", "id": 1, "error": {"code": -1, "message": "no"}}, "a JSON-RPC error"),
        ({"message": "Not Found"}, "has no name"),
        ({"mcpServers": {}}, "turnout gateway --servers"),
        ({"info": {"name": "a"}, "item": []}, "Postman"),
        ({"name": "app", "version": "1", "dependencies": {}}, "a package's manifest"),
    ],
)
def test_what_is_not_a_catalog_is_refused_by_name(content, cause):
    with pytest.raises(Invalid, match=cause):
        read(content)


@pytest.mark.parametrize(
    "field", [{"tools": []}, {"tools": ["hammer"]}, {"functions": []}, {"data": []}, {"error": "none"}]
)
def test_a_tool_may_have_a_field_that_is_named_like_a_list(field):
    tool = {"name": "build", "description": "Build a shed", **field}
    for content in (tool, [tool], {"tools": [tool]}):
        assert [each.name for each in read(content)] == ["build"]


@pytest.mark.parametrize(("version", "applied"), [("3.0.3", False), ("3.1.0", True), ("3.2.0", True)])
def test_what_stands_beside_a_reference_applies_from_3_1(version, applied):
    [tool] = read(api(ref("Text") | {"maxLength": 1}, {"Text": STRING}, version))
    assert accepts(tool.input_schema, {"body": "ab"}) is not applied


def test_a_read_only_field_is_not_required_by_another_part():
    schemas = {"Base": {"properties": {"id": ref("Id"), "name": STRING}}, "Id": STRING | {"readOnly": True}}
    schemas["Needs"] = {"required": ["id", "name"]}
    for needs in (schemas["Needs"], ref("Needs")):
        [tool] = read(api({"allOf": [ref("Base"), needs]}, schemas))
        assert accepts(tool.input_schema, {"body": {"name": "a"}}) and not accepts(tool.input_schema, {"body": {}})


def test_the_methods_of_3_2():
    tools = read({"openapi": "3.2.0", "paths": {"/a": {"query": {}, "additionalOperations": {"COPY": {}}}}})
    assert {(tool.http["method"], tool.read_only) for tool in tools} == {("COPY", False), ("QUERY", False)}
