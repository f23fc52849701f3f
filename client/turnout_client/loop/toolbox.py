"""The tools of a loop that you write yourself."""

import asyncio
import inspect
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel
from pydantic_core import to_json

from turnout_client.blocks import Call
from turnout_client.clients import AsyncClient, Client
from turnout_client.disclosure.conversation import KEY, CallRecord, Record
from turnout_client.disclosure.definitions import as_object, no_such_tool
from turnout_client.disclosure.discloser import Discloser
from turnout_client.disclosure.items import text_of
from turnout_client.disclosure.step import ModelCall, Step
from turnout_client.exchange import Flow
from turnout_client.loop.anthropic import Messages
from turnout_client.loop.apis import Api, ChatCompletions, Message, Responses, Result
from turnout_client.loop.tools import BadArguments, Execute, GivenTools


@dataclass(frozen=True, slots=True)
class _Reply:
    step: Step
    messages: list[Message]
    calls: list[ModelCall]
    paused: bool  # the provider ran its own tools for long, and goes on at the next request

    def record_of(self, call: ModelCall) -> CallRecord:
        return self.step.record.get("calls", {}).get(call.id, {})


class _Toolbox:
    def __init__(
        self,
        turnout: Client | AsyncClient,
        catalog: str,
        tools: Iterable[Any],
        *,
        api: Literal["anthropic", "openai-responses", "openai"],
        model: str,
        execute: Execute | None = None,
        k: int = 10,
        always: Iterable[str] = (),
        native: bool = True,
    ) -> None:
        """Make a toolbox, which serves any number of conversations.

        Args:
            turnout: A client, or what `turnout.open()` returns.
            catalog: The name under which the tools are uploaded. Give each agent its own.
            tools: Functions, definitions in OpenAI's, Anthropic's or MCP's format, and the provider's own tools.
            api: Anthropic's Messages, OpenAI's Responses, or Chat Completions (`"openai"`).
            model: The model's name, which says how a tool can be revealed.
            execute: Runs a tool that was given as a definition, from its name and its arguments.
            k: The most tools to pick for a message or a search.
            always: Tools to show from the start, beside those.
            native: Whether to use the provider's own way to reveal a tool, where the model has one.
        """
        apis: dict[str, Api] = {
            "anthropic": Messages(model, native=native),
            "openai-responses": Responses(model, native=native),
            "openai": ChatCompletions(),
        }
        if api not in apis:
            raise ValueError(f"api must be one of {', '.join(map(repr, apis))}, not {api!r}")
        self._api, self._model = apis[api], model
        self._discloser = Discloser(turnout, catalog, k, always)
        self._tools = GivenTools(tools, execute)

    def _record_of(self, message: Message) -> Record:
        return self._discloser.record_in(message)

    def _step(self, messages: list[Message]) -> Step:
        turns = self._api.turns(messages, self._record_of)
        return self._discloser.step(self._tools.definitions, turns, self._api.way, others=self._tools.hosted_names)

    def _request(self, messages: list[Any]) -> Flow[dict[str, Any]]:
        if not isinstance(messages, list) or not messages:
            raise TypeError('messages must be a list, such as [{"role": "user", "content": "..."}]')
        plain = _plain(messages)
        step = self._step(plain)
        if not self._record_of(plain[-1]):  # with one, this request was made before, and is made again the same
            yield from step.reveal()
            messages[-1] = plain[-1] = plain[-1] | {KEY: step.record}
        return {"model": self._model, **self._api.request(plain, self._record_of, step, self._tools.hosted)}

    def _read(self, messages: list[Any], reply: Any) -> Flow[_Reply]:
        step = self._step(_plain(messages))
        reply = _plain(reply)
        if not isinstance(reply, dict) or not reply.keys() & {"content", "output", "choices"}:
            raise TypeError("run takes the model's whole reply: await it, or take its stream's final one")
        replied, calls = self._api.read(reply, step)
        if calls := (yield from step.resolve(calls)):
            replied[-1] = replied[-1] | {KEY: step.record}
        return _Reply(step, replied, calls, paused=reply.get("stop_reason") == "pause_turn")

    def _own_result(self, call: ModelCall, record: CallRecord) -> Result | None:
        """Return the result of a call that runs none of the loop's tools."""
        if answer := record.get("answer"):
            return Result(call, answer, failed=answer.startswith("Error:"))
        if not self._tools.can_run(call.name):
            return Result(call, no_such_tool(call.name), failed=True)
        return None

    @contextmanager
    def _arguments(self, call: ModelCall, report: Call) -> Iterator[dict[str, Any]]:
        try:
            if (arguments := as_object(call.arguments)) is None:
                raise BadArguments("the arguments are cut off, or are no JSON object")
            yield arguments
        except BadArguments:
            report.outcome = "bad_arguments"
            raise

    def _append(self, messages: list[Any], reply: _Reply, results: list[Result]) -> bool:
        messages += reply.messages
        if results:
            messages += self._api.answers(reply.messages, results, reply.step)
        return bool(results) or reply.paused


class Toolbox(_Toolbox):
    """Reveals tools to a model as they are needed, runs its calls, and reports how each went.

    It keeps nothing of a conversation: what it must remember goes in `messages`, under the key `turnout`.
    """

    def request(self, messages: list[Any]) -> dict[str, Any]:
        """Return the arguments for the provider's `create` or `stream`: the model, the tools and the conversation."""
        return self._discloser.run(self._request(messages))

    def run(self, messages: list[Any], reply: Any) -> bool:
        """Append a reply to `messages`, with the results of its calls. Return whether the model must be asked again."""
        read = self._discloser.run(self._read(messages, reply))
        if awaited := [call.name for call in read.calls if self._tools.is_async(call.name)]:
            raise _needs_await(awaited[0])
        return self._append(messages, read, [self._result(call, read.record_of(call)) for call in read.calls])

    def _result(self, call: ModelCall, record: CallRecord) -> Result:
        if own := self._own_result(call, record):
            return own
        try:
            with self._discloser.reporting(call.name, record) as report, self._arguments(call, report) as arguments:
                output = self._tools.bound(call.name, arguments)()
                if not inspect.iscoroutine(output):
                    return _returned(call, output, report)
                report.outcome = "cancelled"
        except Exception as error:
            return _failure(call, error)
        output.close()  # such as from a lambda around an async function, which only its result gives away
        raise _needs_await(call.name)


class AsyncToolbox(_Toolbox):
    """`Toolbox` for asyncio. A reply's calls run side by side, and a function that isn't async runs on a thread."""

    async def request(self, messages: list[Any]) -> dict[str, Any]:
        """Return the arguments for the provider's `create` or `stream`: the model, the tools and the conversation."""
        return await self._discloser.arun(self._request(messages))

    async def run(self, messages: list[Any], reply: Any) -> bool:
        """Append a reply to `messages`, with the results of its calls. Return whether the model must be asked again."""
        read = await self._discloser.arun(self._read(messages, reply))
        results = await asyncio.gather(*(self._result(call, read.record_of(call)) for call in read.calls))
        return self._append(messages, read, results)

    async def _result(self, call: ModelCall, record: CallRecord) -> Result:
        if own := self._own_result(call, record):
            return own
        try:
            async with self._discloser.areporting(call.name, record) as report:
                with self._arguments(call, report) as arguments:
                    output = await asyncio.to_thread(self._tools.bound(call.name, arguments))
                    return _returned(call, await output if inspect.isawaitable(output) else output, report)
        except Exception as error:
            return _failure(call, error)


def _plain(value: Any) -> Any:
    """Return an SDK's objects as the JSON that it would send."""
    if isinstance(value, BaseModel):
        added = getattr(value, "__api_exclude__", ())  # by an SDK's own helpers, such as a parsed output
        aliases = {name: field.alias for name, field in type(value).model_fields.items() if field.alias}
        return {aliases.get(name, name): _plain(item) for name, item in value if item is not None and name not in added}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _returned(call: ModelCall, output: Any, report: Call) -> Result:
    """An MCP server's failure is a result, in words that Turnout judges."""
    fields = _plain(output) if hasattr(output, "is_error") or hasattr(output, "isError") else output
    if failed := isinstance(fields, dict) and fields.get("isError") is True:
        report.outcome, report.message = "rejected", text_of(fields.get("content"))
    return Result(call, _as_text(output), failed)


def _as_text(output: Any) -> str:
    """The tool has run by now. An error here would tell the model that it hadn't, and the model would run it again."""
    try:
        text = output if isinstance(output, str) else to_json(output, fallback=str, bytes_mode="base64").decode()
    except ValueError:
        text = repr(output)
    return text.encode(errors="replace").decode()  # no request can carry a lone surrogate, as a file's name may have


def _needs_await(name: str) -> TypeError:
    return TypeError(f"{name} must be awaited: use AsyncToolbox")


def _failure(call: ModelCall, error: Exception) -> Result:
    return Result(call, _as_text(f"Error: {str(error) or type(error).__name__}"), failed=True)
