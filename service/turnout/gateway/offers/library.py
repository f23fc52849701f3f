"""The servers' prompts and resources, side by side: what each is called here, and which server has it."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import anyio
from cachetools import FIFOCache
from mcp import MCPError, types
from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

from turnout.access.caller import Caller
from turnout.catalog.definitions import safe_name
from turnout.config.gateway import GatewayConfig
from turnout.gateway.offers.toolbox import Toolbox
from turnout.gateway.providers.listing import PROMPTS, RESOURCES, TEMPLATES, Kind
from turnout.gateway.providers.sizes import shortened
from turnout.gateway.providers.upstream import Upstream

MAX_LINKS = 50_000  # remembered from results
_MAX_LINK = 2_048  # characters; a longer URI holds its own data
_WAIT_S = 2.0  # for a list that is being read again; after that its last one is taken


def qualified(server: Upstream, uri: str) -> str:
    """For a URI that another server has too. A template stays one."""
    return f"turnout://{quote(server.name, safe='')}/{uri}"


class Library:
    """A resource keeps its URI, since texts quote it and clients may fetch it themselves.

    Where servers share one, it is the first one's in the file, and the others' are qualified. But a URI that a
    result gave to a caller stays that server's for them, whoever lists it later.
    """

    def __init__(self, toolbox: Toolbox, config: GatewayConfig) -> None:
        self._toolbox, self._config = toolbox, config
        self.servers = {name: one for name, one in toolbox.providers.items() if isinstance(one, Upstream)}
        self._open = {name for name in self.servers if config.admits_whole(name)}
        self._links: FIFOCache[tuple[Caller, str], Upstream] = FIFOCache(MAX_LINKS)  # by who got it, and their URI

    def visible(self, caller: Caller) -> list[Upstream]:
        return [server for name, server in self.servers.items() if name in self._open and caller.sees_source(name)]

    async def _current(self, caller: Caller, *kinds: Kind) -> list[Upstream]:
        """Those that have such lists, once the lists have caught up."""
        await self._toolbox.started(server.name for server in self.visible(caller))
        servers = [server for server in self.visible(caller) if kinds[0] in server.lists]
        paces = [server.paces[kind] for server in servers if not server.problem for kind in kinds]
        for pace in paces:
            if anyio.current_time() - pace.read_at > self._config.refresh_s:  # not every server announces changes
                pace.announce()
        with anyio.move_on_after(_WAIT_S):
            for pace in paces:
                await pace.current()
        return servers

    async def listed(self, kind: Kind, caller: Caller) -> list[Any]:
        entries = []
        for server in await self._current(caller, *((kind,) if kind == PROMPTS else (RESOURCES, TEMPLATES))):
            for key, entry in server.lists[kind].items():
                name = safe_name(f"{server.name}/{key}") if kind == PROMPTS else self.public(server, key, caller)
                entries.append(entry.model_copy(update={kind.key: name}))
        entries = self._toolbox.secrets.for_reply(entries)
        return [entry.model_copy(update={"description": shortened(entry.description)}) for entry in entries]

    async def prompt(self, name: str, caller: Caller) -> tuple[Upstream, str]:
        """By its name here, or by its own if no other server has that."""

        def matching() -> list[tuple[Upstream, str]]:
            prompts = [(server, own) for server in self.visible(caller) for own in server.lists.get(PROMPTS, ())]
            exact = [(server, own) for server, own in prompts if name == safe_name(f"{server.name}/{own}")]
            return exact or [(server, own) for server, own in prompts if name in (own, f"{server.name}/{own}")]

        if len(found := matching()) != 1:
            await self._current(caller, PROMPTS)
            found = matching()
        if len(found) != 1:
            choice = " or ".join(safe_name(f"{server.name}/{own}") for server, own in found)
            raise MCPError(types.INVALID_PARAMS, f"Unknown prompt {name[:200]!r}" + (choice and f": ask for {choice}"))
        return found[0]

    async def resource(self, uri: str, caller: Caller) -> tuple[Upstream, str] | None:
        """The server of a URI or a template, and its own name for it."""
        for server in self.servers.values():
            own = uri.removeprefix(qualified(server, ""))
            if own != uri and (server in self.visible(caller) or self._links.get((caller, uri)) is server):
                return server, own
        if owner := next(self._owners(uri, caller), None):
            return owner, uri
        # A server may have resources that it doesn't list, and another replica may have seen the link.
        servers = await self._current(caller, RESOURCES, TEMPLATES)
        scheme = uri.partition(":")[0] + ":"
        alike = [one for one in servers if any(key.startswith(scheme) for key in _uris(one))]
        guesses = alike or [server for server in servers if not any(_uris(server))] or servers
        owner = next(self._owners(uri, caller), guesses[0] if len(guesses) == 1 else None)
        return (owner, uri) if owner else None

    def public(self, server: Upstream, uri: str, caller: Caller) -> str:
        """What a client calls this server's resource."""
        return uri if next(self._owners(uri, caller), server) is server else qualified(server, uri)

    def link(self, source: str, block: Any, caller: Caller) -> None:
        """See to it that a resource which a result names is read from the result's server."""
        named = block.resource if isinstance(block, types.EmbeddedResource) else block
        server = self.servers.get(source)
        if server and RESOURCES in server.lists and isinstance(named, types.ResourceLink | types.ResourceContents):
            named.uri = self.public(server, named.uri, caller)
            if len(named.uri) <= _MAX_LINK:
                self._links[caller, named.uri] = server

    def _owners(self, uri: str, caller: Caller) -> Iterator[Upstream]:
        """The best claim first."""
        if linked := self._links.get((caller, uri)):
            yield linked
        servers = [server for server in self.visible(caller) if RESOURCES in server.lists]
        yield from (server for server in servers if uri in server.lists[RESOURCES] or uri in server.lists[TEMPLATES])
        yield from (server for server in servers if any(_fits(uri, template) for template in server.lists[TEMPLATES]))


def _uris(server: Upstream) -> Iterator[str]:
    yield from server.lists[TEMPLATES]
    yield from server.lists[RESOURCES]


def _fits(uri: str, template: str) -> bool:
    parsed = _parsed(template)
    return parsed is not None and parsed.match(uri) is not None


@lru_cache(maxsize=4096)
def _parsed(template: str) -> UriTemplate | None:
    with suppress(InvalidUriTemplate):
        return UriTemplate.parse(template)
    return None
