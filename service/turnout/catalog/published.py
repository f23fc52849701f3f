"""The tools that gateways list in the store, so that another process can show them.

They are one record beside the catalogs. No server routes to them, and a catalog may use their ids.
"""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from turnout.catalog import stored
from turnout.catalog.snapshot import Catalog
from turnout.catalog.tool import Tool
from turnout_bandit.stores.contract import Store, too_busy
from turnout_base.attempts import Attempts

NAME = "gateways/published"  # in a ToolSet. No catalog's name has a slash.
PREFIX = "gateway-"  # older releases published a server's tools as the catalog `gateway-<server>`
_TOOLS, _DIGEST = "catalog:published", "catalog:published-digest"
_OWN = "-own"  # ends the digest of a catalog that has such a name, and that is known to be the user's

log = logging.getLogger(__name__)


async def digest(store: Store) -> str | None:
    """Read what tells whether the published tools have changed. None if there never were any."""
    [(_, value)] = await store.get([_DIGEST])
    return value.decode() if value else None


async def added_to(catalogs: Mapping[str, Catalog], store: Store) -> dict[str, Catalog]:
    """Return the catalogs, and one more with the published tools whose ids they don't use."""
    (_, version), (_, record) = await store.get([_DIGEST, _TOOLS])
    if not version:
        return dict(catalogs)

    def others() -> Catalog:
        taken = {tool.id for catalog in catalogs.values() for tool in catalog.tools}
        return Catalog.of(version.decode(), [tool for tool in stored.load_tools(record) if tool.id not in taken])

    return {**catalogs, NAME: await asyncio.to_thread(others)}


async def of_server(store: Store, server: str) -> list[Tool]:
    """Read the tools that any release has published under a server's name."""
    records = await store.get([_TOOLS, stored.tools_key(PREFIX + server)])
    tools = [tool for _, record in records for tool in await asyncio.to_thread(stored.load_tools, record)]
    return [tool for tool in tools if tool.source == server]


async def update(store: Store, tools: Sequence[Tool] = (), *, without: str | None = None) -> None:
    """Add or update these tools, or remove those of the server `without`."""
    async for _ in Attempts(too_busy):
        version, put = await _updated(store, tools, without)
        if not put or await store.swap({_TOOLS: version}, put, durability="synced"):
            return


async def _updated(store: Store, tools: Sequence[Tool], without: str | None = None) -> tuple[int, dict[str, bytes]]:
    """Work out an update. Returns the version that it expects, and the records to write, if any would change."""
    [(version, before)] = await store.get([_TOOLS])
    kept = [tool for tool in await asyncio.to_thread(stored.load_tools, before) if tool.source != without]
    by_id = {tool.id: tool for tool in (*kept, *tools)}
    catalog, after = await asyncio.to_thread(stored.dump_catalog, by_id.values())
    return version, {} if after == (before or b"") else {_TOOLS: after, _DIGEST: catalog.digest.encode()}


def marked_as_own(name: str, catalog: Catalog) -> Catalog:
    """Keep `migrate` away from a catalog that the user puts. Older releases keep a digest as they find it."""
    return replace(catalog, digest=catalog.digest + _OWN) if name.startswith(PREFIX) else catalog


async def migrate(store: Store) -> None:
    """Move the tools that older releases published out of the catalogs, in one swap.

    What was learned, noted or disabled is kept by tool id, and so stays as it is.
    """
    async for _ in Attempts(too_busy):
        state = await stored.read_state(store, prefix=PREFIX)
        digests, moved = dict(state.manifest.digests), list[Tool]()
        put: dict[str, bytes | None] = {stored.LAST_CHANGE: None}
        for name, catalog in state.catalogs.items():
            server = name.removeprefix(PREFIX)
            theirs = [tool for tool in catalog.tools if tool.source == server]
            if catalog.digest.endswith(_OWN) or not theirs or not all(map(_has_a_gateways_form, theirs)):
                continue
            moved += theirs
            del digests[name]
            put[stored.tools_key(name)] = None
            # Such a gateway added its tools to the user's own catalog, if that had the name.
            if rest := [tool for tool in catalog.tools if tool.source != server]:
                kept, put[stored.tools_key(name)] = await asyncio.to_thread(stored.dump_catalog, rest)
                digests[name] = kept.digest
        if not moved:
            return
        version, records = await _updated(store, moved)
        put[stored.MANIFEST] = replace(state.manifest.next(), digests=digests).dump()
        if await store.swap({_TOOLS: version, stored.MANIFEST: state.version}, put | records, durability="synced"):
            names = ", ".join(sorted({PREFIX + tool.source for tool in moved}))
            log.warning(
                "Moved %s out of the store's catalogs. Gateways offer those tools as before, but `turnout serve` no "
                "longer routes to them. If one of these catalogs is your own, put it again.",
                names,
            )
            return


def _has_a_gateways_form(tool: Tool) -> bool:
    """Check for what a gateway gives every tool. Only a REST operation has tags there, and none has examples."""
    described = tool.input_schema is not None and not tool.examples and (tool.http is not None or not tool.tags)
    return described and tool.id == f"{tool.source}/{tool.name}"
