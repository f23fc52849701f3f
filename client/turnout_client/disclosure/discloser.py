"""What an adapter holds: one agent's steps and reports, through either client."""

import asyncio
import logging
from collections.abc import Collection, Iterable
from typing import Any, TypeVar

from turnout_client import blocks
from turnout_client.blocks import AsyncBlock, Block, Call, Entered
from turnout_client.clients import AsyncClient, Client
from turnout_client.disclosure.conversation import CallRecord, Conversation, Record, Turn, record_in
from turnout_client.disclosure.definitions import Tools, call_tool, search_tool
from turnout_client.disclosure.finder import MAX_TOOLS, Finder
from turnout_client.disclosure.providers import Way
from turnout_client.disclosure.step import Step
from turnout_client.exchange import Flow
from turnout_client.replies import Route

T = TypeVar("T")

log = logging.getLogger("turnout_client")


class Discloser:
    """Serves every conversation of one agent, and keeps nothing of any. Threads and tasks may share it.

    `pauses` are the framework's exceptions that say nothing of a tool, such as a wait for a person.
    """

    def __init__(
        self,
        turnout: Client | AsyncClient,
        catalog: str,
        k: int,
        always: Iterable[str],
        pauses: tuple[type[BaseException], ...] = (),
    ) -> None:
        if not isinstance(turnout, Client | AsyncClient):
            raise TypeError("an adapter takes what turnout.open() returns, a Client or an AsyncClient")
        if not 1 <= k <= MAX_TOOLS:
            raise ValueError(f"k must be from 1 to {MAX_TOOLS}")
        self._finder = Finder(turnout._channel, catalog)
        self._turnout, self._catalog, self._k, self._pauses = turnout, catalog, k, pauses
        self._always = [always] if isinstance(always, str) else list(always)
        self._unchecked = set(self._always)  # for a typo, on the first step

    def record_in(self, metadata: Any) -> Record:
        """Return this agent's record in a message's metadata, or an empty one."""
        return record_in(metadata, self._catalog)

    def step(
        self,
        tools: Tools,
        turns: Iterable[Turn],
        way: Way,
        *,
        others: Collection[str] = (),
        strict: bool = False,
    ) -> Step:
        """Make the next step. `others` names the agent's tools that are left alone."""
        taken = {*tools, *others}
        if unknown := self._unchecked - taken:
            log.warning("`always` names tools that %r lacks: %s", self._catalog, ", ".join(sorted(unknown)))
        self._unchecked = set()
        return Step(
            finder=self._finder,
            k=self._k,
            tools=tools,
            always=[name for name in self._always if name in tools],
            search=search_tool(taken),
            caller=call_tool(taken, strict=strict) if way == "text" else None,
            # With these two an added tool is as good as a declared one, and all conversations can share `tools`.
            declares_first=way not in ("tool_addition", "additional_tools"),
            conversation=Conversation(turns),
            record={"catalog": self._catalog},
        )

    def run(self, flow: Flow[T]) -> T:
        if isinstance(self._turnout, AsyncClient):
            raise TypeError("an agent that is run without await needs a Client or turnout.open(), not an async one")
        return self._turnout._run(flow)

    async def arun(self, flow: Flow[T]) -> T:
        if isinstance(self._turnout, AsyncClient):
            return await self._turnout._run(flow)
        return await asyncio.to_thread(self._turnout._run, flow)

    def reporting(self, tool: str, record: CallRecord) -> Block[Call]:
        """Return the client's `call` block, for a tool by the agent's name for it."""
        return Block(lambda: self._enter(tool, record), self.run)

    def areporting(self, tool: str, record: CallRecord, *, wait: bool = True) -> AsyncBlock[Call]:
        """Return the same for asyncio. Without `wait`, the report goes on after the block."""
        return AsyncBlock(lambda: self._enter(tool, record), self.arun, self._start, wait)

    def _enter(self, tool: str, record: CallRecord) -> Flow[Entered[Call]]:
        """A call with no route is made as from a degraded one, which reports nothing."""
        route = Route(route_id=record.get("route_id"), selected=None, catalog_version=0, tools=[])
        entered = yield from blocks.call(self._turnout._channel, route, f"{self._catalog}/{tool}")

        def leave(error: BaseException | None) -> Flow[None]:
            if not isinstance(error, self._pauses):
                yield from entered.leave(error)

        return Entered(entered.value, leave)

    def _start(self, report: Flow[None]) -> asyncio.Future[None]:
        if isinstance(self._turnout, AsyncClient):
            return self._turnout._start(report)
        return asyncio.get_running_loop().run_in_executor(None, self._turnout._run, report)
