"""Turnout's side of the benchmark: the router that serves, with its default policy and nothing learned."""

from collections.abc import Sequence
from typing import Any

from service.catalog.tool import Tool
from service.evaluation import DEPTH
from service.messages import RouteRequest
from service.progress import progress
from service.runtime import offline_router
from service.settings import Settings

Routed = list[dict[str, Any]]
"""The `tools` of one reply."""


async def route_all(settings: Settings, tools: Sequence[Tool], texts: Sequence[str]) -> list[Routed]:
    replies = []
    async with offline_router(settings) as router:
        with progress("Indexing tools") as advance:
            await router.catalogs.change({"tools": tools}, advance)
        with progress("Routing queries") as advance:
            for text in texts:
                replies.append((await router.route(RouteRequest(query=text, k=DEPTH)))["tools"])
                advance(len(replies), len(texts))
    return replies
