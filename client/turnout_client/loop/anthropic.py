"""Anthropic's Messages API, for a `Toolbox`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from turnout_client.disclosure.conversation import CallRecord, Turn
from turnout_client.disclosure.definitions import Definition
from turnout_client.disclosure.items import text_of
from turnout_client.disclosure.providers import TOOL_ADDITION_BETA, Way, anthropic_way, tool_references
from turnout_client.disclosure.step import ModelCall, Step
from turnout_client.loop.apis import Message, RecordOf, Result, bare

_CUT_BY = ("max_tokens", "model_context_window_exceeded", "refusal")
_CUT_OFF = "{"  # arguments that no tool is run with


class Messages:
    """Tools are declared as deferred. A search loads them with `tool_reference`, and a route with `tool_addition`."""

    def __init__(self, model: str, *, native: bool) -> None:
        self.way: Way = anthropic_way(model) if native else "text"

    def turns(self, messages: Sequence[Message], record_of: RecordOf) -> Iterator[Turn]:
        names: dict[str, list[str]] = {}  # by the call's id
        for message in messages:
            for block in _blocks(message):
                if block["type"] == "tool_result":
                    yield Turn("tool", text_of(block.get("content")), names.get(block["tool_use_id"], ()))
                elif block["type"] == "compaction":
                    yield Turn("compaction")
            calls = _calls(message)
            names |= {call.id: [call.name] for call in calls}
            role: Any = message["role"] if message["role"] in ("user", "assistant") else "tool"
            yield Turn(role, text_of(message.get("content")), [call.name for call in calls], record_of(message))

    def request(self, messages: Sequence[Message], record_of: RecordOf, step: Step, others: list[Any]) -> Message:
        tools = [*others, *(tool.as_anthropic() for tool in (*step.shown, *step.own_tools))]
        if self.way != "text":
            tools += step.deferred()
        request = {"messages": self._written(messages, record_of, step), "tools": tools}
        return request | (
            {"extra_headers": {"anthropic-beta": TOOL_ADDITION_BETA}} if self.way == "tool_addition" else {}
        )

    def read(self, reply: Message, step: Step) -> tuple[list[Message], list[ModelCall]]:
        message = {"role": "assistant", "content": reply["content"]}
        calls = _calls(message)
        if calls and reply.get("stop_reason") in _CUT_BY and reply["content"][-1]["type"] == "tool_use":
            calls[-1] = replace(calls[-1], arguments=_CUT_OFF)  # the SDK closes an object that was cut short
        return [message] if reply["content"] else [], calls

    def answers(self, replied: list[Message], results: list[Result], step: Step) -> list[Message]:
        blocks = [
            {"type": "tool_result", "tool_use_id": result.call.id, "content": result.text, "is_error": result.failed}
            for result in results
        ]
        return [{"role": "user", "content": blocks}]

    def _written(self, messages: Sequence[Message], record_of: RecordOf, step: Step) -> list[Message]:
        sent: list[Message] = []
        searches: dict[str, CallRecord] = {}  # the last reply's calls
        waiting: dict[str, Definition] = {}  # to be added, which only the last message before a reply may do
        for message in messages:
            record, blocks = record_of(message), _blocks(message)
            if message["role"] == "assistant":
                sent += self._adding(list(waiting.values()), step)
                waiting, searches = {}, record.get("calls", {})
            texts = [step.text(record)]
            if self.way != "text":
                waiting |= {tool.name: tool for tool in step.added(record)}
                for index, block in enumerate(blocks):
                    search = searches.get(block.get("tool_use_id", ""), {})
                    if new := [name for name in search.get("found", ()) if waiting.pop(name, None)]:
                        blocks[index] = block | {"content": tool_references(new)}
                        texts.append(search.get("note", ""))  # a result can't have text beside references
            blocks += [{"type": "text", "text": text} for text in texts if text]
            sent.append(bare(message) | {"content": blocks} if blocks != _blocks(message) else bare(message))
        return sent + self._adding(list(waiting.values()), step)

    def _adding(self, tools: list[Definition], step: Step) -> list[Message]:
        if not tools:
            return []
        if self.way == "tool_addition":
            blocks = [
                {"type": "tool_addition", "tool": {"type": "tool_reference", "name": tool.name}} for tool in tools
            ]
            return [{"role": "system", "content": blocks}]
        call, references = step.search_for(tools), tool_references([tool.name for tool in tools])
        return [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": references}]},
        ]


def _blocks(message: Message) -> list[dict[str, Any]]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _calls(message: Message) -> list[ModelCall]:
    made = [block for block in _blocks(message) if block["type"] == "tool_use"]
    return [ModelCall(block["id"], block["name"], block["input"]) for block in made]
