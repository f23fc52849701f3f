"""A tool as a search shows it: whole, in brief, or as a line of a list."""

import re
from typing import Any

from turnout.catalog.tool import Tool
from turnout.schemas.values import mapping, sequence

Entry = dict[str, Any]

_SUMMARY = 160  # characters
_SENTENCE_END = re.compile(r"(?<=\w\w[.!?])\s|(?<=[。！？])|\n")
_MOST_CHOICES = 12  # of an enum in an outline


def whole(tool: Tool, description: str) -> Entry:
    """`description` is the operator's, if there is a note."""
    if tool.kind == "skill":
        return listed(tool, description) | {"description": description}
    schema = {key: value for key, value in (tool.input_schema or {}).items() if key != "$schema"}
    entry: Entry = {"id": tool.id, "description": description, "input_schema": schema}
    if tool.read_only:
        entry["read_only"] = True
    if tool.annotations:
        entry["annotations"] = tool.annotations
    return entry


def brief(tool: Tool, description: str) -> Entry:
    """Show enough to choose the tool and to make a plain call: what it does, and its arguments' names and types."""
    entry = listed(tool, description) | {"brief": True}
    if tool.kind != "skill":
        entry["input_schema"] = _outline(tool.input_schema or {})
    if (tool.annotations or {}).get("destructiveHint") is True and not tool.read_only:
        entry["annotations"] = {"destructiveHint": True}
    return entry


def listed(tool: Tool, description: str) -> Entry:
    entry: Entry = {"id": tool.id, "description": summary(description)}
    if tool.kind == "skill":
        entry["kind"] = "skill"
    if tool.read_only:
        entry["read_only"] = True
    return entry


def summary(text: str) -> str:
    """Shorten a text to its first sentence."""
    sentence = _SENTENCE_END.split(text.strip(), maxsplit=1)[0].strip()
    return sentence if len(sentence) <= _SUMMARY else f"{sentence[:_SUMMARY]}…"


def _outline(schema: dict[str, Any]) -> dict[str, Any]:
    """Make a schema that takes all that this one takes, from its arguments' names, types and choices."""
    outline: dict[str, Any] = {"type": "object"}
    outline["properties"] = {name: _argument(mapping(one)) for name, one in mapping(schema.get("properties")).items()}
    if required := schema.get("required"):
        outline["required"] = required
    return outline


def _argument(schema: dict[str, Any]) -> dict[str, Any]:
    if 0 < len(sequence(schema.get("enum"))) <= _MOST_CHOICES:
        return {"enum": schema["enum"]}
    choices = sequence(schema.get("anyOf") or schema.get("oneOf"))
    if choices and all(isinstance(mapping(one).get("type"), str) for one in choices):  # as Python's optional ones are
        return {"type": list(dict.fromkeys(one["type"] for one in choices))}
    return {"type": schema["type"]} if "type" in schema else {}
