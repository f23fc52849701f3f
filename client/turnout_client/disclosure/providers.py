"""Which models have a way of their own to reveal a tool. Any other gets text, so an unknown name is safe."""

import re
from typing import Any, Literal

Way = Literal["text", "tool_reference", "tool_addition", "additional_tools"]
"""How a tool is revealed: as text, which any model reads, or by the provider's block or item of that name."""

TOOL_ADDITION_BETA = "mid-conversation-tool-changes-2026-07-01"

_GPT = re.compile(r"gpt-(\d+)(?:\.(\d+))?(?:-|$)")
_CLAUDE = re.compile(r"claude-([a-z]+)-(\d+)(?:-(\d{1,2}))?(?:-|$)")
# The first version of each family that takes `tool_addition`. Later families do from their start.
_TOOL_ADDITION_SINCE = {"opus": (4, 8), "sonnet": (5, 5), "haiku": (5, 5)}


def responses_way(model: str) -> Way:
    """Return the way for a model of OpenAI's Responses API."""
    return "additional_tools" if _gpt_version(model) >= (4, 1) else "text"


def has_tool_search(model: str) -> bool:
    """Say whether a model of OpenAI's Responses API takes the `tool_search` tool."""
    return _gpt_version(model) >= (5, 4) and not model.startswith("gpt-5.4-nano")


def anthropic_way(model: str) -> Way:
    """Return the way for a model of Anthropic's Messages API."""
    if not (match := _CLAUDE.match(model)):
        return "text"
    version = int(match[2]), int(match[3] or 0)
    if version >= _TOOL_ADDITION_SINCE.get(match[1], (5, 0)):
        return "tool_addition"
    return "tool_reference" if version >= (4, 5) else "text"


def additional_tools(definitions: list[Any]) -> dict[str, Any]:
    return {"type": "additional_tools", "role": "developer", "tools": definitions}


def tool_references(names: list[str]) -> list[dict[str, Any]]:
    return [{"type": "tool_reference", "tool_name": name} for name in names]


def _gpt_version(model: str) -> tuple[int, int]:
    match = _GPT.match(model)
    # Azure spells GPT-3.5 as gpt-35.
    return (int(match[1]), int(match[2] or 0)) if match and match[1] != "35" else (0, 0)
