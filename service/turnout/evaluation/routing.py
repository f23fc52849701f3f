"""Replies of the router that serves, before it has learned anything."""

import asyncio
from collections.abc import Mapping, Sequence

from turnout.catalog.registry import Catalogs
from turnout.catalog.tool import Tool
from turnout.config.settings import Settings
from turnout.progress import progress
from turnout.routing.messages import RouteReply, RouteRequest
from turnout.routing.router import Router
from turnout.runtime import configured_bandit
from turnout_bandit.stores.urls import store_at
from turnout_encoders import open_local


def route_all(
    settings: Settings, catalogs: Mapping[str, Sequence[Tool]], requests: Sequence[RouteRequest]
) -> list[RouteReply]:
    """Route each request. The right answers are not passed in, so they can't reach the router."""

    async def ask() -> list[RouteReply]:
        replies, retriever = [], open_local(settings.encoder_config(wait_for_second=True))
        async with store_at("sqlite:///:memory:") as store:
            bandit = configured_bandit(settings, store, retriever)
            router = Router(Catalogs(store, retriever, settings.tools), bandit, settings.source_weights)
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
