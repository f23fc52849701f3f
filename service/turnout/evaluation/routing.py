"""Replies of the router that serves, before it has learned anything."""

import asyncio
from collections.abc import Mapping, Sequence

from turnout.catalog.tool import Tool
from turnout.config.settings import Settings
from turnout.progress import progress
from turnout.routing.messages import RouteReply, RouteRequest
from turnout.runtime import offline_router


def route_all(
    settings: Settings, catalogs: Mapping[str, Sequence[Tool]], requests: Sequence[RouteRequest]
) -> list[RouteReply]:
    """Route each request. The right answers are not passed in, so they can't reach the router."""

    async def ask() -> list[RouteReply]:
        replies = []
        async with offline_router(settings) as router:
            with progress("Indexing tools") as advance:
                await router.catalogs.change(catalogs, advance)
            with progress("Routing queries") as advance:
                for request in requests:
                    replies.append(await router.route(request))
                    advance(len(replies), len(requests))
        return replies

    return asyncio.run(ask())


def rankings(replies: Sequence[RouteReply]) -> list[list[str]]:
    return [[tool.id for tool in reply.tools] for reply in replies]
