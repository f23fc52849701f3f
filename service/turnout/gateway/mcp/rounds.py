"""An older server's questions, put to a 2026-07-28 client.

That server asks in the middle of a call, and waits. That client is asked by a result, and sends its request again with
the answers. So the call goes on here, in a task of its own, through as many rounds as it takes.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.connection import allowed_log_levels

from turnout.gateway.mcp.requests import Context, askable, ongoing
from turnout.gateway.providers.provider import Answer, Notice

_STATE = "turnout/round/"

Work = Callable[[Context, Any], Awaitable[Any]]


class MultiRoundRequest:
    """One request of the client's, over all its rounds."""

    def __init__(self, context: Context) -> None:
        self.context = context  # of the latest round
        self.scope = anyio.CancelScope()
        self.news = asyncio.Event()  # it has a question, or has ended
        self.questions: dict[str, tuple[types.InputRequest, asyncio.Future[Answer]]] = {}

    async def ask(self, question: types.InputRequest) -> Answer:
        if question.method.partition("/")[0] not in (askable(self.context) or ()):
            return types.ErrorData(code=types.INVALID_REQUEST, message=f"The client doesn't take {question.method}")
        key, answer = os.urandom(4).hex(), asyncio.Future[Answer]()
        self.questions[key] = question, answer
        self.news.set()
        try:
            return await answer
        finally:
            self.questions.pop(key, None)

    async def tell(self, notice: Notice) -> None:
        context = self.context
        wanted = allowed_log_levels(context.protocol_version, context.meta)
        if isinstance(notice, types.LoggingMessageNotification) and notice.params.level in wanted:
            await context.session.send_notification(notice, context.request_id)

    def answer(self, context: Context, answers: types.InputResponses) -> None:
        self.context = context
        for key in answers.keys() & self.questions.keys():
            self._settle(key, answers[key])

    def cancel(self) -> None:
        """Stop the work, and answer its questions with errors. Another call may wait for one: servers don't say."""
        self.scope.cancel()
        for key in list(self.questions):
            self._settle(key, types.ErrorData(code=types.INTERNAL_ERROR, message="The client gave no answer"))

    def _settle(self, key: str, answer: Answer) -> None:
        if not (waiting := self.questions.pop(key)[1]).done():
            waiting.set_result(answer)


class Rounds:
    def __init__(self, longest_s: float) -> None:
        self._longest_s = longest_s
        # Those that wait for the client to come back, by their request state.
        self._waiting: dict[str, tuple[MultiRoundRequest, asyncio.Task[Any]]] = {}

    async def serve(self, context: Context, params: types.InputResponseRequestParams, work: Work) -> Any:
        if (state := params.request_state or "").startswith(_STATE):
            if state not in self._waiting:
                raise MCPError(types.INVALID_PARAMS, "The request that these answers belong to has ended")
            request, task = self._waiting.pop(state)
            request.answer(context, params.input_responses or {})
        else:
            ongoing.set(request := MultiRoundRequest(context))
            if askable(context) is None:
                return await work(context, params)
            task = asyncio.create_task(_within(request.scope, work, context, params))
            task.add_done_callback(lambda _: request.news.set())
        try:
            while not task.done() and not request.questions:
                request.news.clear()
                await request.news.wait()
        except anyio.get_cancelled_exc_class():
            request.cancel()
            with anyio.CancelScope(shield=True):  # it may have a lease to end
                await asyncio.wait([task])
            raise
        if not request.questions:
            return task.result()
        state = _STATE + os.urandom(16).hex()
        self._waiting[state] = request, task
        asyncio.get_running_loop().call_later(self._longest_s, self._abandon, state)
        questions = {key: question for key, (question, _) in request.questions.items()}
        return types.InputRequiredResult(input_requests=questions, request_state=state)

    def _abandon(self, state: str) -> None:
        if waiting := self._waiting.pop(state, None):
            waiting[0].cancel()


async def _within(scope: anyio.CancelScope, work: Work, context: Context, params: Any) -> Any:
    """Run the work in an anyio scope. Cancelling its asyncio task instead would ignore the work's shields."""
    with scope:
        return await work(context, params)
