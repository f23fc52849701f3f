"""Which of an agent's tools its model sees on one turn, whatever the framework."""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from turnout_client import operations
from turnout_client.errors import TurnoutError, Unavailable
from turnout_client.exchange import Channel, Flow
from turnout_client.replies import Route

log = logging.getLogger("turnout_client")

_REST_S = 30.0  # after no answer, so that each turn of the agent doesn't wait out a time-out of its own
_ENCODE_S = 0.05  # a tool: what an upload may take beyond the client's time-out
_CONTEXT_TURNS = 32  # more than the server reads
_MAX_TOOLS, _MAX_TEXT = 100, 100_000  # the server's limits on `k` and `include`, and on a query


@dataclass(frozen=True, slots=True)
class Definition:
    description: str
    input_schema: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Turn:
    """What the user or the model said, and the tools that the model called."""

    role: Literal["user", "assistant"]
    text: str
    called: Sequence[str] = ()

    def as_message(self) -> dict[str, Any]:
        calls = [{"type": "function", "function": {"name": name}} for name in self.called]
        return {"role": self.role, "content": self.text[-_MAX_TEXT:], "tool_calls": calls}


class Listing(TypedDict):
    """What a report needs of a route. It is plain JSON, so a framework can save it with the model's message."""

    route_id: str
    ids: dict[str, str]  # by the tool's name


@dataclass(frozen=True, slots=True)
class Shortlist:
    hidden: frozenset[str] = frozenset()
    listing: Listing | None = None
    note: str | None = None  # for the end of the model's instructions: the tool that it needs is down


@dataclass(frozen=True, slots=True)
class _Upload:
    tools: dict[str, Definition] = field(default_factory=dict)
    catalog_version: int | None = None


class Shortlister:
    """Keeps one agent's catalog up to date, and routes within it. Threads and tasks may share it."""

    def __init__(self, catalog: str, k: int, always: Iterable[str]) -> None:
        if not isinstance(catalog, str) or not catalog.strip() or "/" in catalog:
            raise ValueError(f'the catalog needs a name with no slash, such as "support", not {catalog!r}')
        if not 1 <= k <= _MAX_TOOLS:
            raise ValueError(f"k must be from 1 to {_MAX_TOOLS}")
        self._catalog, self._k = catalog, k
        self._always = [always] if isinstance(always, str) else list(always)
        self._unchecked = set(self._always)  # for a typo, on the first turn
        self._upload = _Upload()
        self._may_upload = True
        self._listed: tuple[int, frozenset[str]] | None = None  # a catalog version, and the names that ours had then
        self._rest_until = 0.0

    def shortlist(
        self, channel: Channel, tools: Mapping[str, Definition], turns: Sequence[Turn], forced: Iterable[str] = ()
    ) -> Flow[Shortlist]:
        """Hides all but the `k` best of `tools`, those called in `turns` and those `forced`; in doubt, none."""
        asked = [index for index, turn in enumerate(turns) if turn.role == "user" and turn.text.strip()]
        if not tools or not asked or time.monotonic() < self._rest_until:
            return Shortlist()
        if unknown := self._unchecked - tools.keys():
            log.warning("`always` names tools that %r lacks: %s", self._catalog, ", ".join(sorted(unknown)))
        self._unchecked = set()
        called = (name for turn in reversed(turns) for name in turn.called)
        kept = [name for name in dict.fromkeys([*forced, *self._always, *called]) if name in tools]
        try:
            route = yield from self._route(channel, tools, turns[: asked[-1] + 1], kept)
            if not self._may_upload:  # no route can pick a tool that the catalog lacks
                kept += tools.keys() - (yield from self._names(channel, route.catalog_version))
        except Exception as error:  # whatever it is, the agent can do without a route
            if isinstance(error, Unavailable):
                self._rest_until = time.monotonic() + _REST_S
            log.warning("The model sees all the tools of %r: %s", self._catalog, error)
            return Shortlist()
        ids = {tool.name: tool.id for tool in route.tools}
        return Shortlist(
            frozenset(tools.keys() - ids.keys() - set(kept)),
            Listing(route_id=route.route_id, ids=ids) if route.route_id else None,
            route.note.replace(f"{self._catalog}/", "") if route.note and route.match != "none" else None,
        )

    def _route(
        self, channel: Channel, tools: Mapping[str, Definition], turns: Sequence[Turn], kept: list[str]
    ) -> Flow[Route]:
        *before, question = turns
        upload = self._upload
        if any(upload.tools.get(name) != definition for name, definition in tools.items()):
            upload = yield from self._put(channel, upload.tools | dict(tools))
        for _ in range(2):
            route = yield from operations.route(
                channel,
                question.text.strip()[-_MAX_TEXT:],
                context=[turn.as_message() for turn in before[-_CONTEXT_TURNS:]],
                k=self._k,
                sources=[self._catalog],
                include=[f"{self._catalog}/{name}" for name in kept[:_MAX_TOOLS]],
                exclude=[f"{self._catalog}/{name}" for name in upload.tools if name not in tools],
            )
            empty = not route.tools and not route.unavailable
            # Some catalog has changed, and it may be ours: the store was emptied, or another agent took its name.
            # Putting the same tools again changes nothing, so the version tells.
            if empty or route.catalog_version != upload.catalog_version:
                upload = yield from self._put(channel, upload.tools)
            if not empty and (route.catalog_version == upload.catalog_version or not self._may_upload):
                return route
        raise TurnoutError("its catalog has none that may be used, or another agent keeps replacing it")

    def _names(self, channel: Channel, version: int) -> Flow[frozenset[str]]:
        """Return the names of the catalog's tools, which are asked for again only after a change."""
        if self._listed and self._listed[0] == version:
            return self._listed[1]
        names: set[str] = set()
        cursor = None
        while True:
            page = yield from operations.tools(channel, self._catalog, limit=1000, cursor=cursor)
            names.update(tool.name for tool in page.tools if tool.source == self._catalog)
            if not (cursor := page.next_cursor):
                self._listed = version, frozenset(names)
                return self._listed[1]

    def _put(self, channel: Channel, tools: dict[str, Definition]) -> Flow[_Upload]:
        version = None
        if self._may_upload:
            entries = [
                {"name": name, "description": tool.description, "input_schema": tool.input_schema}
                for name, tool in sorted(tools.items())
            ]
            timeout_s = channel.timeout_s + _ENCODE_S * len(tools)
            try:
                catalog = yield from operations.put_catalog(channel, self._catalog, entries, timeout_s=timeout_s)
                version = catalog.catalog_version
            except TurnoutError as error:
                if error.status != 403:
                    raise
                self._may_upload = False
                log.warning(
                    "This token can't upload %r, so any tool that it lacks is shown on every turn", self._catalog
                )
        self._upload = upload = _Upload(tools, version)
        return upload
