"""Reads and extends the input items of OpenAI's Responses API, which the Agents SDK uses for every model."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from turnout_client.disclosure.conversation import Record, Turn

Item = dict[str, Any]


def text_of(content: Any) -> str:
    """Return the text in a message's content, which is a string or a list of blocks in every provider's API."""
    if isinstance(content, list):
        texts = (block.get("text") if isinstance(block, dict) else block for block in content)
        return "\n".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else ""


def with_text(content: Any, text: str, block_type: str = "text") -> Any:
    """Return a message's content with text at its end."""
    if isinstance(content, list):
        return [*content, {"type": block_type, "text": text}]
    return f"{content}\n\n{text}" if content else text


def qualified_name(call: Item) -> str:
    """Return the name of a call's tool. One that a tool search loaded has its own name as its namespace."""
    namespace, name = call.get("namespace"), str(call["name"])
    return f"{namespace}.{name}" if namespace and namespace != name else name


def turns_of(items: Iterable[Item], record_of: Callable[[Item], Record]) -> Iterator[Turn]:
    names: dict[str, list[str]] = {}  # by the call's id
    for item in items:
        kind, record = item.get("type"), record_of(item)
        if kind == "function_call":
            names[item["call_id"]] = [qualified_name(item)]
            yield Turn("assistant", "", names[item["call_id"]], record)
        elif kind == "function_call_output":
            yield Turn("tool", text_of(item.get("output")), names.get(item["call_id"], ()), record)
        elif item.get("role") in ("user", "assistant"):
            yield Turn(item["role"], text_of(item.get("content")), (), record)
        elif kind == "compaction":
            yield Turn("compaction", record=record)
        elif record:
            yield Turn("tool", record=record)


def extended(items: list[Item], text: str) -> list[Item]:
    """Return the items with text at the end of the last, or after it if that is no user's message and no result."""
    last = items[-1] if items else {}
    if not text:
        return items
    if last.get("type") == "function_call_output":
        return [*items[:-1], last | {"output": with_text(last["output"], text, "input_text")}]
    if last.get("role") == "user":
        return [*items[:-1], last | {"content": with_text(last["content"], text, "input_text")}]
    return [*items, {"role": "user", "content": text}]
