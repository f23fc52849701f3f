"""The agent that a script plays. It knows only what its prompt shows."""

import json
import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from tests.support.model_endpoint.prompts import Call, Prompt, Reply

SEARCHES = ("search_tools", "tool_search")
DISPATCHER = "call_tool"  # calls a tool whose definition came as text
_SCHEMA_KEYS = {"input_schema", "parameters"}


@dataclass(frozen=True)
class Step:
    """Call the tool if it has been shown. If not, search once with the query, and then call it or give up."""

    tool: str
    query: str = ""
    arguments: Any = field(default_factory=dict)


@dataclass(frozen=True)
class Fault:
    """In place of a reply: a status with its body, a connection that is dropped, or one that hangs."""

    status: int | Literal["drop", "hang"]
    body: str = ""


Line = Step | Call | list[Call] | str | Fault


class ScriptedAgent:
    """Follows its lines in order. A string is an answer, which ends a turn. A `Call` is made whatever was shown."""

    def __init__(self, script: Iterable[Line], then: Line) -> None:
        self.searched: list[Step] = []
        self.missed: list[Step] = []
        self._script, self._then = deque(script), then
        self._searching = False

    def reply(self, prompt: Prompt) -> Reply | Fault:
        while True:
            line = self._script.popleft() if self._script else self._then
            if not isinstance(line, Step):
                return [line] if isinstance(line, Call) else line
            has_searched, self._searching = self._searching, False
            if call := call_of(line, prompt):
                return [call]
            search = next((name for name in SEARCHES if name in prompt.tools), None)
            if search and not has_searched:
                self._searching = True
                self._script.appendleft(line)
                self.searched.append(line)
                return [Call(search, _query(line, prompt.tools[search]))]
            self.missed.append(line)


def line_of(given: Any) -> Line:
    """Read a line from JSON, where a step is a call with a query."""
    if isinstance(given, list):
        return [Call(**call) for call in given]
    if isinstance(given, str):
        return given
    return Step(**given) if "query" in given else Call(**given)


def call_of(step: Step, prompt: Prompt) -> Call | None:
    """Return the call that takes a step, or None if its tool has not been shown."""
    if step.tool in prompt.tools:
        return Call(step.tool, step.arguments)
    if DISPATCHER in prompt.tools and any(_defines(text, step.tool) for text in prompt.texts):
        name_field, arguments_field = prompt.tools[DISPATCHER]["properties"]
        as_text = prompt.tools[DISPATCHER]["properties"][arguments_field].get("type") == "string"
        arguments = json.dumps(step.arguments) if as_text else step.arguments
        return Call(DISPATCHER, {name_field: step.tool, arguments_field: arguments})
    return None


def _query(step: Step, schema: dict[str, Any]) -> dict[str, Any]:
    """A strict schema requires its optional fields too, as null."""
    return dict.fromkeys(schema.get("required", ())) | {"query": step.query}


def _defines(text: str, tool: str) -> bool:
    """A name alone shows nothing: the text must hold a JSON object that begins with the name and has a schema."""
    for match in re.finditer(rf'\{{\s*"name":\s*"{re.escape(tool)}"', text):
        try:
            definition, _ = json.JSONDecoder().raw_decode(text, match.start())
        except ValueError:
            continue
        if definition.keys() & _SCHEMA_KEYS:
            return True
    return False
