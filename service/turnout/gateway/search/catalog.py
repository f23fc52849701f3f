"""What a gateway searches: its own tools, whatever else the store holds."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress

import anyio

from turnout.catalog.notes import Notebook
from turnout.catalog.registry import Catalogs
from turnout.catalog.snapshot import ToolSet
from turnout.catalog.tool import Tool
from turnout.errors import Problem
from turnout.gateway.offers.toolbox import Toolbox
from turnout_bandit import StoreError
from turnout_encoders.types import EncoderError

_RETRY_S = 5.0
_GRACE_S = 0.25  # how long a search waits for a change to be indexed, before it takes the last index

log = logging.getLogger(__name__)


class OwnCatalog:
    """Two gateways may give one name to different servers, or allow different tools, so each keeps its own."""

    def __init__(self, toolbox: Toolbox, catalogs: Catalogs) -> None:
        self._toolbox, self._catalogs = toolbox, catalogs
        self.sources: frozenset[str] = frozenset()  # those that the index has
        # Changes to the offers are counted: all so far, those that searches can't do without, and those indexed.
        self._changes = self._needed = 1
        self._indexed = 0
        self._progress = asyncio.Event()  # set, and replaced, whenever an index is ready
        self._notes = Notebook()  # those that the index has
        toolbox.on_change.append(self._changed)

    def _changed(self) -> None:
        self._changes += 1
        if self._toolbox.starting or not self.sources:
            self._needed = self._changes

    async def caught_up(self) -> None:
        """Wait for the tools that were there at the start, and only briefly for later changes."""
        needed, wanted = self._needed, self._changes
        while self._indexed < needed:
            await self._progress.wait()
        with anyio.move_on_after(_GRACE_S):
            while self._indexed < wanted:
                await self._progress.wait()

    async def take_notes(self, notes: Notebook) -> None:
        """Search with these notes, and no others."""
        if notes is not self._notes and notes != self._notes:
            with suppress(EncoderError):  # the next search tries again
                await self._catalogs.replace_notes(notes)
                self._notes = notes

    async def follow(self) -> None:
        """Index the tools whenever they change, until cancelled."""
        behind = self._toolbox.watch()
        while await behind.wait():
            behind.clear()
            changes, tools = self._changes, _tools(self._toolbox)
            try:
                await self._catalogs.put("gateway", tools)
            except EncoderError as error:
                log.warning("The tools can't be indexed now: %s", error)
                await asyncio.sleep(_RETRY_S)
                behind.set()
                continue
            self._indexed, self.sources = changes, frozenset(tool.source for tool in tools)
            done, self._progress = self._progress, asyncio.Event()
            done.set()


def _tools(toolbox: Toolbox) -> list[Tool]:
    return [offer.tool for _, offer in sorted(toolbox.offers.items())]


async def publish(toolbox: Toolbox, catalogs: Catalogs) -> None:
    """Keep the tools listed in the store too, for the console. Searches and calls don't depend on it."""
    behind = toolbox.watch()
    while await behind.wait():
        behind.clear()
        try:
            if additions := _additions(_tools(toolbox), (await catalogs.current()).contents):
                await catalogs.change(additions, index=False)
        except StoreError:
            await asyncio.sleep(_RETRY_S)
            behind.set()
        except Problem as error:
            log.warning("The tools can't be listed in the store: %s", error)


def _additions(tools: Sequence[Tool], held: ToolSet) -> Mapping[str, Sequence[Tool]]:
    """Only adds and updates: another gateway may offer more of a server, and any other catalog keeps its ids."""
    merged: dict[str, dict[str, Tool]] = {}
    for tool in tools:
        if held.tools.get(tool.id) != tool:
            name = f"gateway-{tool.source}"
            if name not in merged:
                merged[name] = {old.id: old for old in held.catalogs[name].tools} if name in held.catalogs else {}
            if tool.id in merged[name] or tool.id not in held.tools:
                merged[name][tool.id] = tool
    return {name: list(catalog.values()) for name, catalog in merged.items() if catalog}
