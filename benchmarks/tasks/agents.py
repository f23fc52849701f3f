"""An agent of each framework and each plain loop, on the provider's real SDK, behind one interface."""

import asyncio
import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from subprocess import PIPE
from typing import Any

from benchmarks.tasks.catalogs import Definition
from tests.support.machine import ROOT

MODELS = {"openai": "gpt-5.5", "openai-responses": "gpt-5.5", "anthropic": "claude-sonnet-5-5"}
INSTRUCTIONS = "You are a careful assistant. Use your tools to do what the user asks, and then answer briefly."
MAX_REQUESTS = 30  # in a turn
_TYPESCRIPT = ROOT / "client/typescript"

Say = Callable[[list[Any], str], list[Any]]  # takes a history and the user's words, and returns the history after them


@dataclass(frozen=True)
class Routing:
    """The Turnout that an agent uses."""

    package: str  # of the client and its adapters
    url: str
    token: str
    catalog: str

    def client(self) -> Any:
        return import_module(self.package).Client(self.url, token=self.token, timeout_s=120)

    def adapter(self, framework: str) -> Any:
        return import_module(f"{self.package}.adapters.{framework}")


@dataclass(frozen=True)
class Setup:
    api: str
    tools: list[Definition]
    execute: Callable[[str, dict[str, Any]], str]
    routing: Routing | None = None


@contextmanager
def langchain(setup: Setup) -> Iterator[Say]:
    from langchain.agents import create_agent
    from langchain_core.tools import StructuredTool
    from langchain_openai import ChatOpenAI

    tools = [
        StructuredTool(
            name=tool["name"],
            description=tool["description"],
            args_schema=tool["input_schema"],
            func=_function(setup, tool),
        )
        for tool in setup.tools
    ]
    middleware = []
    if routing := setup.routing:
        middleware.append(routing.adapter("langchain").TurnoutMiddleware(routing.client(), routing.catalog))
    model = ChatOpenAI(model=MODELS[setup.api], use_responses_api=setup.api == "openai-responses")
    agent = create_agent(model, tools, system_prompt=INSTRUCTIONS, middleware=middleware)
    yield lambda history, text: agent.invoke({"messages": [*history, ("user", text)]})["messages"]


@contextmanager
def openai_agents(setup: Setup) -> Iterator[Say]:
    import agents
    from openai import AsyncOpenAI

    async def invoke(context: Any, arguments: str) -> str:
        return setup.execute(context.tool_name, json.loads(arguments))

    agents.set_tracing_disabled(True)
    tools = [
        agents.FunctionTool(tool["name"], tool["description"], tool["input_schema"], invoke, strict_json_schema=False)
        for tool in setup.tools
    ]
    kind = agents.OpenAIChatCompletionsModel if setup.api == "openai" else agents.OpenAIResponsesModel
    fields = {"instructions": INSTRUCTIONS, "tools": tools, "model": kind(MODELS[setup.api], AsyncOpenAI())}
    if routing := setup.routing:
        agent = routing.adapter("openai_agents").TurnoutAgent(name=routing.catalog, turnout=routing.client(), **fields)
    else:
        agent = agents.Agent(name="plain", **fields)

    def say(history: list[Any], text: str) -> list[Any]:
        run = agents.Runner.run(agent, [*history, {"role": "user", "content": text}], max_turns=MAX_REQUESTS)
        return runner.run(run).to_input_list()

    with asyncio.Runner() as runner:
        yield say


@contextmanager
def pydantic_ai(setup: Setup) -> Iterator[Say]:
    from pydantic_ai import Agent, Tool

    tools = [
        Tool.from_schema(_function(setup, tool), tool["name"], tool["description"], tool["input_schema"])
        for tool in setup.tools
    ]
    capabilities = []
    if routing := setup.routing:
        capabilities.append(routing.adapter("pydantic_ai").TurnoutCapability(routing.client(), routing.catalog))
    provider = "openai-chat" if setup.api == "openai" else setup.api
    agent = Agent(f"{provider}:{MODELS[setup.api]}", instructions=INSTRUCTIONS, tools=tools, capabilities=capabilities)
    with asyncio.Runner() as runner:
        yield lambda history, text: runner.run(agent.run(text, message_history=history)).all_messages()


@contextmanager
def python_loop(setup: Setup) -> Iterator[Say]:
    from anthropic import Anthropic
    from openai import OpenAI

    from turnout_client import Toolbox

    client, catalog = setup.routing.client(), setup.routing.catalog
    toolbox = Toolbox(client, catalog, setup.tools, api=setup.api, model=MODELS[setup.api], execute=setup.execute)
    anthropic, openai = Anthropic(), OpenAI()

    def create(request: dict[str, Any]) -> Any:
        if setup.api == "anthropic":
            return anthropic.messages.create(max_tokens=1024, system=INSTRUCTIONS, **request)
        if setup.api == "openai-responses":
            return openai.responses.create(instructions=INSTRUCTIONS, **request)
        messages = [{"role": "system", "content": INSTRUCTIONS}, *request["messages"]]
        return openai.chat.completions.create(**request | {"messages": messages})

    def say(history: list[Any], text: str) -> list[Any]:
        messages = [*history, {"role": "user", "content": text}]
        while toolbox.run(messages, create(toolbox.request(messages))):
            pass
        return messages

    yield say


@contextmanager
def in_node(kind: str, setup: Setup) -> Iterator[Say]:
    """Run agents.mjs, which asks this process for each tool's result. They talk in lines of JSON."""
    _compile_client()
    script = Path(__file__).with_name("agents.mjs").read_text(encoding="utf-8")
    command = ["node", "--input-type=module", "--eval", script]  # its imports are then found from the folder
    with subprocess.Popen(command, cwd=_TYPESCRIPT, stdin=PIPE, stdout=PIPE, encoding="utf-8") as child:

        def send(**message: Any) -> None:
            print(json.dumps(message), file=child.stdin, flush=True)

        def say(history: list[Any], text: str) -> list[Any]:
            send(history=history, text=text)
            while "call" in (answer := json.loads(child.stdout.readline())):
                send(result=setup.execute(answer["call"], answer["arguments"]))
            return answer["history"]

        agent = {"kind": kind, "api": setup.api, "model": MODELS[setup.api], "tools": setup.tools}
        send(**agent, **vars(setup.routing), instructions=INSTRUCTIONS, maxRequests=MAX_REQUESTS)
        yield say


@cache
def _compile_client() -> None:
    subprocess.run(["node", "node_modules/typescript/bin/tsc"], cwd=_TYPESCRIPT, check=True)


def _function(setup: Setup, tool: Definition) -> Callable[..., str]:
    return lambda **arguments: setup.execute(tool["name"], arguments)
