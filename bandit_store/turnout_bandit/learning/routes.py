"""A saved route: what feedback needs to know of it, and the calls reported so far."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import orjson

from turnout_bandit.learning.availability import Outcome
from turnout_bandit.learning.policies import Array
from turnout_bandit.learning.records import digest

MAX_CALLS = 100  # of one tool from one route
MAX_REMEMBERED = 20  # tools of one route, which bounds a memory's size


class UnknownRoute(LookupError):
    """There is no such route, or it has expired."""


class NotListed(LookupError):
    """The route listed the tool neither as available nor as unavailable."""


class TooManyCalls(ValueError):
    """The route has had all the calls of this tool that it takes."""


class OutcomeConflict(ValueError):
    """The call was already reported, with another outcome."""


class Shown(NamedTuple):
    """The list that the agent chose from. The route's first tools are that list."""

    tools: int  # how many
    free: int  # how many of them come before any tool that is failing or held back
    best: str  # the best match, in whose memory the route is kept


class Pick(NamedTuple):
    """Of the tools that ran for a route, the one that it showed highest."""

    tool: str
    first: str  # the tool that it showed first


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
    joined: tuple[str, ...] = ()  # tools that served its task, in calls that were reported elsewhere

    @classmethod
    def load(cls, value: bytes) -> Self:
        head, _, query = value.partition(b"\n")
        policy, space, expires_at, tools, calls, blamed, *rest = orjson.loads(head)
        vector = np.frombuffer(query, "<f2").astype(np.float32)
        return cls(
            vector,
            policy,
            space,
            expires_at,
            tools,
            calls,
            blamed,
            _shown(*rest[:2]),
            tuple(rest[2]) if rest[2:] else (),
        )

    def dump(self) -> bytes:
        released = [self.policy, self.space, self.expires_at, self.tools, self.calls, self.blamed]
        # The None is where 4715e67 looks for what it knows of the list, so it learns no pick from this route.
        head = orjson.dumps([*released, None, self.shown and tuple(self.shown), self.joined])
        return head + b"\n" + self.query.astype("<f2").tobytes()

    def had(self, tool_id: str, outcome: Outcome) -> bool:
        return outcome in self.calls.get(tool_id, {}).values()

    def ran(self) -> list[str]:
        """List the tools that ran for the route, as it listed them, once one of them has succeeded.

        One that failed is among them, since the agent chose it. One that was the wrong tool is not.
        """
        called = [tool_id for tool_id in self.tools if tool_id in self.calls or tool_id in self.joined]
        ran = [tool_id for tool_id in dict.fromkeys((*called, *self.joined)) if not self.had(tool_id, "wrong_tool")]
        return ran if self.joined or any(self.had(tool_id, "success") for tool_id in ran) else []

    def pick(self) -> Pick | None:
        shown = [*self.tools][: self.shown.tools] if self.shown else []
        ran = self.ran()
        return Pick(ran[0], shown[0]) if ran and ran[0] in shown else None

    def lesson(self) -> list[str]:
        """List the tools to remember. An agent that took a tool behind one that didn't work had no free choice."""
        ran = self.ran()
        return ran[:MAX_REMEMBERED] if ran and self.shown and ran[0] in [*self.tools][: self.shown.free] else []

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


def _shown(released: list[Any] | None = None, shown: list[Any] | None = None) -> Shown | None:
    if released:
        scores, free, best, _far = released
        return Shown(len(scores), free, best)
    return Shown(*shown) if shown else None
