"""Lists one server's tools for the agent, a page at a time."""

from collections.abc import Sequence
from typing import Any

import orjson

from turnout.catalog.tool import Tool
from turnout.gateway.providers.provider import Provider
from turnout.gateway.results import tokens
from turnout.gateway.search import entries

PAGE_TOKENS = 10_000  # about 250 tools


def listing_reply(provider: Provider, tools: Sequence[Tool], offset: int, room: int) -> dict[str, Any]:
    """Word the page that starts at `offset`, within `room` tokens. It has no schemas: a search by id gives one."""
    page: list[entries.Entry] = []
    for tool in tools[offset:]:
        entry = entries.listed(tool, tool.description)
        room -= tokens.count(orjson.dumps(entry).decode(), room)
        if page and room < 0:
            break
        page.append(entry)
    reply: dict[str, Any] = {"server": provider.name, "total": len(tools), "tools": page}
    notes = ["For a tool's arguments, search for its id."] if page else []
    if (end := offset + len(page)) < len(tools):
        reply["next_offset"] = end
        notes.append(f"There are more: send the offset {end}, or a query to search this server.")
    if provider.problem:
        reply["servers_down"] = {provider.name: provider.problem}
    return reply | {"note": " ".join(notes)} if notes else reply
