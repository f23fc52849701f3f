"""Either client, from an agent that blocks or from one on asyncio."""

import asyncio
from typing import TypeVar

from turnout_client import blocks
from turnout_client.adapters.shortlists import Listing
from turnout_client.blocks import AsyncBlock, Block, Call, Entered
from turnout_client.clients import AsyncClient, Client
from turnout_client.exchange import Flow
from turnout_client.replies import Route

T = TypeVar("T")


class EitherClient:
    """`pauses` are the framework's exceptions that say nothing of a tool, such as a wait for a person."""

    def __init__(self, turnout: Client | AsyncClient, pauses: tuple[type[BaseException], ...] = ()) -> None:
        if not isinstance(turnout, Client | AsyncClient):
            raise TypeError("an adapter takes what turnout.open() returns, a Client or an AsyncClient")
        self._turnout, self._pauses = turnout, pauses
        self.channel = turnout._channel

    def run(self, flow: Flow[T]) -> T:
        if isinstance(self._turnout, AsyncClient):
            raise TypeError("an agent that is run without await needs a Client or turnout.open(), not an async one")
        return self._turnout._run(flow)

    async def arun(self, flow: Flow[T]) -> T:
        if isinstance(self._turnout, AsyncClient):
            return await self._turnout._run(flow)
        return await asyncio.to_thread(self._turnout._run, flow)

    def reporting(self, listing: Listing | None, tool: str) -> Block[Call]:
        """The client's `call` block, for a tool by the agent's name for it."""
        return Block(lambda: self._enter(listing, tool), self.run)

    def areporting(self, listing: Listing | None, tool: str, *, wait: bool = True) -> AsyncBlock[Call]:
        """Without `wait`, the report goes on after the block."""
        return AsyncBlock(lambda: self._enter(listing, tool), self.arun, self._start, wait)

    def _enter(self, listing: Listing | None, tool: str) -> Flow[Entered[Call]]:
        """A tool that no route listed is called as from a degraded route, which reports nothing."""
        route_id, tool_id = None, tool
        if listing and tool in listing["ids"]:
            route_id, tool_id = listing["route_id"], listing["ids"][tool]
        route = Route(route_id=route_id, selected=None, catalog_version=0, tools=[])
        entered = yield from blocks.call(self.channel, route, tool_id)

        def leave(error: BaseException | None) -> Flow[None]:
            if not isinstance(error, self._pauses):
                yield from entered.leave(error)

        return Entered(entered.value, leave)

    def _start(self, report: Flow[None]) -> asyncio.Future[None]:
        if isinstance(self._turnout, AsyncClient):
            return self._turnout._start(report)
        return asyncio.get_running_loop().run_in_executor(None, self._turnout._run, report)
