"""Keeps what one server says from filling an agent's prompt: definitions and results are cut, and say so."""

import re
from typing import Any

import orjson
import pydantic_core
from mcp import types

from turnout.gateway.providers.provider import CUT
from turnout.schemas.values import mapping

MAX_TEXT = 8_000  # characters of a description or of instructions: twice the longest in the benchmarks' catalogs
MAX_SCHEMA_BYTES = 64_000
_MAX_OUTLINED = 200  # properties, and characters of each one's description
_LAST_WORD = re.compile(rb"(?<=[\s\"'])[^\s\"']*\Z")
_WORD_BYTES = 200


def shortened(value: Any, most: int = MAX_TEXT) -> Any:
    """Cut each long string in a JSON value."""
    if isinstance(value, str):
        return value if len(value) <= most else f"{value[:most]}... [cut from {len(value):,} characters]"
    if isinstance(value, dict):
        return {key: shortened(item, most) for key, item in value.items()}
    return [shortened(item, most) for item in value] if isinstance(value, list) else value


def shown_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Return the schema, or the outline of a huge one. Arguments are still checked against the whole."""
    if len(orjson.dumps(schema)) <= MAX_SCHEMA_BYTES:
        return schema
    properties = {
        name: {key: text for key in ("type", "description") if isinstance(text := mapping(one).get(key), str)}
        for name, one in list(mapping(schema.get("properties")).items())[:_MAX_OUTLINED]
        if len(name) <= _MAX_OUTLINED
    }
    return {
        "type": "object",
        "description": "An outline: the whole schema is too large to show.",
        "properties": shortened(properties, _MAX_OUTLINED),
        "required": [name for name in properties if name in (schema.get("required") or ())],
    }


def size_of(value: Any) -> int:
    return len(pydantic_core.to_json(value, by_alias=True, exclude_none=True))


def was_cut(result: types.Result) -> bool:
    return CUT in (result.meta or {})


def bounded_result(result: types.CallToolResult, limit: int, tool_id: str) -> types.CallToolResult:
    """Cut a result to `limit` bytes. Text is useful in part, but losing any other content makes it an error."""
    if not was_cut(result) and size_of(result) <= limit:
        return result
    lost: set[str] = set()  # the kinds of content: "text", "other"
    if earlier := (result.meta or {}).get(CUT):
        lost.add(earlier)
    kept: list[types.ContentBlock] = []
    room = limit
    for block in result.content:
        if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
            block = block if size_of(block) <= room else types.TextContent(text=block.resource.text)
        if not isinstance(block, types.TextContent):
            if (size := size_of(block)) > room:
                lost.add("other")
                continue
        elif (size := len(block.text.encode())) > room:
            lost.add("text")
            block, size = types.TextContent(text=cut_text(block.text, room)), room
            if not block.text:
                continue
        kept.append(block)
        room -= size
    structured = result.structured_content
    if structured is not None and size_of(structured) > room:
        lost.add("text" if "text" in lost else "other")  # beside a long text, it usually repeats that text
        structured = None
    if not lost:  # only its metadata and JSON syntax were over
        return result.model_copy(update={"meta": None})
    if "other" in lost:
        note = f"{tool_id} ran, but its result is over the limit of {limit:,} bytes, so a part of it is left out."
    else:
        note = f"{tool_id} ran, and its text is cut here, at the limit of {limit:,} bytes."
    return types.CallToolResult(
        content=[*kept, types.TextContent(text=note)],
        structured_content=structured,
        is_error=result.is_error or "other" in lost,
        _meta={CUT: "other" if "other" in lost else "text"},
    )


def cut_text(text: str, most_bytes: int) -> str:
    """Cut text to a size, between words if possible: the masker wouldn't recognise half a secret."""
    head = text.encode()[:most_bytes]
    word = _LAST_WORD.search(head, max(len(head) - _WORD_BYTES, 0))
    return (head[: word.start()] if word else head).decode(errors="ignore")
