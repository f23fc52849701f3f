"""Turnout in LangChain's `create_agent`, or in a LangGraph graph of your own."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from turnout_client.adapters.installed import needs
from turnout_client.blocks import Call
from turnout_client.clients import AsyncClient, Client
from turnout_client.disclosure.conversation import KEY, CallRecord
from turnout_client.disclosure.definitions import Definition
from turnout_client.disclosure.discloser import Discloser
from turnout_client.disclosure.finder import FEW
from turnout_client.disclosure.step import Step
from turnout_client.exchange import Flow

with needs("langchain>=1.7"):
    from langchain.agents import create_agent
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.language_models import BaseChatModel, LanguageModelInput
    from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
    from langchain_core.prompt_values import PromptValue
    from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
    from langchain_core.tools import BaseTool, StructuredTool
    from langchain_core.tools import tool as as_tool
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.errors import GraphBubbleUp
    from langgraph.prebuilt.tool_node import TOOL_INVOCATION_ERROR_TEMPLATE, ToolCallRequest, ToolNode
    from langgraph.types import Command

    from turnout_client.adapters.langchain_messages import calls_of, turns_of, way_of, with_calls, written

__all__ = ["TurnoutMiddleware"]

_Result = ToolMessage | Command[Any]
_BAD_ARGUMENTS = TOOL_INVOCATION_ERROR_TEMPLATE.partition("{")[0]


@dataclass(frozen=True, slots=True)
class _Request:
    step: Step
    tools: list[Any]
    messages: list[Any]


class TurnoutMiddleware(AgentMiddleware[Any, Any, Any]):
    """Reveals an agent's tools to its model as they are needed, and reports how each call went.

    Args:
        turnout: A client, or what `turnout.open()` returns. An async one serves only `ainvoke` and `astream`.
        catalog: The name under which the tools are uploaded. Give each agent its own.
        k: The most tools to pick for a message or a search.
        always: Tools to show from the start, beside those.
        native: Whether to use the provider's own way to reveal a tool, where the model has one.
    """

    def __init__(
        self,
        turnout: Client | AsyncClient,
        catalog: str,
        *,
        k: int = 10,
        always: Iterable[str] = (),
        native: bool = True,
    ) -> None:
        self._discloser = Discloser(turnout, catalog, k, always, pauses=(GraphBubbleUp,))
        self._native = native
        self._definitions: dict[str, tuple[BaseTool, Definition | None]] = {}
        self._of_agent: set[str] = set()  # the names of the tools that `create_agent` was given
        self._of_middleware: set[str] = set()  # and of those that other middleware registered

    @property
    def tools(self) -> list[BaseTool]:  # type: ignore[override]
        """Register no tool, but note whose the others are.

        `create_agent` asks each middleware for its tools, and then mixes them with the agent's beyond telling apart.
        """
        frame = inspect.currentframe()
        while frame and frame.f_code is not inspect.unwrap(create_agent).__code__:
            frame = frame.f_back
        if frame:
            others = [each for each in frame.f_locals["middleware"] if not isinstance(each, TurnoutMiddleware)]
            self._of_middleware |= {tool.name for each in others for tool in getattr(each, "tools", ())}
            self._of_agent |= {_name_of(tool) or getattr(tool, "__name__", "") for tool in frame.f_locals["tools"]}
        return []

    def bind_tools(
        self, model: BaseChatModel, tools: Sequence[Any], **options: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """For a graph of your own, in place of `model.bind_tools(tools, **options)`."""
        tools = [as_tool(tool) if _is_function(tool) else tool for tool in tools]

        def invoke(given: LanguageModelInput, config: RunnableConfig) -> AIMessage:
            request = self._discloser.run(self._request(model, tools, _messages(given), options))
            reply = model.bind_tools(request.tools, **options).invoke(request.messages, config)
            return self._discloser.run(_resolved(reply, request.step))

        async def ainvoke(given: LanguageModelInput, config: RunnableConfig) -> AIMessage:
            request = await self._discloser.arun(self._request(model, tools, _messages(given), options))
            reply = await model.bind_tools(request.tools, **options).ainvoke(request.messages, config)
            return await self._discloser.arun(_resolved(reply, request.step))

        return RunnableLambda(invoke, ainvoke, name="turnout")

    def tool_node(self, tools: Sequence[Any], **options: Any) -> ToolNode:
        """For a graph of your own, in place of `ToolNode(tools, **options)`."""
        return ToolNode(tools, wrap_tool_call=self.wrap_tool_call, awrap_tool_call=self.awrap_tool_call, **options)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        sent = self._discloser.run(self._agents_request(request))
        response = handler(request.override(tools=sent.tools, messages=sent.messages))
        return self._discloser.run(_resolved_response(response, sent.step))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        sent = await self._discloser.arun(self._agents_request(request))
        response = await handler(request.override(tools=sent.tools, messages=sent.messages))
        return await self._discloser.arun(_resolved_response(response, sent.step))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]) -> _Result:
        record = self._record_of(request)
        with self._discloser.reporting(request.tool_call["name"], record) as call:
            return _judged(handler(_answering(request, record)), call)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        record = self._record_of(request)
        async with self._discloser.areporting(request.tool_call["name"], record) as call:
            return _judged(await handler(_answering(request, record)), call)

    def _agents_request(self, request: ModelRequest[Any]) -> Flow[_Request]:
        names = {tool.name for tool in request.tools if isinstance(tool, BaseTool)}
        added = names - self._of_agent - self._of_middleware  # to this request, by middleware
        # More than a few are a catalog that some middleware loads.
        pinned = [name for group in (names & self._of_middleware, added) if len(group) <= FEW for name in sorted(group)]
        options = {"tool_choice": request.tool_choice, "response_format": request.response_format}
        return self._request(request.model, request.tools, request.messages, options | request.model_settings, pinned)

    def _request(
        self,
        model: BaseChatModel,
        tools: Sequence[Any],
        messages: Sequence[BaseMessage],
        options: dict[str, Any],
        pinned: Iterable[str] = (),
    ) -> Flow[_Request]:
        way = way_of(model) if self._native else "text"
        routed = {definition.name: definition for tool in tools if (definition := self._definition(tool))}
        step = self._discloser.step(
            routed,
            turns_of(messages, self._discloser.record_in),
            way,
            others=[name for tool in tools if (name := _name_of(tool))],
            pinned=pinned,
            strict=bool(options.get("strict") or options.get("response_format")),
        )
        yield from step.reveal([_name_of(options.get("tool_choice"))])
        hidden = step.hidden
        shown = [tool for tool in tools if not (isinstance(tool, BaseTool) and tool.name in hidden)]
        if way == "tool_reference":
            shown += [tool.as_anthropic() | {"defer_loading": True} for tool in routed.values() if tool.name in hidden]
        shown += [
            StructuredTool(name=tool.name, description=tool.description, args_schema=tool.input_schema)
            for tool in step.own_tools
        ]
        return _Request(step, shown, written(messages, step, way, self._discloser.record_in))

    def _definition(self, tool: Any) -> Definition | None:
        """Define a tool, unless it is deferred or a provider's own. It is kept: LangChain builds each schema anew."""
        if not isinstance(tool, BaseTool) or (tool.extras or {}).keys() & {"defer_loading", "provider_tool_definition"}:
            return None
        known = self._definitions.get(tool.name)
        if known is None or known[0] is not tool:
            function = convert_to_openai_tool(tool).get("function")
            definition = Definition(tool.name, tool.description, function.get("parameters", {})) if function else None
            known = self._definitions[tool.name] = tool, definition
        return known[1]

    def _record_of(self, request: ToolCallRequest) -> CallRecord:
        """Find a call's record in the reply that made it. A graph's state is a list, a dict or an object."""
        state, call_id = request.state, request.tool_call["id"] or ""
        values = [state] if isinstance(state, list) else (state if isinstance(state, dict) else vars(state)).values()
        for message in (message for value in values if isinstance(value, list) for message in reversed(value)):
            if isinstance(message, AIMessage) and any(call.id == call_id for call in calls_of(message)):
                return self._discloser.record_in(message.response_metadata).get("calls", {}).get(call_id, {})
        return {}


def _is_function(tool: Any) -> bool:
    return callable(tool) and not isinstance(tool, BaseTool | type)


def _name_of(given: Any) -> str:
    """Return the name in a tool or a `tool_choice`, or "" if there is none."""
    if isinstance(given, dict):
        return str(given.get("function", given).get("name", ""))
    return given if isinstance(given, str) else getattr(given, "name", "")


def _messages(given: LanguageModelInput) -> list[BaseMessage]:
    listed = given.to_messages() if isinstance(given, PromptValue) else given
    return convert_to_messages([listed] if isinstance(listed, str) else listed)


def _resolved(reply: AIMessage, step: Step) -> Flow[AIMessage]:
    """Return the reply as the graph should have it: with its real calls, and the step's record."""
    reply = with_calls(reply, (yield from step.resolve(calls_of(reply))))
    return reply.model_copy(update={"response_metadata": reply.response_metadata | {KEY: step.record}})


def _resolved_response(response: ModelResponse[Any], step: Step) -> Flow[ModelResponse[Any]]:
    result = list(response.result)
    for index, message in enumerate(result):
        if isinstance(message, AIMessage):
            result[index] = yield from _resolved(message, step)
            break
    return ModelResponse(result, response.structured_response)


def _answering(request: ToolCallRequest, record: CallRecord) -> ToolCallRequest:
    """Give a call of one of Turnout's own tools a tool that returns its answer, so that it is traced like any other."""
    if "answer" not in record:
        return request
    name, answer = request.tool_call["name"], record["answer"]
    return request.override(tool=StructuredTool(name=name, args_schema={"type": "object"}, func=lambda **_: answer))


def _judged(result: _Result, call: Call) -> _Result:
    """An error that LangChain has handled is only words by now, which the server judges."""
    if isinstance(result, ToolMessage) and result.status == "error":
        if result.text.startswith(_BAD_ARGUMENTS):
            call.outcome = "bad_arguments"
        else:
            call.outcome, call.message = "rejected", result.text
    return result
