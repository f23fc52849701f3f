"""Turnout in the OpenAI Agents SDK."""

import asyncio
import copy
import inspect
import time
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar

from turnout_client.adapters.installed import needs
from turnout_client.blocks import Call
from turnout_client.clients import AsyncClient, Client
from turnout_client.disclosure.conversation import CallRecord
from turnout_client.disclosure.definitions import NO_ANSWER, Definition, call_tool, search_tool
from turnout_client.disclosure.discloser import Discloser
from turnout_client.disclosure.items import text_of
from turnout_client.outcomes import outcome_of

with needs("openai-agents>=0.28"):
    from agents import (
        Agent,
        AgentsException,
        FunctionTool,
        FunctionToolResult,
        ModelBehaviorError,
        RunConfig,
        RunContextWrapper,
        Tool,
        ToolsToFinalOutputResult,
    )
    from agents.mcp import MCPToolCustomDataContext
    from agents.run_internal import run_loop

    from turnout_client.adapters.openai_agents_model import DisclosingModel, OwnTool, StoredConversations, routed

__all__ = ["TurnoutAgent"]

Context = TypeVar("Context")
_Invoke = Callable[[Any, str], Awaitable[Any]]

_call: ContextVar[Call] = ContextVar("call")


@dataclass(kw_only=True)
class TurnoutAgent(Agent[Context]):
    """An `Agent` that reveals its tools to its model as they are needed, and reports how each call went.

    Args:
        turnout: A client, or what `turnout.open()` returns.
        catalog: The name under which the tools are uploaded, if not the agent's. Give each agent its own.
        k: The most tools to pick for a message or a search.
        always: Tools to show from the start, beside those.
        native: Whether to use the provider's own way to reveal a tool, where the model has one.
    """

    turnout: Client | AsyncClient = field(repr=False)
    catalog: str | None = None
    k: int = 10
    always: Sequence[str] = ()
    native: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()  # type: ignore[no-untyped-call]
        self._discloser = Discloser(self.turnout, self.catalog or self.name, self.k, self.always)
        self._stored = StoredConversations()
        self._copies: dict[str, tuple[dict[str, Any], FunctionTool]] = {}  # with the fields that the original had
        behavior = self.tool_use_behavior
        if behavior == "stop_on_first_tool" or (callable(behavior) and not isinstance(behavior, _AfterSearches)):
            self.tool_use_behavior = _AfterSearches(behavior)

    async def get_all_tools(self, run_context: RunContextWrapper[Context]) -> list[Tool]:
        """Return every tool that may be run. The model is sent fewer."""
        for server in self.mcp_servers:
            if not isinstance(server.custom_data_extractor, _McpErrors):
                server.custom_data_extractor = _McpErrors(server.custom_data_extractor)
        tools = await super().get_all_tools(run_context)
        reported = {id(tool): self._reported(tool) for tool in routed(tools).values()}
        taken = {tool.name for tool in tools}
        own = [self._own_tool(search_tool(taken)), self._own_tool(call_tool(taken))]
        return [*(reported.get(id(tool), tool) for tool in tools), *own]

    def _record_of(self, context: Any) -> CallRecord:
        data = getattr(getattr(context, "tool_call", None), "provider_data", None)
        calls = self._discloser.record_in(data).get("calls")
        return calls.get(context.tool_call_id, {}) if calls else {}

    def _own_tool(self, definition: Definition) -> OwnTool:
        async def answer(context: Any, _arguments: str) -> str:
            return self._record_of(context).get("answer", NO_ANSWER)

        return OwnTool(
            definition.name, definition.description, definition.input_schema, answer, strict_json_schema=False
        )

    def _reported(self, tool: FunctionTool) -> FunctionTool:
        """Return a copy that reports its calls, since agents share tools. It is kept: copying a schema is slow."""
        known = self._copies.get(tool.qualified_name)
        if known is None or known[0] != vars(tool):
            known = self._copies[tool.qualified_name] = dict(vars(tool)), self._reporting(copy.copy(tool))
        return known[1]

    def _reporting(self, tool: FunctionTool) -> FunctionTool:
        name, limit_s = tool.qualified_name, tool.timeout_seconds
        # The SDK makes text of an exception, and inspects its own invoker before an approval: go inside that.
        holder: Any = getattr(tool.on_invoke_tool, "_invoke", tool.on_invoke_tool)
        holder, slot = (
            (holder, "_invoke_tool_impl") if hasattr(holder, "_invoke_tool_impl") else (tool, "on_invoke_tool")
        )
        invoke: _Invoke = getattr(holder, slot)

        @wraps(invoke)
        async def reported(context: Any, arguments: str) -> Any:
            started = time.monotonic()
            # A wait for the report would count toward the tool's own time limit.
            async with self._discloser.areporting(name, self._record_of(context), wait=limit_s is None) as call:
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
            call.outcome, call.message = "rejected", text_of(output if isinstance(output, list) else [output])
        return self.extractor(result) if self.extractor else None


@dataclass(frozen=True)
class _AfterSearches:
    """A `tool_use_behavior` that never takes a search's result for the run's output."""

    behavior: Any  # "stop_on_first_tool", or a function

    async def __call__(self, context: Any, results: list[FunctionToolResult]) -> ToolsToFinalOutputResult:
        results = [result for result in results if not isinstance(result.tool, OwnTool)]
        if not results:
            return ToolsToFinalOutputResult(is_final_output=False)
        if not callable(self.behavior):
            return ToolsToFinalOutputResult(is_final_output=True, final_output=results[0].output)
        verdict: Any = self.behavior(context, results)
        return await verdict if inspect.isawaitable(verdict) else verdict  # type: ignore[no-any-return]


def _disclosing(get_model: Callable[[Agent[Any], RunConfig], Any]) -> Callable[[Agent[Any], RunConfig], Any]:
    @wraps(get_model)
    def wrapped(agent: Agent[Any], run_config: RunConfig) -> Any:
        model = get_model(agent, run_config)
        if not isinstance(agent, TurnoutAgent):
            return model
        return DisclosingModel(model, agent._discloser, agent.native, agent._stored)

    return wrapped


# A run's config may name the model or its provider, and the SDK shows an agent neither. This is the one place where
# the model that will really be asked can be wrapped. Other agents get theirs untouched.
run_loop.get_model = _disclosing(run_loop.get_model)  # type: ignore[assignment]
