"""Turnout in LangChain's `create_agent`, or in a LangGraph graph of your own."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from turnout_client.adapters.installed import needs
from turnout_client.blocks import Call
from turnout_client.clients import AsyncClient, Client
from turnout_client.disclosure.conversation import CallRecord
from turnout_client.disclosure.definitions import call_tool, no_such_tool, search_tool
from turnout_client.disclosure.discloser import Discloser
from turnout_client.disclosure.finder import FEW

with needs("langchain>=1.7"):
    from langchain.agents import create_agent
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage, ToolMessage
    from langchain_core.tools import BaseTool, StructuredTool
    from langchain_core.tools import tool as as_tool
    from langgraph.errors import GraphBubbleUp
    from langgraph.prebuilt.tool_node import (
        INVALID_TOOL_NAME_ERROR_TEMPLATE,
        TOOL_INVOCATION_ERROR_TEMPLATE,
        ToolCallRequest,
        ToolNode,
    )
    from langgraph.types import Command

    from turnout_client.adapters.langchain_model import Binder, Bound, InterceptedRequest, is_own, name_of, own_tool

__all__ = ["TurnoutMiddleware"]

_Result = ToolMessage | Command[Any]
_BAD_ARGUMENTS = TOOL_INVOCATION_ERROR_TEMPLATE.partition("{")[0]
_NO_SUCH_TOOL = INVALID_TOOL_NAME_ERROR_TEMPLATE.partition("{available_tools}")[0]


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
        self._binder = Binder(self._discloser, native=native)
        self._of_agent: set[str] = set()  # the names of the tools that `create_agent` was given
        self._of_middleware: set[str] = set()  # and of those that other middleware registered

    @property
    def tools(self) -> list[BaseTool]:  # type: ignore[override]
        """Register Turnout's tools, and note whose the others are.

        `create_agent` asks each middleware for its tools, and then mixes them with the agent's. No hook is told which
        came from where, so this reads two of its arguments. Without them, middleware's tools are routed like the rest.
        """
        frame = inspect.currentframe()
        while frame and frame.f_code is not inspect.unwrap(create_agent).__code__:
            frame = frame.f_back
        if frame:
            others = [each for each in frame.f_locals["middleware"] if not isinstance(each, TurnoutMiddleware)]
            self._of_middleware |= {tool.name for each in others for tool in getattr(each, "tools", ())}
            self._of_agent |= set(map(name_of, frame.f_locals["tools"]))
        taken = self._of_agent | self._of_middleware
        return [own_tool(search_tool(taken)), own_tool(call_tool(taken))]

    def bind_tools(self, model: BaseChatModel, tools: Sequence[Any], **options: Any) -> Bound:
        """For a graph of your own, in place of `model.bind_tools(tools, **options)`."""
        tools = [as_tool(tool) if _is_function(tool) else tool for tool in tools]
        return self._binder.bind(model, tools, options, routed=set(map(name_of, tools)))

    def tool_node(self, tools: Sequence[Any], **options: Any) -> ToolNode:
        """For a graph of your own, in place of `ToolNode(tools, **options)`."""
        return ToolNode(tools, wrap_tool_call=self.wrap_tool_call, awrap_tool_call=self.awrap_tool_call, **options)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(InterceptedRequest.of(request, self._bind))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(InterceptedRequest.of(request, self._bind))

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

    def _bind(
        self, model: BaseChatModel, tools: Sequence[Any], options: dict[str, Any], requested: Sequence[Any]
    ) -> Bound:
        """Bind a request's tools. Those of middleware stay shown, unless they are so many as to be a catalog."""
        tools = [tool for tool in tools if not is_own(tool)]  # each step adds those that its model needs
        names = {name_of(tool) for tool in requested if not is_own(tool)}
        registered, added = names & self._of_middleware, names - self._of_middleware - self._of_agent
        left_alone = {name for group in (registered, added) if len(group) <= FEW for name in group}
        return self._binder.bind(model, tools, options, routed=names - left_alone)

    def _record_of(self, request: ToolCallRequest) -> CallRecord:
        """Find a call's record in the reply that made it. A graph's state is a list, a dict or an object."""
        state, call_id = request.state, request.tool_call["id"] or ""
        values = [state] if isinstance(state, list) else (state if isinstance(state, dict) else vars(state)).values()
        for message in (message for value in values if isinstance(value, list) for message in reversed(value)):
            if isinstance(message, AIMessage) and any(call["id"] == call_id for call in message.tool_calls):
                return self._discloser.record_in(message.response_metadata).get("calls", {}).get(call_id, {})
        return {}


def _is_function(tool: Any) -> bool:
    return callable(tool) and not isinstance(tool, BaseTool | type)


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
        elif result.text.startswith(_NO_SUCH_TOOL.format(requested_tool=result.name)):
            # LangChain lists every tool, withheld ones too, and a result that names tools reveals them.
            return result.model_copy(update={"content": no_such_tool(result.name or "")})
        else:
            call.outcome, call.message = "rejected", result.text
    return result
