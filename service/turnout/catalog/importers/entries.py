"""One entry of a tool list as a `Tool`. MCP, OpenAI, Anthropic and our own records differ in little but spelling."""

import re
from typing import Any

from turnout.catalog.importers.markup import is_html, plain
from turnout.catalog.tool import Tool
from turnout.errors import Invalid
from turnout.limits import MAX_NAME_LENGTH
from turnout.schemas.references import Schema, rewritten
from turnout.schemas.values import brief, mapping, portable

_MCP_FIELDS = ("name", "title", "description", "inputSchema", "outputSchema", "annotations", "deprecated")
_NO = ("false", "no")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# MCP and the models' APIs have no field for it, so their servers say it in the description.
_SAYS_DEPRECATED = re.compile(
    r"\A\W{0,4}(?i:deprecated) ?[-:.,!*)\]—]|(?:^|[.!] )\W{0,4}DEPRECATED[:.\]]", re.MULTILINE
)
# Tools that OpenAI and Anthropic define themselves. Anthropic's carry a date.
_BUILT_IN = re.compile(
    r"\w+_\d{8}|(web_search|file_search|code_interpreter|computer|image_generation|mcp|local_shell|shell|apply_patch"
    r"|clock|video_read|tool_search|programmatic_tool_calling)(_\w+)?"
)


def mcp_tool(entry: dict[str, Any], source: str) -> Tool:
    """Read a tool as an MCP server lists it. The server has no say in its id or its source."""
    return read_entry(portable({field: entry.get(field) for field in _MCP_FIELDS}), source)


def is_built_in(entry: dict[str, Any]) -> bool:
    """Whether this switches on one of a model provider's own tools, and so defines nothing that we could hand back."""
    kind = entry.get("type")
    defines = not entry.keys().isdisjoint(("description", "input_schema", "inputSchema", "parameters"))
    return isinstance(kind, str) and bool(_BUILT_IN.fullmatch(kind)) and not (defines and "name" in entry)


def read_entry(entry: dict[str, Any], source: str) -> Tool:
    """Read one tool, ignoring fields that we have no use for. Raises `Invalid` with the name of a bad field."""
    fields = folded(entry)
    fields |= folded(mapping(fields.get("function") or fields.get("custom")))  # Chat Completions nests the tool
    name = identifier(fields.get("name"), "name")
    source = identifier(fields.get("source") or source, "source")
    annotations = _object(fields, "annotations")
    if title := _text(fields, "title"):
        annotations = {"title": title} | (annotations or {})
    is_skill = fields.get("kind") == "skill"
    read_only = fields.get("readonly", is_skill or folded(annotations or {}).get("readonlyhint") is True)
    if not isinstance(read_only, bool):
        raise Invalid("read_only must be true or false")
    description = _text(fields, "description")
    input_schema = _object(fields, "input_schema" if "inputschema" in fields else "parameters")
    if is_html(description):
        description, input_schema = plain(description), rewritten(input_schema, _in_plain_text)
    flag = fields.get("deprecated", mapping(annotations).get("deprecated"))  # some give the reason in its place
    return Tool(
        id=identifier(fields["id"], "id") if "id" in fields else f"{source}/{name}",
        name=name,
        source=source,
        description=description,
        input_schema=input_schema,
        output_schema=_object(fields, "output_schema"),
        tags=_texts(fields, "tags"),
        examples=_texts(fields, "examples"),
        read_only=read_only,
        annotations=annotations,
        deprecated=_says_deprecated(description) if flag is None else bool(flag) and str(flag).lower() not in _NO,
        kind="skill" if is_skill else "tool",
        instructions=_text(fields, "instructions") if is_skill else "",
    )


def _says_deprecated(description: str) -> bool:
    return "deprecated" in description.lower() and bool(_SAYS_DEPRECATED.search(description))


def _in_plain_text(node: Schema) -> Schema:
    return node | {"description": plain(node["description"])} if isinstance(node.get("description"), str) else node


def folded(entry: dict[str, Any]) -> dict[str, Any]:
    """Return the fields that are set, under keys that make `inputSchema`, `input_schema` and `InputSchema` one."""
    return {key.lower().replace("_", "").replace("-", ""): value for key, value in entry.items() if value is not None}


def identifier(value: Any, field: str) -> str:
    if type(value) is int:
        return str(value)
    if value is None:
        raise Invalid(f"the tool has no {field}")
    if not isinstance(value, str) or not value.strip():
        raise Invalid(f"{field} must be text that isn't blank")
    if len(value) > MAX_NAME_LENGTH:
        raise Invalid(f"{field} is longer than the limit of {MAX_NAME_LENGTH:,} characters")
    if _CONTROL.search(value):
        raise Invalid(f"{field} {brief(value)} has a control character")
    return value


def _text(fields: dict[str, Any], field: str) -> str:
    value = fields.get(field, "")
    if not isinstance(value, str):
        raise Invalid(f"{field} must be text")
    return value


def _texts(fields: dict[str, Any], field: str) -> tuple[str, ...]:
    value = fields.get(field, [])
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or any(type(item) not in (str, int, float) for item in items):
        raise Invalid(f"{field} must be a list of strings")
    return tuple(str(item) for item in items if str(item).strip())


def _object(fields: dict[str, Any], field: str) -> dict[str, Any] | None:
    value = fields.get(field.replace("_", ""))
    if value is None or value == []:  # PHP and Lua write an empty object as []
        return None
    if value is True and field.endswith("schema"):  # the schema that accepts anything
        return {}
    if not isinstance(value, dict):
        raise Invalid(f"{field} must be an object")
    return value
