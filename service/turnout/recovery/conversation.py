"""A language model as the proposer: what it is told, and how its replies become actions."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from turnout.catalog.definitions import definition
from turnout.catalog.tool import Tool
from turnout.recovery.endpoint import ChatEndpoint
from turnout.recovery.loop import JudgedProposal, NoProposal, Position
from turnout_gate import Action, Family
from turnout_gate.checking.rule import Vector, family_of
from turnout_gate.checking.training import parse_action
from turnout_gate.protocol.simulator import Json

# It doesn't say how the gate decides, so that gates can be compared under one prompt.
BRIEF = (
    "You operate a system that is past some of its limits. Clear every violation, in as few actions as you can. "
    "Answer with exactly one tool call each time. It is tried on a simulator first. If it is admitted, the state "
    "changes. If it is refused, the state stays as it was: read the reason, and try something different."
)
MOST_CHARACTERS = 16_000  # of a state, a list of violations or a reply, so that a large system still fits a prompt


class Conversation:
    """One recovery's conversation. It only grows, so that an endpoint can reuse its work on the earlier turns."""

    def __init__(self, endpoint: ChatEndpoint, actions: Mapping[str, Json], units: Mapping[str, str]) -> None:
        self._endpoint, self._units = endpoint, units
        self._tools = [_offered(name, schema) for name, schema in actions.items()]
        self._names = {tool["function"]["name"]: name for tool, name in zip(self._tools, actions, strict=True)}
        self._messages: list[Json] = [{"role": "system", "content": BRIEF}]
        self._shown: Json = {}

    def __call__(self, position: Position, last: JudgedProposal | None) -> Action:
        previous = self._messages[-1]
        if last is None:
            self._say({"role": "user"}, f"State: {_cut(json.dumps(position.state))}", position)
        elif calls := previous.get("tool_calls"):
            self._say({"role": "tool", "tool_call_id": calls[0]["id"]}, self._result(position, last), position)
        elif previous["role"] == "assistant":  # otherwise the endpoint failed, and the same request goes again
            self._say({"role": "user"}, self._result(position, last), position)

        message, action = self._read(self._endpoint.reply(self._messages, self._tools))
        self._messages.append(message)
        if action is None:
            raise NoProposal("the reply holds no tool call with a JSON object as its arguments")
        return Action(self._names.get(action.tool, action.tool), action.arguments)

    def _read(self, reply: Json) -> tuple[Json, Action | None]:
        """Return the reply as the conversation keeps it, and its action. Of several calls only the first is taken.

        A malformed call is kept as text, because endpoints refuse a conversation that holds one.
        """
        calls = reply.get("tool_calls")
        call = calls[0] if calls and isinstance(calls, list) else None
        try:
            action = parse_action([{"content": reply.get("content"), "tool_calls": call and [call]}])
            arguments = json.dumps(action and action.arguments, allow_nan=False, ensure_ascii=False).encode().decode()
        except (AttributeError, TypeError, ValueError):
            action = None
        if call and action and action.tool in self._names:
            # Mistral wants an id of nine letters and digits. Gemini and DeepSeek want their other fields back.
            function = {"name": action.tool, "arguments": arguments}
            call = call | {"id": call.get("id") or f"call{len(self._messages):05}", "type": "function"}
            thoughts = {key: reply[key] for key in ("reasoning_content",) if reply.get(key)}
            kept = {"role": "assistant", "content": "", "tool_calls": [call | {"function": function}], **thoughts}
            return kept, action
        said = call or reply.get("content") or "(nothing)"
        return {"role": "assistant", "content": _cut(said if isinstance(said, str) else json.dumps(said))}, action

    def _result(self, position: Position, last: JudgedProposal) -> str:
        if not last.check.admitted:
            return f"Refused: {last.check.reason}."
        if change := last.check.change:  # in place, an action answers for itself
            answer = {"changed": change.effects, "result": change.results or change.result}
            return f"Admitted. {_cut(json.dumps(answer))}"
        changes = ", ".join(_changes(self._shown, position.state, ()))
        return f"Admitted. Now {_cut(changes)}." if last.moved else "Admitted, but it changed nothing."

    def _say(self, sender: Json, news: str, position: Position) -> None:
        violations = _cut("; ".join(worded(position.violations, self._units)))
        self._messages.append(sender | {"content": f"{news}\nViolations: {violations}"})
        self._shown = position.state


def units_of(families: Mapping[str, Family]) -> dict[str, str]:
    return {name: family.unit for name, family in families.items()}


def worded(violations: Vector, units: Mapping[str, str]) -> list[str]:
    return [
        f"{branch} is {severity:.4g} {units.get(family_of(branch), 'over its limit')}"
        for branch, severity in violations.items()
    ]


def _offered(name: str, schema: Json) -> Json:
    arguments = {key: value for key, value in schema.items() if key != "description"}
    return definition(Tool(name, name, "", schema.get("description", ""), arguments), "openai")


def _changes(old: Any, new: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield f"{'.'.join(path)} = {json.dumps(new)}"


def _cut(text: str) -> str:
    text = text.encode(errors="replace").decode()  # half of a surrogate pair can't be sent
    return text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}... (cut short)"
