"""OpenAI's Responses API."""

import re
from collections.abc import Iterator

from tests.support.model_endpoint.prompts import (
    OPENAI_MAX_TOOLS,
    Call,
    Json,
    Prompt,
    Reply,
    arguments_text,
    new_id,
    text_of,
)

_SEARCHES_TOOLS = re.compile(r"gpt-(5\.[4-9](?!-nano)|[6-9])")
_REASONS = re.compile(r"gpt-[5-9]")
_FUNCTION_FIELDS = {"type", "name", "description", "parameters", "strict", "defer_loading", "output_schema"}
_FUNCTION_FIELDS |= {"allowed_callers", "async"}
_ID_PREFIXES = {"function_call": "fc", "tool_search_call": "tsc", "reasoning": "rs", "message": "msg"}
_ANSWERS = {"function_call_output": "function_call", "tool_search_output": "tool_search_call"}


class Responses:
    """Stores what it writes, for `previous_response_id` and `item_reference`."""

    def __init__(self) -> None:
        self._histories: dict[str, list[Json]] = {}  # by response id: its input and output
        self._items: dict[str, Json] = {}  # by id
        self._reasoning: dict[str, str] = {}  # by an item's id: that of the reasoning which must come back with it

    def read(self, prompt: Prompt) -> None:
        _declare(prompt, prompt.body.get("tools") or [])
        if instructions := prompt.body.get("instructions"):
            prompt.add("system", {"content": instructions})
            prompt.texts.append(instructions)
        open_calls: dict[str, str] = {}  # the type of each, by call id
        seen: set[str] = set()
        for item in self._input(prompt):
            kind = item.get("type", "message")
            if item_id := item.get("id"):
                prompt.require(item_id.startswith(_ID_PREFIXES.get(kind, "")), f"Invalid id {item_id!r} for a {kind}")
                prompt.require(item_id not in seen, f"Duplicate item {item_id!r}")
                seen.add(item_id)
                reasoning = self._reasoning.get(item_id, item_id)
                prompt.require(reasoning in seen, f"Item {item_id!r} was provided without its reasoning item")
            if kind in _ANSWERS.values():
                open_calls[item["call_id"]] = kind
            elif kind in _ANSWERS:
                prompt.require(open_calls.pop(item["call_id"], None) == _ANSWERS[kind], f"No call found for a {kind}")
            _item(prompt, kind, item)
        prompt.require(not open_calls, f"No tool output found for {sorted(open_calls)}")
        choice = prompt.body.get("tool_choice")
        if isinstance(choice, dict) and choice["type"] == "function":
            prompt.require(choice["name"] in prompt.tools, "tool_choice names a tool that is not in 'tools'")

    def write(self, prompt: Prompt, reply: Reply) -> Json:
        if isinstance(reply, str):
            content = [{"type": "output_text", "text": reply, "annotations": []}]
            output = [{"type": "message", "role": "assistant", "content": content}]
        else:
            output = [_call(prompt, call) for call in reply]
        output = [item | {"id": new_id(_ID_PREFIXES[item["type"]]), "status": "completed"} for item in output]
        if _REASONS.match(prompt.body["model"]):
            reasoning = {"type": "reasoning", "id": new_id("rs"), "summary": [], "encrypted_content": "opaque"}
            self._reasoning |= {item["id"]: reasoning["id"] for item in output}
            output.insert(0, reasoning)
        response_id = new_id("resp")
        if prompt.body.get("store") is not False:
            self._histories[response_id] = self._input(prompt) + output
            self._items |= {item["id"]: item for item in output}
        return {
            "id": response_id,
            "object": "response",
            "created_at": 1,
            "status": "completed",
            "model": prompt.body["model"],
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": 1,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": 1,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": 2,
            },
        }

    def stream(self, response: Json) -> Iterator[Json]:
        return (event | {"sequence_number": number} for number, event in enumerate(_events(response)))

    def _input(self, prompt: Prompt) -> list[Json]:
        given, previous = prompt.body["input"], prompt.body.get("previous_response_id")
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        items = [self._items[item["id"]] if item.get("type") == "item_reference" else item for item in items]
        return (self._histories[previous] if previous else []) + items


def _declare(prompt: Prompt, tools: list[Json]) -> None:
    prompt.require(len(tools) <= OPENAI_MAX_TOOLS, f"'tools' is longer than {OPENAI_MAX_TOOLS}")
    names = [tool["name"] for tool in tools if "name" in tool]
    prompt.require(len(names) == len(set(names)), "Tool names must be unique")
    for tool in tools:
        if tool["type"] == "tool_search":
            prompt.require(_SEARCHES_TOOLS.match(prompt.body["model"]), "This model does not support tool_search")
            if tool.get("execution") == "client":
                prompt.require(tool.get("description"), "A client's tool_search needs a description")
                prompt.tools["tool_search"] = tool["parameters"]
        if tool.get("defer_loading"):
            prompt.require(any(each["type"] == "tool_search" for each in tools), "Deferred tools need tool_search")
        else:
            _load(prompt, tool, namespace=None)
        prompt.add("definition", tool, read=not tool.get("defer_loading"))


def _load(prompt: Prompt, tool: Json, namespace: str | None) -> None:
    if tool["type"] == "namespace":
        for member in tool["tools"]:
            _load(prompt, member, tool["name"])
    elif tool["type"] == "function":
        prompt.check_fields(tool, _FUNCTION_FIELDS)
        schema = prompt.tools[tool["name"]] = tool.get("parameters") or {"type": "object"}
        prompt.check_openai_tool(tool, schema)
        if namespace:
            prompt.namespaces[tool["name"]] = namespace


def _item(prompt: Prompt, kind: str, item: Json) -> None:
    fields = {key: value for key, value in item.items() if value is not None and key not in ("id", "status", "type")}
    prompt.add(kind, fields, read=kind != "reasoning")
    if kind == "message" and item["role"] != "assistant":
        prompt.texts.append(text_of(item["content"]))
    elif kind == "function_call":
        namespace = prompt.namespaces.get(item["name"])
        prompt.require(not namespace or item.get("namespace"), f"Missing namespace for function_call {item['name']!r}")
    elif kind == "function_call_output":
        prompt.add_result(item["output"])
    elif kind in ("tool_search_output", "additional_tools"):
        prompt.require(kind != "additional_tools" or item["role"] == "developer", "Only a developer may add tools")
        for tool in item["tools"]:
            # A function that is loaded in the input gets a namespace of its own name.
            _load(prompt, tool, namespace=None if tool.get("name") in prompt.tools else tool.get("name"))


def _call(prompt: Prompt, call: Call) -> Json:
    call_id = new_id("call")
    if call.tool == "tool_search":
        return {"type": "tool_search_call", "call_id": call_id, "execution": "client", "arguments": call.arguments}
    item = {"type": "function_call", "call_id": call_id, "name": call.tool, "arguments": arguments_text(call)}
    return item | {"namespace": prompt.namespaces[call.tool]} if call.tool in prompt.namespaces else item


def _events(response: Json) -> Iterator[Json]:
    yield {"type": "response.created", "response": response | {"status": "in_progress", "output": [], "usage": None}}
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
        yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        if item["type"] == "message":
            [part] = item["content"]
            place["content_index"] = 0
            yield place | {"type": "response.content_part.added", "part": part | {"text": ""}}
            yield place | {"type": "response.output_text.delta", "delta": part["text"], "logprobs": []}
            yield place | {"type": "response.output_text.done", "text": part["text"], "logprobs": []}
            yield place | {"type": "response.content_part.done", "part": part}
        elif item["type"] == "function_call":
            yield place | {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
            yield place | {"type": "response.function_call_arguments.done", "arguments": item["arguments"]}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": response}
