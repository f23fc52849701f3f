"""Reads Pydantic AI's messages for a step, and writes them as its model is sent them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    CompactionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextContent,
    ToolAvailabilityDeltaPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model

from turnout_client.disclosure.conversation import Record, Turn
from turnout_client.disclosure.providers import Way
from turnout_client.disclosure.step import ModelCall, Step

RecordIn = Callable[[Any], Record]


def way_of(model: Model) -> Way:
    """Return the way in which Pydantic AI writes a reveal for this model. Its last resort changes `tools`."""
    try:
        adds, defers = model.tool_addition_mode, model.tool_deferral_mode
    except NotImplementedError:  # a FallbackModel, whose models may differ
        return "text"
    if model.system in ("function", "test"):  # these claim every way, and take none to a provider
        return "text"
    if adds:
        return "additional_tools" if adds == "with_definitions" else "tool_addition"
    return "tool_reference" if defers == "standalone" else "text"


def turns_of(messages: Sequence[ModelMessage], record_in: RecordIn) -> Iterator[Turn]:
    for message in messages:
        if isinstance(message, ModelResponse):
            called = [call.tool_name for call in message.tool_calls]
            yield Turn("assistant", message.text or "", called, record_in(message.metadata))
        for part in message.parts:
            if isinstance(part, CompactionPart):
                yield Turn("compaction")
            elif isinstance(part, ToolReturnPart):
                yield Turn("tool", part.model_response_str(wrap_if_error=False), [part.tool_name])
            elif isinstance(part, UserPromptPart):
                pieces = [part.content] if isinstance(part.content, str) else part.content
                texts = (piece.content if isinstance(piece, TextContent) else piece for piece in pieces)
                yield Turn("user", "\n".join(text for text in texts if isinstance(text, str)))


def calls_of(response: ModelResponse) -> list[ModelCall]:
    return [ModelCall(call.tool_call_id, call.tool_name, call.args) for call in response.tool_calls]


def with_calls(response: ModelResponse, calls: list[ModelCall]) -> ModelResponse:
    """Return a response with these calls in place of its own."""
    remaining = iter(calls)

    def changed(part: Any) -> Any:
        if isinstance(part, ToolCallPart) and (call := next(remaining)).name != part.tool_name:
            return replace(part, tool_name=call.name, args=call.arguments)
        return part

    return replace(response, parts=[changed(part) for part in response.parts])


def written(messages: Sequence[ModelMessage], step: Step, record_in: RecordIn) -> list[ModelMessage]:
    """Return the messages to send: before each reply what its step revealed, and each call as the model made it."""
    sent: list[ModelMessage] = []
    names: dict[str, str] = {}  # under which each call was made, by its id

    def as_answered(part: Any) -> Any:
        if isinstance(part, ToolReturnPart) and names.get(part.tool_call_id, part.tool_name) != part.tool_name:
            return replace(part, tool_name=names[part.tool_call_id])
        return part

    for message in messages:
        if isinstance(message, ModelRequest):
            sent.append(replace(message, parts=[as_answered(part) for part in message.parts]))
            continue
        record = record_in(message.metadata)
        _reveal(sent, record, step)
        calls = [step.as_made(call, record) for call in calls_of(message)]
        names = {call.id: call.name for call in calls}
        sent.append(with_calls(message, calls))
    _reveal(sent, step.record, step)
    return sent


def _reveal(sent: list[ModelMessage], record: Record, step: Step) -> None:
    if not sent or not isinstance(request := sent[-1], ModelRequest):
        return
    parts = _extended(list(request.parts), text) if (text := step.text(record)) else list(request.parts)
    if not step.caller and (tools := step.added(record)):
        parts.append(ToolAvailabilityDeltaPart(tools_added=[tool.name for tool in tools]))
    sent[-1] = replace(request, parts=parts)


def _extended(parts: list[Any], text: str) -> list[Any]:
    """Put text at the end of the last prompt or result. Some providers take no user's message after a result."""
    for index, part in reversed(list(enumerate(parts))):
        if isinstance(part, UserPromptPart):
            content: Any = f"{part.content}\n\n{text}" if isinstance(part.content, str) else [*part.content, text]
        elif type(part) is ToolReturnPart:
            content = f"{part.model_response_str(wrap_if_error=False)}\n\n{text}"
            content = [content, *part.files] if part.files else content
        else:
            continue
        return [*parts[:index], replace(part, content=content), *parts[index + 1 :]]
    return [*parts, UserPromptPart(text)]
