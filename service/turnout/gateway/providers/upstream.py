"""One MCP server behind the gateway, as a provider: its time limits, what is sent again, and what a failure means."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import anyio
from mcp import Client, MCPError, types
from mcp.client import ClientSession
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import ValidationError

from turnout.gateway.providers.connection import Connection
from turnout.gateway.providers.listing import TOOLS
from turnout.gateway.providers.provider import Down, Exchange, Failure, Reply
from turnout.gateway.providers.sending import call_tool, needs_task
from turnout.schemas.values import mapping, sequence
from turnout_bandit import Outcome

RECONNECT_WAIT_S = 5.0  # how long a request that may be sent again waits for its server to come back

_OUTCOMES: dict[int, Outcome] = {
    types.INVALID_PARAMS: "bad_arguments",
    types.URL_ELICITATION_REQUIRED: "unauthorized",
    types.MISSING_REQUIRED_CLIENT_CAPABILITY: "cancelled",
    401: "unauthorized",
    403: "unauthorized",
    429: "rate_limited",
}

T = TypeVar("T")
Send = Callable[[ClientSession, ProgressFnT], Awaitable[T]]


class Upstream(Connection):
    async def call(self, name: str, arguments: dict[str, Any], exchange: Exchange, *, repeatable: bool) -> Reply:
        task = types.TaskMetadata() if needs_task(self.tools.get(name)) else None
        params = types.CallToolRequestParams(name=name, arguments=arguments, task=task)
        try:
            return await self.request(
                lambda session, progress: call_tool(session, params, exchange, progress),
                exchange,
                repeatable=repeatable,
            )
        except MCPError as error:
            if error.code not in _OUTCOMES:
                self.paces[TOOLS].hurry()
            wait_s = error.data if error.code == 429 and isinstance(error.data, int) and error.data > 0 else None
            said = self._secrets.for_log(error.message)  # often an exception's text, which may quote any setting
            said += self._secrets.for_reply(_pages_to_open(error), error=True)
            raise Failure(_OUTCOMES.get(error.code, "error"), said, retry_after_s=wait_s) from None

    async def request(self, send: Send[T], exchange: Exchange, *, repeatable: bool) -> T:
        """Within the time limits. Raises the server's own MCPError, or Failure."""
        silence_s = self._config.call_timeout_s
        longest_s = max(silence_s, self._config.max_call_s)
        ceiling = anyio.current_time() + longest_s

        def renew() -> None:
            """A server that waits for the user's answer is not silent."""
            limit.deadline = ceiling if self.backchannel.questions else min(anyio.current_time() + silence_s, ceiling)

        async def progressed(progress: float, total: float | None, message: str | None) -> None:
            renew()
            if exchange.progress:
                await exchange.progress(progress, total, message)

        try:
            with anyio.move_on_after(silence_s) as limit, self.backchannel.during(exchange.channel, renew):
                return await self._at_most_twice(lambda client: send(client.session, progressed), repeatable)
        except ValidationError:
            raise Failure("error", "its server's answer is not the result that MCP calls for") from None
        if limit.deadline == ceiling:
            raise Failure("timeout", f"it didn't finish within {longest_s:g} s")
        raise Failure("timeout", f"it gave no answer within {silence_s:g} s")

    async def _at_most_twice(self, send: Callable[[Client], Awaitable[T]], repeatable: bool) -> T:
        client = await self._connected()
        try:
            return await send(client)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            started = not isinstance(error, SessionNotFoundError)  # a server runs nothing in a session it doesn't know
        again = repeatable or not started
        # Find out before answering, so that the agent's next search already knows.
        with anyio.move_on_after(RECONNECT_WAIT_S):
            if self._client is client:
                self.paces[TOOLS].hurry()
                await self._verdict.wait()
            if again and not self._client:
                await self._verdict.wait()
        if again and self._client:
            try:
                return await send(self._client)
            except (ConnectionClosedError, SessionNotFoundError) as error:
                started = started or not isinstance(error, SessionNotFoundError)
        raise Down("the connection to its server was lost", started=started)

    async def _connected(self) -> Client:
        if self._client is None and self.problem is None:  # between two sessions
            with anyio.move_on_after(RECONNECT_WAIT_S):
                await self._verdict.wait()
        if self._client is None:
            raise Down(f"its server is down ({self.problem or 'it is reconnecting'})", started=False)
        return self._client


def _pages_to_open(error: MCPError) -> str:
    """An older server refuses a call until the user has been to a page, and only the error's data says which."""
    asked = sequence(mapping(error.data).get("elicitations")) if error.code == types.URL_ELICITATION_REQUIRED else []
    return "".join(
        f"\nAsk the user to open {page.get('url')} ({page.get('message')}), then call it again."
        for page in map(mapping, asked)
    )
