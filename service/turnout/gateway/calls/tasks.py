"""Which of an agent's searches a call belongs to. MCP has no sessions, and a model won't pass a route id on."""

import time
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from cachetools import FIFOCache

from turnout.routing.messages import RouteReply

MAX_REMEMBERED = 50_000  # (agent, tool) pairs
MAX_AGENTS = 10_000
OPEN_SEARCHES = 3  # of one agent
TASK_S = 300.0  # for which a search waits for its first tool to be called
TASK_TOOLS = 8  # called in the meantime. With more, the agent has moved on to other work.

Detour = tuple[str, list[str]]  # a route's id, and the tools that were called from its search to its first tool


@dataclass(slots=True)
class _Search:
    """A search whose first tool has yet to be called."""

    route_id: str
    at: float
    first: str
    looks: frozenset[str]  # its read-only tools, if the first isn't one
    called: dict[str, None] = field(default_factory=dict)  # since the search, in order
    served: bool = False  # another of its tools was called, and not just for a look


class Tasks:
    """A call belongs to the agent's latest search that listed its tool.

    An agent often searches again, or calls a tool that it knows, before it comes back to what it first asked for. When
    it calls a search's first tool, all that it has called since that search was part of the same task.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._routes: FIFOCache[tuple[Hashable, str], str | None] = FIFOCache(MAX_REMEMBERED)
        self._open: FIFOCache[Hashable, deque[_Search]] = FIFOCache(MAX_AGENTS)

    def searched(self, agent: Hashable, route: RouteReply) -> None:
        for tool_id in [tool.id for tool in route.tools] + [held.id for held in route.unavailable]:
            self._routes[agent, tool_id] = route.route_id
        if route.route_id and route.tools:
            first = route.tools[0]
            looks = frozenset(tool.id for tool in route.tools if tool.read_only and not first.read_only)
            searches = self._open.setdefault(agent, deque(maxlen=OPEN_SEARCHES))
            searches.append(_Search(route.route_id, self._clock(), first.id, looks))

    def called(self, agent: Hashable, tool_id: str) -> tuple[str | None, list[Detour]]:
        """Return the id of the call's own route, and the tasks that the call finishes."""
        route_id, searches = self._routes.get((agent, tool_id)), self._open.get(agent, deque())
        asked_anew = any(search.route_id == route_id and search.first == tool_id for search in searches)
        detours = []
        for search in [*searches]:
            own = search.route_id == route_id
            search.called[tool_id] = None
            if self._clock() - search.at > TASK_S or len(search.called) > TASK_TOOLS:
                searches.remove(search)
            elif search.first == tool_id:
                searches.remove(search)
                # A search that got its answer isn't reopened by a later one that asks for its first tool.
                if len(search.called) > 1 if own else not (search.served and asked_anew):
                    detours.append((search.route_id, [*search.called]))
            elif own and tool_id not in search.looks:
                search.served = True
        return route_id, detours
