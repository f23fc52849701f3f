"""The routes on which one tool was the best match: each one's query, as a SimHash, and the tools that ran. No I/O.

Filing routes under their best match spreads a team's picks over the shards, and lets one report write one record.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from turnout_bandit.learning.simhash import WORDS, Hashes, cosines

ROUTES = 128  # in one memory
REPEATS = 5  # routes of one query
SAME_QUERY = 0.99  # a cosine. It isn't 1, since a query's vector varies a little with its batch and its runtime.

_ROW = np.dtype([("route", "<u4"), ("calls", "<u2"), ("ran", "u1"), ("query", "<u8", WORDS)])


@dataclass(frozen=True, slots=True)
class Memory:
    """Routes, oldest first. Each field has an entry for each."""

    queries: Hashes
    ran: Sequence[tuple[str, ...]]  # the ids of the tools, sorted
    routes: NDArray[np.uint32]  # the end of its id
    calls: NDArray[np.uint16]  # how many had been reported

    @classmethod
    def load(cls, value: bytes | None) -> Self:
        head, _, body = (value or b"[]").partition(b"\n")
        sets, rows = [*map(tuple, orjson.loads(head))], np.frombuffer(body, _ROW)
        return cls(rows["query"], [sets[number] for number in rows["ran"].tolist()], rows["route"], rows["calls"])

    def dump(self) -> bytes:
        numbers = {ran: number for number, ran in enumerate(dict.fromkeys(self.ran))}
        rows = np.empty(len(self.ran), _ROW)
        rows["query"], rows["route"], rows["calls"] = self.queries, self.routes, self.calls
        rows["ran"] = [numbers[ran] for ran in self.ran]
        return orjson.dumps([*numbers]) + b"\n" + rows.tobytes()

    def with_route(self, route_id: str, calls: int, query: Hashes, ran: Collection[str], best: str) -> "Memory":
        """Remember all the tools that have run for a route, in place of what its earlier reports said.

        So the order of the reports doesn't matter, nor how late one comes. `best` is the tool whose memory this is.
        """
        route = int(route_id[-8:], 16)
        earlier = self.routes == route
        if (self.calls[earlier] >= calls).any():  # on a cluster, a later report's write can overtake this one's
            return self
        memory = self._only(~earlier)
        if not ran:
            return memory
        repeats = np.flatnonzero(cosines(memory.queries, query) >= SAME_QUERY)
        if len(repeats) >= REPEATS:
            memory = memory._without(repeats[0])
        elif len(memory.ran) >= ROUTES:
            memory = memory._without(memory._least_needed(best))
        return Memory(
            np.vstack([memory.queries, query]),
            [*memory.ran, tuple(sorted(ran))],
            np.append(memory.routes, np.uint32(route)),
            np.append(memory.calls, np.uint16(calls)),
        )

    def without_tool(self, tool_id: str) -> "Memory":
        ran = [tuple(other for other in each if other != tool_id) for each in self.ran]
        return Memory(self.queries, ran, self.routes, self.calls)._only(np.array([*map(bool, ran)], bool))

    def _least_needed(self, best: str) -> int:
        """Find the oldest route that is no part of a habit against the best match. Habits get half the room."""
        for place, ran in enumerate(self.ran[: ROUTES // 2]):
            if best in ran or np.count_nonzero(cosines(self.queries, self.queries[place]) >= SAME_QUERY) == 1:
                return place
        return 0

    def _without(self, place: int) -> "Memory":
        return self._only(np.arange(len(self.ran)) != place)

    def _only(self, kept: NDArray[Any]) -> "Memory":
        ran = [each for each, keep in zip(self.ran, kept.tolist(), strict=True) if keep]
        return Memory(self.queries[kept], ran, self.routes[kept], self.calls[kept])


load_memory = lru_cache(maxsize=1024)(Memory.load)  # a route meets mostly the same bytes as the routes before it
