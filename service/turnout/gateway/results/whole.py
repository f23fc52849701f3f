"""All that a model could read in a result, as one text. Images, audio and other binary content aren't part of it."""

from collections.abc import Collection, Sequence
from typing import Any

import orjson
import pydantic_core
from mcp import types


def json_text(value: Any) -> str:
    return pydantic_core.to_json(value, by_alias=True, exclude_none=True).decode()


def text_of(block: types.ContentBlock) -> str | None:
    """Return what a model reads of a block, or None if the block is binary."""
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return json_text(block)
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return None


def heading(block: types.ContentBlock, is_first: bool) -> str:
    """Return what stands before a block's text in the whole. The first block has nothing, so its offsets hold."""
    if is_first:
        return ""
    return f"\n[{block.resource.uri}]\n" if isinstance(block, types.EmbeddedResource) else "\n"


def whole_text(result: types.CallToolResult) -> str:
    """Join the blocks' texts, and add what the structured content says besides, as JSON."""
    parts: list[str] = []
    for block in result.content:
        if (text := text_of(block)) is not None:
            parts += [heading(block, is_first=not parts), text]
    if (besides := _besides(result.structured_content, result.content)) is not None:
        parts += ["\n" if parts else "", json_text(besides)]
    return "".join(filter(None, parts))  # a lone text isn't copied


def _besides(structured: Any, content: Sequence[types.ContentBlock]) -> Any:
    """Take out of structured content what the blocks say too. Most servers send the same in both, for older clients."""
    if structured is None:
        return None
    texts = [block.text for block in content if isinstance(block, types.TextContent)]
    # The SDKs wrap a value that is no object, as {"result": value}, and give each item of a list its own block.
    inner = next(iter(structured.values())) if isinstance(structured, dict) and len(structured) == 1 else structured
    if inner in texts or inner == texts:
        return None
    values = [_parsed(text) for text in texts]
    if structured in values or inner in values or inner == values:
        return None
    return _without(structured, {*texts, *map(_payload, content)} - {""})


def _parsed(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return text


def _payload(block: types.ContentBlock) -> str:
    if isinstance(block, types.EmbeddedResource):
        resource = block.resource
        return resource.text if isinstance(resource, types.TextResourceContents) else resource.blob
    return block.data if isinstance(block, types.ImageContent | types.AudioContent) else ""


def _without(value: Any, repeated: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(item, repeated) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, repeated) for item in value]
    note = "[the same as in the content]"
    return note if isinstance(value, str) and len(value) > len(note) and value in repeated else value
