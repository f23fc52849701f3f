"""Reads LangChain's messages for a step, and writes them as its model is sent them."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolCall, ToolMessage

from turnout_client.disclosure.conversation import Record, Turn
from turnout_client.disclosure.definitions import Definition
from turnout_client.disclosure.items import with_text
from turnout_client.disclosure.providers import Way, additional_tools, anthropic_way, tool_references
from turnout_client.disclosure.step import ModelCall, Step

RecordIn = Callable[[Any], Record]


def way_of(model: Any) -> Way:
    """Return a chat model's way to reveal a tool. Its profile says whether a message may add one."""
    kind = getattr(model, "_llm_type", None)
    adds_tools = (getattr(model, "profile", None) or {}).get("mid_conversation_tools")
    if kind == "anthropic-chat" and anthropic_way(model.model) != "text":
        return "tool_addition" if adds_tools else "tool_reference"
    return "additional_tools" if kind == "openai-chat" and adds_tools else "text"


def turns_of(messages: Sequence[BaseMessage], record_in: RecordIn) -> Iterator[Turn]:
    names: dict[str, list[str]] = {}  # by the call's id
    for message in messages:
        if isinstance(message, AIMessage):
            calls = calls_of(message)
            names |= {call.id: [call.name] for call in calls}
            yield Turn("assistant", message.text, [call.name for call in calls], record_in(message.response_metadata))
        elif isinstance(message, ToolMessage):
            yield Turn("tool", message.text, names.get(message.tool_call_id, ()))
        elif isinstance(message, HumanMessage):
            yield Turn("user", message.text)


def calls_of(message: AIMessage) -> list[ModelCall]:
    return [ModelCall(call["id"] or "", call["name"], call["args"]) for call in message.tool_calls]


def with_calls(message: AIMessage, calls: list[ModelCall]) -> AIMessage:
    """Return a reply with these calls in place of its own, in its content's blocks too."""
    changed = {new.id: new for new, old in zip(calls, calls_of(message), strict=True) if new.name != old.name}
    if not changed:
        return message
    content = message.content
    if isinstance(content, list):
        content = [_block_with(block, changed) if isinstance(block, dict) else block for block in content]
    tool_calls = [ToolCall(id=call.id, name=call.name, args=call.arguments, type="tool_call") for call in calls]
    return message.model_copy(update={"tool_calls": tool_calls, "content": content})


def _block_with(block: dict[str, Any], calls: dict[str, ModelCall]) -> dict[str, Any]:
    call = calls.get(block.get("call_id") or block.get("id") or "")
    if call is None or "name" not in block:
        return block
    text = json.dumps(call.arguments, ensure_ascii=False)
    fields = {"input": call.arguments, "args": call.arguments, "arguments": text}
    return block | {"name": call.name} | {key: value for key, value in fields.items() if key in block}


def written(messages: Sequence[BaseMessage], step: Step, way: Way, record_in: RecordIn) -> list[BaseMessage]:
    """Return the messages to send: before each reply what its step revealed, and each call as the model made it."""
    sent: list[BaseMessage] = []
    renamed: dict[str, str] = {}  # the name under which each call was made, by its id
    for message in messages:
        if isinstance(message, AIMessage) and (record := record_in(message.response_metadata)):
            _reveal(sent, record, step, way)
            calls = [step.as_made(call, record) for call in calls_of(message)]
            renamed = {call.id: call.name for call in calls}
            sent.append(with_calls(message, calls))
        elif isinstance(message, ToolMessage) and message.name and message.tool_call_id in renamed:
            sent.append(message.model_copy(update={"name": renamed[message.tool_call_id]}))
        else:
            sent.append(message)
    _reveal(sent, step.record, step, way)
    return sent


def _reveal(sent: list[BaseMessage], record: Record, step: Step, way: Way) -> None:
    if text := step.text(record):
        if sent and isinstance(sent[-1], HumanMessage | ToolMessage):
            sent[-1] = sent[-1].model_copy(update={"content": with_text(sent[-1].content, text)})
        else:
            sent.append(HumanMessage(text))
    if not (tools := step.added(record)):
        return
    if way == "additional_tools":
        sent.append(SystemMessage([additional_tools([tool.as_responses() for tool in tools])]))
    elif way == "tool_addition":
        sent.append(SystemMessage([_tool_addition(tool) for tool in tools]))
    elif way == "tool_reference":  # only a search's result may hold one
        call = step.search_for(tools)
        sent.append(AIMessage("", tool_calls=[ToolCall(id=call.id, name=call.name, args=call.arguments)]))
        sent.append(ToolMessage([*tool_references([tool.name for tool in tools])], tool_call_id=call.id))


def _tool_addition(tool: Definition) -> dict[str, Any]:
    return {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool.as_anthropic()}}
