"""Anthropic's Messages API."""

import hashlib
import json
from collections.abc import Iterator
from itertools import groupby

from tests.support.model_endpoint.prompts import Json, Prompt, Reply, new_id

ADDITION_BETA, INLINE_BETA = "mid-conversation-tool-changes-2026-07-01", "inline-tools-2026-09-15"

# By how a model's name begins, after "claude-".
_BINDS_THINKING = ("fable-5-", "mythos-5-2", "opus-5-", "sonnet-5-", "haiku-5-")
_ADDS_TOOLS = ("fable-5", "mythos-5", "opus-4-8", "opus-5", "sonnet-5-", "haiku-5-")
_DEFERS_TOOLS = (*_ADDS_TOOLS, "sonnet-5", "sonnet-4-5", "sonnet-4-6", "opus-4-5", "opus-4-6", "opus-4-7", "haiku-4-5")

_TOOL_FIELDS = {"name", "description", "input_schema", "type", "defer_loading", "strict", "cache_control"}
_TOOL_FIELDS |= {"allowed_callers", "eager_input_streaming", "input_examples"}
_RESULT_FIELDS = {"type", "tool_use_id", "content", "is_error", "status", "toolset_name"}


class Messages:
    def read(self, prompt: Prompt) -> None:
        _Reader(prompt).read()

    def write(self, prompt: Prompt, reply: Reply) -> Json:
        content: list[Json] = []
        if _is_model(prompt, _BINDS_THINKING):
            content.append({"type": "thinking", "thinking": "Next.", "signature": _signature(prompt)})
        if isinstance(reply, str):
            content.append({"type": "text", "text": reply})
        else:
            content += [
                {"type": "tool_use", "id": new_id("toolu"), "name": call.tool, "input": call.arguments}
                for call in reply
            ]
        return {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": prompt.body["model"],
            "content": content,
            "stop_reason": "end_turn" if isinstance(reply, str) else "tool_use",
            "stop_sequence": None,
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }

    def stream(self, message: Json) -> Iterator[Json]:
        yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
        for index, block in enumerate(message["content"]):
            empty, deltas = _in_deltas(block)
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        end = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": end, "usage": message["usage"]}
        yield {"type": "message_stop"}


class _Reader:
    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self._declared: dict[str, Json] = {}
        self._open_calls: set[str] = set()
        self._call_ids: set[str] = set()

    def read(self) -> None:
        prompt, body = self._prompt, self._prompt.body
        prompt.require("max_tokens" in body, "max_tokens is required")
        prompt.require("betas" not in body, "betas belong in the header anthropic-beta")
        for tool in body.get("tools", []):
            self._declare(tool)
        prompt.require(prompt.tools or not self._declared, "At least one tool must not be deferred")
        forced = body.get("tool_choice", {}).get("name")
        prompt.require(not forced or forced in self._declared, f"tool_choice names the unknown tool {forced!r}")
        for block in _blocks(body.get("system") or []):
            self._block("system", block)
        for message in body["messages"]:
            prompt.check_fields(message, {"role", "content", "clear_at", "output_config"})
            prompt.require(message["content"], "A message must have content")
        # The API joins neighbours that have the same role.
        turns = [
            (role, [block for message in messages for block in _blocks(message["content"])])
            for role, messages in groupby(body["messages"], lambda message: message["role"])
        ]
        roles = [role for role, _ in turns]
        prompt.require(roles[-1] != "assistant", "The conversation must end with a user message")
        for index, (role, blocks) in enumerate(turns):
            prompt.require(role in ("user", "assistant", "system"), f"Unknown role {role!r}")
            if role == "system":
                placed = roles[index - 1 : index] == ["user"] and roles[index + 1 : index + 2] != ["user"]
                prompt.require(placed, "A system message must follow a user message, and not come before one")
            self._turn(role, blocks)

    def _declare(self, tool: Json) -> None:
        prompt, name = self._prompt, tool["name"]
        prompt.require(name not in self._declared, f"Tool names must be unique: {name!r}")
        self._declared[name] = _uncached(tool)
        if tool.get("type", "custom") == "custom":
            prompt.check_fields(tool, _TOOL_FIELDS)
            prompt.check_tool(name, tool["input_schema"], longest_name=128)
        deferred = tool.get("defer_loading", False)
        prompt.add("definition", self._declared[name], read=not deferred)
        if deferred:
            prompt.require(_is_model(prompt, _DEFERS_TOOLS), "This model does not support defer_loading")
            prompt.require(not tool.get("cache_control"), "Tools with defer_loading cannot use prompt caching")
        else:
            prompt.tools[name] = tool.get("input_schema", {})

    def _turn(self, role: str, blocks: list[Json]) -> None:
        answers = [block.get("tool_use_id") for block in blocks[: len(self._open_calls)]]
        self._prompt.require(
            self._open_calls == set(answers), "Each tool_use needs its tool_result at the start of the next message"
        )
        results = sum(block["type"] == "tool_result" for block in blocks)
        self._prompt.require(results <= len(self._open_calls), "A tool_result has no tool_use in the message before")
        self._open_calls = set()
        for block in blocks:
            self._block(role, block)

    def _block(self, role: str, block: Json) -> None:
        prompt, kind = self._prompt, block["type"]
        if kind == "thinking":
            prompt.require(
                block["signature"] == _signature(prompt),
                "Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
            )
        if kind == "tool_result":
            block = block | {"content": _blocks(block.get("content") or [])}
        prompt.add(role, block, read=kind != "thinking")
        if kind == "text":
            prompt.require(block["text"].strip(), "A text block must not be blank")
            if role != "assistant":
                prompt.texts.append(block["text"])
        elif kind == "tool_use":
            prompt.require(block["id"] not in self._call_ids, "tool_use ids must be unique")
            prompt.require(isinstance(block["input"], dict), "The input of a tool_use must be an object")
            self._call_ids.add(block["id"])
            self._open_calls.add(block["id"])
        elif kind == "tool_result":
            self._result(block)
        elif kind in ("tool_addition", "tool_removal"):
            self._change(role, block)
        prompt.require(kind != "tool_reference", "A tool_reference belongs in a tool_result")

    def _result(self, block: Json) -> None:
        self._prompt.check_fields(block, _RESULT_FIELDS)
        self._prompt.add_result(block["content"])
        names = [part["tool_name"] for part in block["content"] if part["type"] == "tool_reference"]
        mixed = 0 < len(names) < len(block["content"])
        self._prompt.require(not mixed, "A tool_result cannot mix tool_reference blocks with other content")
        for name in names:
            self._reveal(name)

    def _change(self, role: str, block: Json) -> None:
        prompt, tool = self._prompt, block["tool"]
        betas = prompt.headers.get("anthropic-beta", "")
        inline = tool["type"] == "tool_definition"
        prompt.require(role == "system", f"A {block['type']} block belongs in a system message")
        prompt.require(_is_model(prompt, _ADDS_TOOLS), "tool_addition/tool_removal is not supported on this model")
        prompt.require(INLINE_BETA in betas or (ADDITION_BETA in betas and not inline), "The block needs its beta")
        if inline:
            tool = tool["definition"]
            prompt.check_tool(tool["name"], tool["input_schema"], longest_name=128)
            self._declared[tool["name"]] = tool
            prompt.tools[tool["name"]] = tool["input_schema"]
        elif block["type"] == "tool_addition":
            self._reveal(tool["name"])
        else:
            prompt.tools.pop(tool["name"], None)

    def _reveal(self, name: str) -> None:
        """Each reference is paid for as the whole definition, even one that was shown before."""
        self._prompt.require(name in self._declared, f"Tool reference {name!r} not found in available tools")
        if tool := self._declared.get(name):
            self._prompt.tools[name] = tool["input_schema"]
            self._prompt.read.append(json.dumps(tool, ensure_ascii=False, separators=(",", ":")))


def _is_model(prompt: Prompt, families: tuple[str, ...]) -> bool:
    return prompt.body["model"].removeprefix("claude-").startswith(families)


def _signature(prompt: Prompt) -> str:
    """Bind a thinking block to all that was sent before it."""
    return hashlib.sha256("\n".join(prompt.sent).encode()).hexdigest()


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(map(_uncached, content))


def _uncached(block: Json) -> Json:
    """Moving a cache breakpoint changes nothing that the model reads."""
    return {key: value for key, value in block.items() if key != "cache_control" and value is not None}


def _in_deltas(block: Json) -> tuple[Json, list[Json]]:
    """Return the fields that a block's start leaves empty, and the deltas that fill them."""
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
    if block["type"] == "tool_use":
        text = json.dumps(block["input"])
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": part} for part in (text[:1], text[1:])]
    return {"thinking": "", "signature": ""}, [
        {"type": "thinking_delta", "thinking": block["thinking"]},
        {"type": "signature_delta", "signature": block["signature"]},
    ]
