"""Turnout as Claude's tool search. Claude starts with one tool, and loads others through `tool_reference` results.

Needs `pip install anthropic`, ANTHROPIC_API_KEY, and `turnout serve`.
"""

import json
import os
import sys

import shop
from anthropic import Anthropic
from anthropic.types import MessageParam, ToolParam, ToolReferenceBlockParam, ToolResultBlockParam, ToolUseBlock

from turnout_client import Client, Route

MODEL = os.environ.get("MODEL", "claude-sonnet-5")
MAX_TURNS = 10

SEARCH: ToolParam = {
    "name": "search_tools",
    "description": "Find tools for a task. Say in plain words what you need to do.",
    "input_schema": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
}


class Toolbox:
    """The tools that one conversation has found."""

    def __init__(self, turnout: Client) -> None:
        self._turnout = turnout
        self._routes: dict[str, Route] = {}  # by tool name: the route that last offered it
        self.definitions = {SEARCH["name"]: SEARCH}

    def use(self, block: ToolUseBlock) -> ToolResultBlockParam:
        try:
            content = self._search(str(block.input["query"])) if block.name == SEARCH["name"] else self._run(block)
        except Exception as error:
            return {"type": "tool_result", "tool_use_id": block.id, "content": f"Error: {error}", "is_error": True}
        return {"type": "tool_result", "tool_use_id": block.id, "content": content}

    def _search(self, query: str) -> list[ToolReferenceBlockParam] | str:
        route = self._turnout.route(query, k=2, sources=[shop.CATALOG], format="anthropic")
        if route.note and route.selected is None:  # the tool for this is down, and the others do something else
            return route.note
        for definition in route.definitions:
            # A reference must name a tool of the request. A deferred one stays out of the prompt until then.
            self.definitions[definition["name"]] = definition | {"defer_loading": True}
            self._routes[definition["name"]] = route
        found: list[ToolReferenceBlockParam] = [
            {"type": "tool_reference", "tool_name": definition["name"]} for definition in route.definitions
        ]
        return found or "No tool is available for that."

    def _run(self, block: ToolUseBlock) -> str:
        if (route := self._routes.get(block.name)) is None or (tool := route.find(block.name)) is None:
            raise LookupError("there is no such tool: search first")
        with self._turnout.call(route, tool.id, call_id=block.id) as call:
            call.output = shop.FUNCTIONS[tool.name](**block.input)
        return json.dumps(call.output)


def answer(turnout: Client, anthropic: Anthropic, question: str) -> str:
    toolbox = Toolbox(turnout)
    messages: list[MessageParam] = [{"role": "user", "content": question}]
    for _ in range(MAX_TURNS):
        tools = list(toolbox.definitions.values())
        reply = anthropic.messages.create(model=MODEL, max_tokens=4096, messages=messages, tools=tools)
        results = [toolbox.use(block) for block in reply.content if block.type == "tool_use"]
        if not results:
            return "".join(block.text for block in reply.content if block.type == "text")
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    return f"No answer in {MAX_TURNS} turns."


if __name__ == "__main__":
    with Client() as turnout, Anthropic() as anthropic:
        turnout.put_catalog(shop.CATALOG, shop.DEFINITIONS)
        print(answer(turnout, anthropic, " ".join(sys.argv[1:]) or "Where is the parcel for order 1182?"))
