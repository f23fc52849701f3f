"""Writes a tool's definition in the format of a model's API."""

import base64
import hashlib
import re
from typing import Any, Literal

from turnout.catalog.tool import Tool
from turnout.schemas.shaping import shaped
from turnout.schemas.values import text

Format = Literal["mcp", "openai", "openai-responses", "anthropic"]

_MAX_NAME = 64
_DIGEST = 12  # characters of base 32: 60 bits
_REGULAR = re.compile(r"[A-Za-z0-9]+(?:[-_/][A-Za-z0-9]+)*")
_MCP_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")


def safe_name(tool_id: str) -> str:
    """Return the tool's name in a definition: `[a-zA-Z0-9_-]{1,64}`, and different for every id.

    A regular id has single separators only, so `/` can be written `__` without ambiguity. Any other id gets `--`,
    which no regular one holds, and a digest. Conversations and prompt caches keep these names: never change the rule.
    """
    name = tool_id.replace("/", "__")
    if len(name) <= _MAX_NAME and _REGULAR.fullmatch(tool_id):
        return name
    digest = base64.b32encode(hashlib.sha256(tool_id.encode(errors="surrogatepass")).digest()).decode().lower()
    room = _MAX_NAME - _DIGEST - len("--")
    source, _, own = (re.sub(r"[^A-Za-z0-9_-]+", "_", part).strip("_-") for part in tool_id.rpartition("/"))
    source = source[: max(room - len(own) - len("__"), 0)]  # the tool's own name tells a model more
    stem = "__".join(part for part in (source, own[:room]) if part)
    return f"{stem or 'tool'}--{digest[:_DIGEST]}"


def definition(tool: Tool, format: Format) -> dict[str, Any]:
    """Build a definition. It shares its schemas with `tool` and with later calls, so don't change them in place."""
    needs_warning = tool.deprecated and "deprecated" not in tool.description.lower()
    named = {
        "name": safe_name(tool.id),
        "description": f"Deprecated. {tool.description}" if needs_warning else tool.description,
    }
    schema = shaped(tool.input_schema, format).schema
    match format:
        case "mcp":
            return named | {"inputSchema": schema} | _mcp_extras(tool)
        case "openai":
            return {"type": "function", "function": named | {"parameters": schema}}
        case "openai-responses":
            # This API is strict unless told otherwise, and few schemas are written for that.
            return {"type": "function", **named, "parameters": schema, "strict": False}
        case "anthropic":
            return named | {"input_schema": schema}


def renamed(tool: Tool, format: Format | Literal["any"]) -> dict[str, str]:
    """Return `{new: original}` for each property whose key the API refuses."""
    return shaped(tool.input_schema, format).renamed


def pinned_definition(tool: Tool) -> dict[str, Any]:
    """Build an MCP definition that every model's API takes, since a client passes it on unchanged to any of them."""
    return definition(tool, "mcp") | {"inputSchema": shaped(tool.input_schema, "any").schema}


def _mcp_extras(tool: Tool) -> dict[str, Any]:
    given = tool.annotations or {}
    extras: dict[str, Any] = {}
    annotations = {hint: given[hint] for hint in _MCP_HINTS if isinstance(given.get(hint), bool)}
    if tool.read_only or "readOnlyHint" in annotations:
        annotations["readOnlyHint"] = tool.read_only
    if title := text(given.get("title")):
        extras["title"] = annotations["title"] = title
    if annotations:
        extras["annotations"] = annotations
    if tool.output_schema:
        extras["outputSchema"] = shaped(tool.output_schema, "output").schema
    return extras
