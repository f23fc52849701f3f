"""A server's lists of tools, prompts, resources and templates: each read to its end, mended, and kept current."""

import logging
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import anyio
from mcp import Client, MCPError, types
from mcp.shared.inbound import X_MCP_HEADER_KEY, find_invalid_x_mcp_header
from mcp.types.methods import validate_server_result
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from turnout.schemas.values import brief, mapping, sequence

MAX_ENTRIES = 20_000  # of one list; also the most pages
FIRST_GAP_S = 0.05  # between two listings; it doubles while the server keeps announcing changes
MAX_GAP_S = 5.0
_QUIET_S = 1.0  # without an announcement, after which the gap is the first again
# Carries the output schema in a tool's `_meta`. From an older server, the SDK accepts only a schema for an object.
_OUTPUT_SCHEMA = "turnout/outputSchema"

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class ListKind:
    field: str  # of a page, in the SDK; the client's method is `list_<field>`
    key: str  # the field that tells entries apart


TOOLS, PROMPTS = ListKind("tools", "name"), ListKind("prompts", "name")
RESOURCES, TEMPLATES = ListKind("resources", "uri"), ListKind("resource_templates", "uri_template")
PAGES = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}


async def read_list(client: Client, kind: ListKind, warn: Callable[[str], None]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    cursor: str | None = None
    seen: set[str | None] = set()
    while cursor not in seen:  # the last page's None ends it, and so does a cursor that repeats; "" is a cursor
        if max(len(seen), len(entries)) > MAX_ENTRIES:
            warn(f"lists more than {MAX_ENTRIES} {kind.field} or pages; the rest are left out")
            break
        seen.add(cursor)
        try:
            page = await getattr(client, f"list_{kind.field}")(cursor=cursor)
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND and (kind != TOOLS or client.server_capabilities.tools is None):
                break
            raise
        entries |= {getattr(entry, kind.key): entry for entry in getattr(page, kind.field)}
        cursor = page.next_cursor
    for tool in entries.values() if kind == TOOLS else ():
        if tool.meta and _OUTPUT_SCHEMA in tool.meta:
            tool.output_schema = tool.meta.pop(_OUTPUT_SCHEMA)
    return entries


def well_formed(method: str, page: dict[str, Any], version: str, warn: Callable[[str], None]) -> dict[str, Any]:
    """Mend a page's entries, and drop any that would still make the SDK refuse the whole page."""
    field = PAGES[method]
    if not isinstance(page.get(field), list):
        return page
    kept = []
    for entry in map(mapping, page[field]):
        left_out = f"lists {brief(entry.get('name'))} among its {field}, which is left out"
        if field == "tools":
            entry = _mended(entry)
            if wrong := find_invalid_x_mcp_header(entry["inputSchema"]):
                if version in MODERN_PROTOCOL_VERSIONS:
                    warn(f"{left_out}: {wrong[:200]}")
                    continue
                entry["inputSchema"] = _without_headers(entry["inputSchema"])  # they mean nothing to an older server
        try:
            validate_server_result(method, version, {**page, field: [entry]})
        except ValidationError as error:
            warn(f"{left_out}: its {'.'.join(map(str, error.errors()[0]['loc'][2:4]))} is not valid")
        else:
            kept.append(entry)
    return {**page, field: kept}


def _mended(tool: dict[str, Any]) -> dict[str, Any]:
    mended = {key: value for key, value in tool.items() if key != "outputSchema"}
    mended["inputSchema"] = _tidy(mapping(tool.get("inputSchema"))) | {"type": "object"}
    if schema := mapping(tool.get("outputSchema")):
        mended["_meta"] = mapping(tool.get("_meta")) | {_OUTPUT_SCHEMA: _tidy(schema)}
    if "annotations" in tool:
        mended["annotations"] = {
            key: value
            for key, value in mapping(tool["annotations"]).items()
            if isinstance(value, str if key == "title" else bool)
        }
    return mended


def _tidy(schema: dict[str, Any]) -> dict[str, Any]:
    """Mend empty values: PHP and Lua write an empty object as `[]`, and Go an empty list as null."""
    tidy = dict(schema)
    if "properties" in schema:
        properties = mapping(schema["properties"])
        tidy["properties"] = {name: one if isinstance(one, dict | bool) else {} for name, one in properties.items()}
    if "required" in schema:
        tidy["required"] = [name for name in sequence(schema["required"]) if isinstance(name, str)]
    return tidy


def _without_headers(schema: Any) -> Any:
    if isinstance(schema, dict):
        return {key: _without_headers(value) for key, value in schema.items() if key != X_MCP_HEADER_KEY}
    return list(map(_without_headers, schema)) if isinstance(schema, list) else schema


class Pace:
    """Schedules the rereading of one list: soon after a change is announced, with backoff while they keep coming."""

    def __init__(self, every_s: float = math.inf) -> None:
        self._every_s, self._gap_s = every_s, FIRST_GAP_S
        self._due, self._urgent = anyio.Event(), anyio.Event()
        self._current = anyio.Event()  # set once a reading ends that began after the last announcement
        self.read_at = -math.inf

    def announce(self) -> None:
        self._due.set()
        if self._current.is_set():
            self._current = anyio.Event()

    def hurry(self) -> None:
        """Read it now, whatever the gap."""
        self.announce()
        self._urgent.set()

    async def current(self) -> None:
        """Wait until the list has every change announced so far, unless the server announces them without end."""
        if self._gap_s <= 4 * FIRST_GAP_S:
            await self._current.wait()

    async def follow(self, read: Callable[[], Awaitable[None]]) -> None:
        """Keep reading the list until cancelled, or until `read` raises."""
        while True:
            self._due, self._urgent = anyio.Event(), anyio.Event()
            self._current = current = anyio.Event() if self._current.is_set() else self._current
            await read()
            self.read_at = anyio.current_time()
            if not self._due.is_set() or self._gap_s >= 4 * FIRST_GAP_S:
                current.set()
            with anyio.move_on_after(min(self._gap_s, self._every_s)):
                await self._urgent.wait()
            waiting_since = anyio.current_time()
            with anyio.CancelScope(deadline=self.read_at + self._every_s):
                await self._due.wait()
            restless = self._due.is_set() and anyio.current_time() - waiting_since < _QUIET_S
            self._gap_s = min(2 * self._gap_s, MAX_GAP_S) if restless else FIRST_GAP_S
