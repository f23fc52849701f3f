"""OpenAI's Chat Completions API."""

from collections.abc import Iterator

from tests.support.model_endpoint.prompts import (
    OPENAI_MAX_TOOLS,
    Json,
    Prompt,
    Reply,
    arguments_text,
    new_id,
    text_of,
)

_ROLES = ("system", "developer", "user", "assistant", "tool")


class ChatCompletions:
    def read(self, prompt: Prompt) -> None:
        tools = prompt.body.get("tools")
        prompt.require(tools != [], "'tools' must not be an empty array")
        prompt.require(len(tools or []) <= OPENAI_MAX_TOOLS, f"'tools' is longer than {OPENAI_MAX_TOOLS}")
        for tool in tools or []:
            _declare(prompt, tool)
        choice = prompt.body.get("tool_choice")
        if isinstance(choice, dict) and choice["type"] == "function":
            prompt.require(
                choice["function"]["name"] in prompt.tools, "tool_choice names a tool that is not in 'tools'"
            )
        open_calls: set[str] = set()
        for message in prompt.body["messages"]:
            if message["role"] == "tool":
                prompt.require(message["tool_call_id"] in open_calls, "A tool message answers no open call")
                open_calls.discard(message["tool_call_id"])
            else:
                prompt.require(not open_calls, "Each of an assistant's tool_calls needs a tool message after it")
                open_calls = {call["id"] for call in message.get("tool_calls") or []}
            _message(prompt, message)
        prompt.require(not open_calls, "Each of an assistant's tool_calls needs a tool message after it")

    def write(self, prompt: Prompt, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "content": reply if isinstance(reply, str) else None}
        if not isinstance(reply, str):
            functions = [{"name": call.tool, "arguments": arguments_text(call)} for call in reply]
            message["tool_calls"] = [{"id": new_id("call"), "type": "function", "function": each} for each in functions]
        reason = "stop" if isinstance(reply, str) else "tool_calls"
        return {
            "id": new_id("chatcmpl"),
            "object": "chat.completion",
            "created": 1,
            "model": prompt.body["model"],
            "choices": [{"index": 0, "finish_reason": reason, "message": message}],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }

    def stream(self, completion: Json) -> Iterator[Json]:
        [choice] = completion["choices"]
        deltas = [{"role": "assistant", "content": choice["message"]["content"]}]
        for index, call in enumerate(choice["message"].get("tool_calls", [])):
            deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": call["function"]["arguments"]}}]})
        chunk = completion | {"object": "chat.completion.chunk"}
        for delta in deltas:
            yield chunk | {"usage": None, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}


def _declare(prompt: Prompt, tool: Json) -> None:
    prompt.check_fields(tool, {"type", "function"})
    function = tool["function"]
    prompt.check_fields(function, {"name", "description", "parameters", "strict"})
    prompt.require(function["name"] not in prompt.tools, f"Tool names must be unique: {function['name']!r}")
    schema = prompt.tools[function["name"]] = function.get("parameters") or {"type": "object"}
    prompt.check_openai_tool(function, schema)
    prompt.add("definition", function)


def _message(prompt: Prompt, message: Json) -> None:
    role, content = message["role"], message.get("content")
    prompt.require(role in _ROLES, f"Unknown role {role!r}")
    prompt.require(content is not None or message.get("tool_calls"), "A message must have content")
    prompt.require(message.get("tool_calls") != [], "'tool_calls' must not be an empty array")
    if isinstance(content, list) and role != "user":
        prompt.require(all(part["type"] in ("text", "refusal") for part in content), "Only a user may send a picture")
    prompt.add(role, {key: value for key, value in message.items() if value is not None and key != "role"})
    if role == "tool":
        prompt.add_result(content)
    elif role != "assistant":
        prompt.texts.append(text_of(content))
