"""Cuts each long result for the agent, keeps the whole of it, and serves `read_result`."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from mcp import types

from turnout.access.caller import Caller
from turnout.config.gateway import GatewayConfig
from turnout.errors import Invalid, NotFound, Unavailable
from turnout.gateway.providers.secrets import NOTE
from turnout.gateway.results import reading, tokens
from turnout.gateway.results.cutting import NEXT_OFFSET, NOTE_TOKENS, RESULT_ID, Cut, OutputSchema, cut
from turnout.gateway.results.kept import About, Gone, Kept, Key, Shelf, new_id, sealed
from turnout.gateway.results.whole import text_of, whole_text
from turnout.secrets import MASK
from turnout_bandit.stores.contract import Store, StoreError

log = logging.getLogger(__name__)


class Unkept(NamedTuple):
    """A cut result, and the records that are yet to be stored for it."""

    cut: Cut
    key: Key
    records: list[bytes]


class LongResults:
    def __init__(self, config: GatewayConfig, may_use: Callable[[Caller, str], bool]) -> None:
        self._config, self._may_use = config, may_use
        self._shelves: list[Shelf] = []

    def keep_in(self, stores: Sequence[Store]) -> None:
        """Set the stores. Each result goes to the first that takes it."""
        self._shelves = [Shelf(one, self._config.kept_results_mb << 20, self._config.keep_results_s) for one in stores]

    def cut(self, result: types.CallToolResult, tool_id: str, caller: Caller, schema: OutputSchema) -> Unkept | None:
        """Cut a result whose credentials are masked, or return None if it is short enough.

        This never waits, and what it returns is small. So however many long results arrive, they are held one by one.
        """
        limit = self._config.max_result_tokens
        if not limit or tokens.fits(whole := whole_text(result), limit):
            return None
        key = Key(id := new_id(), caller)
        about = About(tool_id, len(whole), masked=NOTE in map(text_of, result.content[-1:]))
        return Unkept(cut(result, whole, id, limit, schema), key, sealed(key, about, whole))

    async def keep(self, unkept: Unkept) -> types.CallToolResult:
        """Store the whole of a cut result, and return the part that the agent gets."""
        for shelf in self._shelves:
            try:
                await shelf.put(unkept.key, unkept.records)
            except StoreError as error:
                log.warning("A long result can't be kept: %s", error)
            else:
                return await unkept.cut.finished(kept=True)
        return await unkept.cut.finished(kept=False)

    async def read(self, id: str, offset: int, find: str | None, caller: Caller) -> types.CallToolResult:
        """Read a page, or find text. A negative `offset` counts from the end."""
        room = self._config.max_result_tokens - NOTE_TOKENS
        try:
            kept = await self._kept(Key(id, caller))
            if not self._may_use(caller, kept.about.tool_id):
                raise Gone
            length = kept.about.length
            if offset > length:
                raise Invalid(f"offset: the result has only {length:,} characters")
            start = offset if offset >= 0 else max(length + offset, 0)
            page = await (reading.found(kept, id, start, find, room) if find else reading.page(kept, id, start, room))
        except Gone:
            raise NotFound(
                f"No result is kept for you under this id. One is kept for {self._config.keep_results_s:g} s at most. "
                "Call its tool again only if that changes nothing."
            ) from None
        except StoreError:
            raise Unavailable("The result can't be read while the gateway's store is down. Try again soon.") from None
        texts = [page.text, page.note, NOTE if kept.about.masked and MASK in page.text else ""]
        meta = {RESULT_ID: id} | ({} if page.next_offset is None else {NEXT_OFFSET: page.next_offset})
        return types.CallToolResult(content=[types.TextContent(text=text) for text in texts if text], _meta=meta)

    async def _kept(self, key: Key) -> Kept:
        for shelf in reversed(self._shelves):  # a later one was used because an earlier one failed, and it may still
            with suppress(Gone):
                return await shelf.get(key)
        raise Gone
