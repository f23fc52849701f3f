"""Turnout in a Pydantic AI agent."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from turnout_client.adapters.either_client import EitherClient
from turnout_client.adapters.installed import needs
from turnout_client.adapters.shortlists import Definition, Listing, Shortlister, Turn
from turnout_client.blocks import Call
from turnout_client.clients import AsyncClient, Client

with needs("pydantic-ai-slim>=2.82"):
    from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolDefinition
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.exceptions import ToolFailed
    from pydantic_ai.messages import (
        InstructionPart,
        ModelMessage,
        ModelResponse,
        TextContent,
        ToolCallPart,
        UserPromptPart,
    )
    from pydantic_ai.models import ModelRequestContext

__all__ = ["TurnoutCapability"]

_LISTING = "turnout"  # its key in a response's metadata, which the history keeps and no model is sent


class TurnoutCapability(AbstractCapability[Any]):
    """Shows the model the best few of an agent's tools on each turn, and reports how each call went.

    Args:
        turnout: A client, or what `turnout.open()` returns.
        catalog: The name under which the tools are uploaded. Give each agent its own.
        k: How many tools to pick.
        always: Tools to show on every turn, beside those.
    """

    def __init__(self, turnout: Client | AsyncClient, catalog: str, *, k: int = 5, always: Iterable[str] = ()) -> None:
        self._turnout = EitherClient(turnout, pauses=(ApprovalRequired, CallDeferred))
        self._shortlister = Shortlister(catalog, k, always)

    __eq__, __hash__ = object.__eq__, object.__hash__  # by its base's fields, any two would be equal

    @classmethod
    def get_serialization_name(cls) -> None:
        """It holds a client, which a spec file can't."""

    async def wrap_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        handler: Callable[[ModelRequestContext], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        parameters = request_context.model_request_parameters
        offered = {
            tool.name: Definition(tool.description or "", tool.parameters_json_schema)
            for tool in parameters.function_tools
            if not (tool.defer_loading or tool.tool_kind)  # the framework reveals the first, and needs the second
        }
        choice = (request_context.model_settings or {}).get("tool_choice")
        forced = choice if isinstance(choice, list) else getattr(choice, "function_tools", ())
        turns = list(_turns(request_context.messages))
        shortlist = await self._turnout.arun(self._shortlister.shortlist(self._turnout.channel, offered, turns, forced))
        shown = [tool for tool in parameters.function_tools if tool.name not in shortlist.hidden]
        if shortlist.note:
            instructions = [*(parameters.instruction_parts or ()), InstructionPart(shortlist.note, dynamic=True)]
            parameters = replace(parameters, instruction_parts=instructions)
        request_context.model_request_parameters = replace(parameters, function_tools=shown)
        response = await handler(request_context)
        if response.tool_calls and shortlist.listing:
            response.metadata = {**(response.metadata or {}), _LISTING: shortlist.listing}
        return response

    async def on_tool_validate_error(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any, error: Exception
    ) -> dict[str, Any]:
        async with self._turnout.areporting(_listing(ctx, call), call.tool_name) as report:
            report.outcome = "bad_arguments"
        raise error

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        async with self._turnout.areporting(_listing(ctx, call), call.tool_name) as report:
            try:
                return await handler(args)
            except Exception as error:
                _judge(error, report)
                raise


def _turns(messages: Sequence[ModelMessage]) -> Iterator[Turn]:
    for message in messages:
        if isinstance(message, ModelResponse):
            yield Turn("assistant", message.text or "", [call.tool_name for call in message.tool_calls])
            continue
        for part in message.parts:
            if isinstance(part, UserPromptPart):
                pieces = [part.content] if isinstance(part.content, str) else part.content
                texts = (piece.content if isinstance(piece, TextContent) else piece for piece in pieces)
                yield Turn("user", "\n".join(text for text in texts if isinstance(text, str)))


def _listing(ctx: RunContext[Any], call: ToolCallPart) -> Listing | None:
    for message in reversed(ctx.messages):
        if isinstance(message, ModelResponse) and any(c.tool_call_id == call.tool_call_id for c in message.tool_calls):
            return (message.metadata or {}).get(_LISTING)
    return None


def _judge(error: Exception, report: Call) -> None:
    """A tool says no with `ModelRetry` or `ToolFailed`, which the framework wraps. So does a tool's time limit."""
    said = error if isinstance(error, ModelRetry | ToolFailed) else error.__cause__
    if isinstance(said, ModelRetry | ToolFailed):
        timed_out = isinstance(said.__context__, TimeoutError)
        report.outcome, report.message = "timeout" if timed_out else "rejected", said.message
