"""A saved route: what feedback needs to know of it, and the calls reported so far."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import orjson

from turnout_bandit.learning.availability import Outcome
from turnout_bandit.learning.policies import Array
from turnout_bandit.learning.records import digest

MAX_CALLS = 100  # of one tool from one route


class UnknownRoute(LookupError):
    """There is no such route, or it has expired."""


class NotListed(LookupError):
    """The route listed the tool neither as available nor as unavailable."""


class TooManyCalls(ValueError):
    """The route has had all the calls of this tool that it takes."""


class OutcomeConflict(ValueError):
    """The call was already reported, with another outcome."""


class Shown(NamedTuple):
    """What a pick needs to know of the list that it was made from. The route's first tools are that list."""

    scores: list[float]  # each tool's own, before any preference
    free: int  # how many of them come before any tool that is failing or held back
    best: str  # the best match
    far: list[int]  # the places of those that are far from it by meaning


class Pick(NamedTuple):
    """A route's first success on a tool that it showed."""

    place: int  # from 1
    first: str  # the id of the tool that was shown first


@dataclass(frozen=True, slots=True)
class SavedRoute:
    query: Array
    policy: str
    space: str  # the key of the arms that ranked it, whichever replica gets the feedback
    expires_at: float
    tools: dict[str, tuple[str, float]]  # each one's source and prior
    calls: dict[str, dict[str, Outcome]] = field(default_factory=dict)  # by tool, then by the digest of the call's id
    blamed: tuple[str, ...] = ()  # tools whose failure on this route has been counted toward a hold
    shown: Shown | None = None  # None: it showed nothing, or an older release saved it

    @classmethod
    def load(cls, value: bytes) -> Self:
        head, _, query = value.partition(b"\n")
        policy, space, expires_at, tools, calls, blamed, *rest = orjson.loads(head)
        vector = np.frombuffer(query, "<f2").astype(np.float32)
        shown = Shown(*rest[0]) if rest and rest[0] else None
        return cls(vector, policy, space, expires_at, tools, calls, blamed, shown)

    def dump(self) -> bytes:
        shown = self.shown and tuple(self.shown)
        head = orjson.dumps([self.policy, self.space, self.expires_at, self.tools, self.calls, self.blamed, shown])
        return head + b"\n" + self.query.astype("<f2").tobytes()

    def had(self, tool_id: str, outcome: Outcome) -> bool:
        return outcome in self.calls.get(tool_id, {}).values()

    def pick(self, tool_id: str) -> Pick | None:
        """Return the pick that a success of this tool would be. A tool that turned out to be wrong was no pick."""
        ids = [*self.tools][: len(self.shown.scores)] if self.shown else []
        served = any(self.had(other, "success") and not self.had(other, "wrong_tool") for other in self.calls)
        if served or tool_id not in ids or self.had(tool_id, "wrong_tool"):
            return None
        return Pick(ids.index(tool_id) + 1, ids[0])

    def with_call(self, tool_id: str, call_id: str | None, outcome: Outcome) -> Self | None:
        """Return the route with this call noted, or None if it already is."""
        calls, call = self.calls.get(tool_id, {}), "" if call_id is None else digest(call_id)
        if calls.get(call) == outcome:
            return None
        if call in calls:
            raise OutcomeConflict(
                f"this call was already reported as {calls[call]}; another call needs its own call_id"
            )
        if len(calls) >= MAX_CALLS:
            raise TooManyCalls(f"a route takes at most {MAX_CALLS} calls of one tool")
        return replace(self, calls={**self.calls, tool_id: {**calls, call: outcome}})
