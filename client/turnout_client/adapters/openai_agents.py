"""Turnout in the OpenAI Agents SDK."""

import asyncio
import copy
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeGuard, TypeVar
from weakref import WeakKeyDictionary

from turnout_client.adapters.either_client import EitherClient
from turnout_client.adapters.installed import needs
from turnout_client.adapters.shortlists import Definition, Listing, Shortlister, Turn
from turnout_client.blocks import Call
from turnout_client.clients import AsyncClient, Client
from turnout_client.outcomes import outcome_of

with needs("openai-agents>=0.28"):
    from agents import Agent, AgentsException, FunctionTool, ModelBehaviorError, RunContextWrapper, Tool
    from agents.mcp import MCPToolCustomDataContext

__all__ = ["TurnoutAgent"]

Context = TypeVar("Context")
_Invoke = Callable[[Any, str], Awaitable[Any]]

_call: ContextVar[Call] = ContextVar("call")
# The tools called so far in each run. The SDK shows an agent only what came before the run.
_called: WeakKeyDictionary[RunContextWrapper[Any], list[str]] = WeakKeyDictionary()


@dataclass(kw_only=True)
class TurnoutAgent(Agent[Context]):
    """An `Agent` whose model sees the best few of its tools on each turn. It reports how each call went.

    Args:
        turnout: A client, or what `turnout.open()` returns.
        catalog: The name under which the tools are uploaded, if not the agent's. Give each agent its own.
        k: How many tools to pick.
        always: Tools to show on every turn, beside those.
    """

    turnout: Client | AsyncClient = field(repr=False)
    catalog: str | None = None
    k: int = 5
    always: Sequence[str] = ()

    def __post_init__(self) -> None:
        super().__post_init__()  # type: ignore[no-untyped-call]
        self._turnout = EitherClient(self.turnout)
        self._shortlister = Shortlister(self.catalog or self.name, self.k, self.always)
        self._notes: WeakKeyDictionary[RunContextWrapper[Any], str | None] = WeakKeyDictionary()  # of each run's turn

    async def get_system_prompt(self, run_context: RunContextWrapper[Context]) -> str | None:
        """Add the turn's note to the instructions. The SDK asks for them after it has asked for the tools."""
        instructions, note = await super().get_system_prompt(run_context), self._notes.get(run_context)
        return f"{instructions}\n\n{note}" if instructions and note else note or instructions

    async def get_all_tools(self, run_context: RunContextWrapper[Context]) -> list[Tool]:
        """The SDK asks before each turn of the model, and when a paused run goes on."""
        for server in self.mcp_servers:
            if not isinstance(server.custom_data_extractor, _McpErrors):
                server.custom_data_extractor = _McpErrors(server.custom_data_extractor)
        tools = await super().get_all_tools(run_context)
        routed = {tool.qualified_name: tool for tool in tools if _is_routed(tool)}
        offered = {name: Definition(tool.description, tool.params_json_schema) for name, tool in routed.items()}
        called = _called.setdefault(run_context, [])
        turns = [*_turns(run_context.turn_input), Turn("assistant", "", called)]
        choice = self.model_settings.tool_choice
        forced = [choice] if isinstance(choice, str) else []
        shortlist = await self._turnout.arun(self._shortlister.shortlist(self._turnout.channel, offered, turns, forced))
        self._notes[run_context] = shortlist.note
        # The calls that a paused run has yet to make are looked up in what is returned here.
        paused = any(
            record.invocation_type == "function_call" and not record.completed
            for record in run_context._tool_invocations.values()
        )
        return [
            self._reported(tool, shortlist.listing, called) if _is_routed(tool) else tool
            for tool in tools
            if paused or not (_is_routed(tool) and tool.qualified_name in shortlist.hidden)
        ]

    def _reported(self, tool: FunctionTool, listing: Listing | None, called: list[str]) -> FunctionTool:
        """A copy for this turn alone, since runs and agents share tools."""
        tool = copy.copy(tool)
        name, limit_s = tool.qualified_name, tool.timeout_seconds
        # The SDK makes text of an exception, and inspects its own invoker before an approval: go inside that.
        holder: Any = getattr(tool.on_invoke_tool, "_invoke", tool.on_invoke_tool)
        holder, slot = (
            (holder, "_invoke_tool_impl") if hasattr(holder, "_invoke_tool_impl") else (tool, "on_invoke_tool")
        )
        invoke: _Invoke = getattr(holder, slot)

        @wraps(invoke)
        async def reported(context: Any, arguments: str) -> Any:
            called.append(name)
            started = time.monotonic()
            # A wait for the report would count toward the tool's own time limit.
            async with self._turnout.areporting(listing, name, wait=limit_s is None) as call:
                token = _call.set(call)
                try:
                    return await invoke(context, arguments)
                except asyncio.CancelledError:
                    if limit_s and time.monotonic() - started >= limit_s / 2:  # its clock started before ours
                        call.outcome = "timeout"
                    raise
                except ModelBehaviorError:
                    call.outcome = "bad_arguments"
                    raise
                except AgentsException as error:  # around what an MCP server's connection raised
                    call.outcome = outcome_of(error.__cause__ or error)
                    raise
                finally:
                    _call.reset(token)

        setattr(holder, slot, reported)
        return tool


@dataclass(frozen=True)
class _McpErrors:
    """Notes a result's `isError`, which the SDK tells only a server's `custom_data_extractor`."""

    extractor: Callable[[MCPToolCustomDataContext], Any] | None

    def __call__(self, result: MCPToolCustomDataContext) -> Any:
        if result.is_error and (call := _call.get(None)):
            output = result.tool_output
            call.outcome, call.message = "rejected", _text(output if isinstance(output, list) else [output])
        return self.extractor(result) if self.extractor else None


def _is_routed(tool: Tool) -> TypeGuard[FunctionTool]:
    """Hosted tools are the provider's, and deferred ones are found by its search."""
    return isinstance(tool, FunctionTool) and not tool.defer_loading


def _turns(items: Iterable[Any]) -> Iterator[Turn]:
    for item in items:
        if item.get("type") == "function_call":
            yield Turn("assistant", "", [".".join(filter(None, [item.get("namespace"), item["name"]]))])
        elif item.get("role") in ("user", "assistant"):
            yield Turn(item["role"], _text(item.get("content") or ""))


def _text(content: str | Iterable[Any]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if isinstance(block, dict) and "text" in block)
