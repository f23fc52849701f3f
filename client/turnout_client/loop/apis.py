"""What a `Toolbox` needs of a provider's API, and that for OpenAI's two."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from turnout_client.disclosure import items
from turnout_client.disclosure.conversation import KEY, Record, Turn
from turnout_client.disclosure.providers import Way, additional_tools, has_tool_search, responses_way
from turnout_client.disclosure.step import ModelCall, Step

Message = dict[str, Any]
RecordOf = Callable[[Message], Record]


@dataclass(frozen=True, slots=True)
class Result:
    call: ModelCall
    text: str
    failed: bool = False


class Api(Protocol):
    """A step's record is on the last message of its request, and that of a reply's calls on the reply."""

    way: Way

    def turns(self, messages: Sequence[Message], record_of: RecordOf) -> Iterator[Turn]:
        """Read a conversation."""

    def request(self, messages: Sequence[Message], record_of: RecordOf, step: Step, others: list[Any]) -> Message:
        """Return the arguments of a request, but for its model. `others` are the provider's own tools."""

    def read(self, reply: Message, step: Step) -> tuple[list[Message], list[ModelCall]]:
        """Return a reply as messages of the conversation, and its calls."""

    def answers(self, replied: list[Message], results: list[Result], step: Step) -> list[Message]:
        """Return the messages that answer a reply's calls."""


def bare(message: Message) -> Message:
    """Return a message without its record."""
    return {key: value for key, value in message.items() if key != KEY}


class ChatCompletions:
    """OpenAI's Chat Completions, which most other providers serve too. It has no way to add a tool."""

    way: Way = "text"

    def turns(self, messages: Sequence[Message], record_of: RecordOf) -> Iterator[Turn]:
        names: dict[str, list[str]] = {}  # by the call's id
        for message in messages:
            role, text, record = message["role"], items.text_of(message.get("content")), record_of(message)
            if role == "assistant":
                calls = self._calls(message)
                names |= {call.id: [call.name] for call in calls}
                yield Turn(role, text, [call.name for call in calls], record)
            elif role in ("user", "tool"):
                yield Turn(role, text, names.get(message.get("tool_call_id", ""), ()), record)
            else:
                yield Turn("tool", record=record)

    def request(self, messages: Sequence[Message], record_of: RecordOf, step: Step, others: list[Any]) -> Message:
        sent = []
        for message in messages:
            sent.append(bare(message))
            if text := step.text(record_of(message)):
                sent[-1]["content"] = items.with_text(message.get("content"), text)
        tools = [{"type": "function", "function": tool.as_function()} for tool in (*step.shown, *step.own_tools)]
        return {"messages": sent, "tools": [*others, *tools]}

    def read(self, reply: Message, step: Step) -> tuple[list[Message], list[ModelCall]]:
        message = reply["choices"][0]["message"]
        return [message], self._calls(message)

    def answers(self, replied: list[Message], results: list[Result], step: Step) -> list[Message]:
        return [{"role": "tool", "tool_call_id": result.call.id, "content": result.text} for result in results]

    def _calls(self, message: Message) -> list[ModelCall]:
        made = [call for call in message.get("tool_calls") or () if "function" in call]
        return [ModelCall(call["id"], call["function"]["name"], call["function"].get("arguments")) for call in made]


class Responses:
    """OpenAI's Responses. Turnout is its `tool_search` where the model has that, and a function elsewhere."""

    def __init__(self, model: str, *, native: bool) -> None:
        self.way: Way = responses_way(model) if native else "text"
        self._is_tool_search = native and has_tool_search(model)

    def turns(self, messages: Sequence[Message], record_of: RecordOf) -> Iterator[Turn]:
        return items.turns_of(messages, record_of)

    def request(self, messages: Sequence[Message], record_of: RecordOf, step: Step, others: list[Any]) -> Message:
        sent: list[Message] = []
        loaded: set[str] = set()  # by the searches since the last step
        for message in messages:
            sent.append(bare(message))
            if message.get("type") == "tool_search_output":
                loaded.update(tool.get("name") for tool in message["tools"])
            record = record_of(message)
            sent[-1:] = items.extended(sent[-1:], step.text(record))
            if not step.caller and (added := [tool for tool in step.added(record) if tool.name not in loaded]):
                sent.append(additional_tools([tool.as_responses() for tool in added]))
            if "added" in record:
                loaded = set()
        own = [tool.as_responses() for tool in step.own_tools]
        if self._is_tool_search:
            described = {"description": step.search.description, "parameters": step.search.input_schema}
            own = [{"type": "tool_search", "execution": "client", **described}]
        return {"input": sent, "tools": [*others, *(tool.as_responses() for tool in step.shown), *own]}

    def read(self, reply: Message, step: Step) -> tuple[list[Message], list[ModelCall]]:
        output = [{key: value for key, value in item.items() if key != "created_by"} for item in reply["output"]]
        calls = [
            ModelCall(item["call_id"], item.get("name", step.search.name), item["arguments"])
            for item in output
            if item["type"] == "function_call" or (item["type"] == "tool_search_call" and item["execution"] == "client")
        ]
        return output, calls

    def answers(self, replied: list[Message], results: list[Result], step: Step) -> list[Message]:
        searches = {item.get("call_id") for item in replied if item["type"] == "tool_search_call"}
        answers: list[Message] = []
        notes, loaded = [], set(step.earlier)
        for result in results:
            if result.call.id not in searches:
                answers.append({"type": "function_call_output", "call_id": result.call.id, "output": result.text})
                continue
            record = step.record["calls"][result.call.id]
            new = [name for name in record.get("found", ()) if name not in loaded]
            loaded.update(new)
            tools = [step.tools[name].as_responses() | {"defer_loading": True} for name in new]
            answers.append(
                {"type": "tool_search_output", "call_id": result.call.id, "execution": "client", "tools": tools}
            )
            if "note" in record or not new:  # that item has no room for words
                notes.append({"role": "developer", "content": result.text})
        return [*answers, *notes]
