"""Turnout in LangChain's `create_agent`, or in a LangGraph graph of your own."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from turnout_client.adapters.either_client import EitherClient
from turnout_client.adapters.installed import needs
from turnout_client.adapters.shortlists import Definition, Listing, Shortlist, Shortlister, Turn
from turnout_client.blocks import Call
from turnout_client.clients import AsyncClient, Client
from turnout_client.exchange import Flow

with needs("langchain>=1.7"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.language_models import BaseChatModel, LanguageModelInput
    from langchain_core.messages import (
        AIMessage,
        BaseMessage,
        HumanMessage,
        SystemMessage,
        ToolMessage,
        convert_to_messages,
    )
    from langchain_core.prompt_values import PromptValue
    from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
    from langchain_core.tools import BaseTool
    from langchain_core.tools import tool as as_tool
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.errors import GraphBubbleUp
    from langgraph.prebuilt.tool_node import TOOL_INVOCATION_ERROR_TEMPLATE, ToolCallRequest, ToolNode
    from langgraph.types import Command

__all__ = ["TurnoutMiddleware"]

_Result = ToolMessage | Command[Any]
_LISTING = "turnout"  # its key in a reply's response_metadata, which a checkpoint keeps and no model is sent
_BAD_ARGUMENTS = TOOL_INVOCATION_ERROR_TEMPLATE.partition("{")[0]


class TurnoutMiddleware(AgentMiddleware[Any, Any, Any]):
    """Shows the model the best few of an agent's tools on each turn, and reports how each call went.

    Args:
        turnout: A client, or what `turnout.open()` returns. An async one serves only `ainvoke` and `astream`.
        catalog: The name under which the tools are uploaded. Give each agent its own.
        k: How many tools to pick.
        always: Tools to show on every turn, beside those.
    """

    def __init__(self, turnout: Client | AsyncClient, catalog: str, *, k: int = 5, always: Iterable[str] = ()) -> None:
        self._turnout = EitherClient(turnout, pauses=(GraphBubbleUp,))
        self._shortlister = Shortlister(catalog, k, always)
        self._definitions: dict[str, tuple[BaseTool, Definition]] = {}

    def bind_tools(
        self, model: BaseChatModel, tools: Sequence[Any], **options: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """For a graph of your own, in place of `model.bind_tools(tools, **options)`."""
        tools = [as_tool(tool) if _is_function(tool) else tool for tool in tools]

        def choose(given: LanguageModelInput) -> Flow[Shortlist]:
            return self._shortlist(tools, _messages(given), options.get("tool_choice"))

        def bound(shortlist: Shortlist) -> Runnable[LanguageModelInput, AIMessage]:
            return model.bind_tools(shown, **options) if (shown := _shown(tools, shortlist)) else model

        def invoke(given: LanguageModelInput, config: RunnableConfig) -> AIMessage:
            shortlist = self._turnout.run(choose(given))
            _mark([reply := bound(shortlist).invoke(_with_note(given, shortlist), config)], shortlist)
            return reply

        async def ainvoke(given: LanguageModelInput, config: RunnableConfig) -> AIMessage:
            shortlist = await self._turnout.arun(choose(given))
            _mark([reply := await bound(shortlist).ainvoke(_with_note(given, shortlist), config)], shortlist)
            return reply

        return RunnableLambda(invoke, ainvoke, name="turnout")

    def tool_node(self, tools: Sequence[Any], **options: Any) -> ToolNode:
        """For a graph of your own, in place of `ToolNode(tools, **options)`."""
        return ToolNode(tools, wrap_tool_call=self.wrap_tool_call, awrap_tool_call=self.awrap_tool_call, **options)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        shortlist = self._turnout.run(self._shortlist(request.tools, request.messages, request.tool_choice))
        response = handler(_narrowed(request, shortlist))
        _mark(response.result, shortlist)
        return response

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        shortlist = await self._turnout.arun(self._shortlist(request.tools, request.messages, request.tool_choice))
        response = await handler(_narrowed(request, shortlist))
        _mark(response.result, shortlist)
        return response

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]) -> _Result:
        with self._turnout.reporting(_listing(request), request.tool_call["name"]) as call:
            return _judged(handler(request), call)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        async with self._turnout.areporting(_listing(request), request.tool_call["name"]) as call:
            return _judged(await handler(request), call)

    def _shortlist(self, tools: Sequence[Any], messages: Sequence[BaseMessage], choice: Any) -> Flow[Shortlist]:
        offered = {tool.name: self._definition(tool) for tool in tools if isinstance(tool, BaseTool)}
        turns = [
            Turn("assistant", message.text, [call["name"] for call in message.tool_calls])
            if isinstance(message, AIMessage)
            else Turn("user", message.text)
            for message in messages
            if isinstance(message, AIMessage | HumanMessage)
        ]
        forced = choice.get("function", choice).get("name") if isinstance(choice, dict) else choice
        return self._shortlister.shortlist(self._turnout.channel, offered, turns, [forced] if forced else [])

    def _definition(self, tool: BaseTool) -> Definition:
        """Kept, because LangChain builds a tool's schema anew each time."""
        known = self._definitions.get(tool.name)
        if known is None or known[0] is not tool:
            schema = convert_to_openai_tool(tool).get("function", {}).get("parameters", {})
            known = self._definitions[tool.name] = tool, Definition(tool.description, schema)
        return known[1]


def _is_function(tool: Any) -> bool:
    return callable(tool) and not isinstance(tool, BaseTool | type)


def _shown(tools: Sequence[Any], shortlist: Shortlist) -> list[Any]:
    return [tool for tool in tools if not (isinstance(tool, BaseTool) and tool.name in shortlist.hidden)]


def _messages(given: LanguageModelInput) -> list[BaseMessage]:
    listed = given.to_messages() if isinstance(given, PromptValue) else given
    return convert_to_messages([listed] if isinstance(listed, str) else listed)


def _narrowed(request: ModelRequest[Any], shortlist: Shortlist) -> ModelRequest[Any]:
    request = request.override(tools=_shown(request.tools, shortlist))
    if not shortlist.note:
        return request
    return request.override(system_message=_extended(request.system_message, shortlist.note))


def _with_note(given: LanguageModelInput, shortlist: Shortlist) -> LanguageModelInput:
    if not shortlist.note:
        return given
    first, *rest = _messages(given)
    if isinstance(first, SystemMessage):
        return [_extended(first, shortlist.note), *rest]
    return [_extended(None, shortlist.note), first, *rest]


def _extended(system: SystemMessage | None, note: str) -> SystemMessage:
    """Return the system message with the note at its end. Some providers take only one such message."""
    if system is None:
        return SystemMessage(note)
    if isinstance(system.content, str):
        return system.model_copy(update={"content": f"{system.content}\n\n{note}"})
    return system.model_copy(update={"content": [*system.content, {"type": "text", "text": note}]})


def _mark(replies: Iterable[BaseMessage], shortlist: Shortlist) -> None:
    for reply in replies:
        if isinstance(reply, AIMessage) and reply.tool_calls and shortlist.listing:
            reply.response_metadata[_LISTING] = shortlist.listing


def _listing(request: ToolCallRequest) -> Listing | None:
    """That of the reply which made this call. A graph's state is a list, a dict or an object, with any keys."""
    state = request.state
    values = [state] if isinstance(state, list) else (state if isinstance(state, dict) else vars(state)).values()
    for message in (message for value in values if isinstance(value, list) for message in reversed(value)):
        if isinstance(message, AIMessage) and any(call["id"] == request.tool_call["id"] for call in message.tool_calls):
            return message.response_metadata.get(_LISTING)
    return None


def _judged(result: _Result, call: Call) -> _Result:
    """An error that LangChain has handled is only words by now, which the server judges."""
    if isinstance(result, ToolMessage) and result.status == "error":
        if result.text.startswith(_BAD_ARGUMENTS):
            call.outcome = "bad_arguments"
        else:
            call.outcome, call.message = "rejected", result.text
    return result
