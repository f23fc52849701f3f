"""The picks experiment: a simulated agent runs one of the five tools shown, and the router hears only which."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from turnout.catalog.tool import Tool
from turnout.errors import Invalid
from turnout.evaluation.queries import LabelledQuery
from turnout.evaluation.replay.recording import Playback, Recording, playing
from turnout.evaluation.replay.worlds import draw
from turnout.routing.messages import FeedbackRequest, RouteRequest
from turnout_encoders.types import Progress

MOST_ROUTES = 16_000  # unless more are asked for
MOST_HELD_OUT = 4000
HARM_ROUTES = 4000  # after which harm is measured; the unused tools' queries then arrive for half as many
LEFT_OUT = 0.2  # of the tools, in the checks for harm
STEP_S = 0.1


class Agent(NamedTuple):
    takes_right: float  # the chance that it runs a right tool that is shown
    runs_anyway: float  # when none is right
    by_place: Sequence[int] = (8, 4, 2, 1, 1)  # how it picks otherwise
    looks_first: float = 0.0  # the chance that it first runs its pick's nearest neighbour, if that is shown

    def run(
        self, shown: Sequence[str], right: Sequence[str], neighbours: Mapping[str, str], chance: random.Random
    ) -> list[str]:
        """List the tools that it runs, in order."""
        if (picked := self.pick(shown, right, chance)) is None:
            return []
        if self.looks_first and neighbours.get(picked) in shown and chance.random() < self.looks_first:
            return [neighbours[picked], picked]
        return [picked]

    def pick(self, shown: Sequence[str], right: Sequence[str], chance: random.Random) -> str | None:
        found = next((tool_id for tool_id in shown if tool_id in right), None)
        if found and chance.random() < self.takes_right:
            return found
        if shown and (found or chance.random() < self.runs_anyway):
            return chance.choices(shown, self.by_place[: len(shown)])[0]
        return None


AGENTS = {
    "careful": Agent(0.95, 0.3),
    "sloppy": Agent(0.75, 0.8),
    "looks_first": Agent(0.95, 0.3, looks_first=0.8),
    "first": Agent(0.0, 1.0, (1, 0, 0, 0, 0)),
}
TRIALS = {
    "careful": "a careful agent",
    "sloppy": "a sloppy agent",
    "looks_first": "an agent that looks first",
    "first": "an agent that takes the first",
    "added": "tools added afterwards",
    "unused": "tools unused, then needed",
}


class Point(NamedTuple):
    routes: int
    hit_at_1: float
    in_five: float
    queries: int  # that were scored


def held_out(queries: Sequence[LabelledQuery], seed: int) -> tuple[list[LabelledQuery], list[LabelledQuery]]:
    """Split the queries into two thirds or more to learn from, and the rest to score. No text is in both."""
    texts = [*dict.fromkeys(query.text for query in queries)]
    if len(texts) < 3:
        raise Invalid("the picks world needs at least 3 different queries, since it holds a third out to score")
    scored = set(random.Random(f"held out {seed}").sample(texts, min(len(texts) // 3, MOST_HELD_OUT)))
    return [query for query in queries if query.text not in scored], [q for q in queries if q.text in scored]


def self_query(tool: Tool) -> str:
    """Return the text whose best match, after the tool itself, is its nearest neighbour."""
    return tool.description.strip() or tool.name


def marks(routes: int) -> list[int]:
    """Choose the numbers of routes after which a curve is scored."""
    return [0, *(mark for mark in (62, 250, *(1000 * 4**n for n in range(5))) if routes / 100 < mark < routes), routes]


@dataclass(frozen=True, slots=True)
class PicksWorld:
    """The tools and queries of one picks experiment. The recording must hold those, and each tool's `self_query`."""

    tools: Sequence[Tool]
    stream: Sequence[LabelledQuery]  # learned from
    scored: Sequence[LabelledQuery]
    recording: Recording
    seed: int

    async def trial(self, name: str, after: Sequence[int], progress: Progress | None = None) -> list[Point]:
        """Score after each of these numbers of routes. A check for harm scores only the tools that it leaves out."""
        if name in AGENTS:
            return await self._curve(
                AGENTS[name], draw(self.stream, self.seed, after[-1]), after, self.scored, progress
            )
        needed = sorted({tool_id for query in self.scored for tool_id in query.tools})
        left_out = set(random.Random(f"left out {self.seed}").sample(needed, max(1, round(LEFT_OUT * len(needed)))))
        theirs = [query for query in self.scored if left_out.issuperset(query.tools)]
        others = [query for query in self.stream if left_out.isdisjoint(query.tools)]
        if not (theirs and others):
            return []
        stream = draw(others, self.seed, after[-1])
        if name == "added":
            return await self._curve(AGENTS["careful"], stream, after, theirs, progress, absent=left_out)
        stream += draw(self.stream, self.seed + 1, (after[-1] + 1) // 2)
        return await self._curve(AGENTS["careful"], stream, [*after, len(stream)], theirs, progress)

    async def _curve(
        self,
        agent: Agent,
        stream: Sequence[LabelledQuery],
        after: Sequence[int],
        scored: Sequence[LabelledQuery],
        progress: Progress | None,
        absent: set[str] | None = None,
    ) -> list[Point]:
        """Learn and score by turns. `absent` tools are there only for scoring. Only the agent knows right answers."""
        chance, curve, done = random.Random(f"agent {self.seed}"), [], 0
        neighbours = self._neighbours() if agent.looks_first else {}
        advance = _counting(progress, len(stream) + len(after) * len(scored))
        async with playing(Playback(self.recording, {}), "stable", lambda: done * STEP_S) as router:
            for mark in after:
                await router.catalogs.put("replay", [tool for tool in self.tools if tool.id not in (absent or ())])
                for query in stream[done:mark]:
                    reply = await router.route(RouteRequest(query=query.text))
                    for tool_id in agent.run([tool.id for tool in reply.tools], query.tools, neighbours, chance):
                        report = FeedbackRequest(route_id=reply.route_id or "", tool=tool_id, outcome="success")
                        await router.feedback(report)
                    done += 1
                    advance()
                await router.catalogs.put("replay", self.tools)
                first = five = 0
                for query in scored:
                    reply = await router.route(RouteRequest(query=query.text, preview=True))
                    first += reply.selected in query.tools
                    five += any(tool.id in query.tools for tool in reply.tools)
                    advance()
                curve.append(Point(mark, first / len(scored), five / len(scored), len(scored)))
        return curve

    def _neighbours(self) -> dict[str, str]:
        nearest = {tool.id: self.recording.searches[self_query(tool)].ids[:2] for tool in self.tools}
        return {tool_id: other for tool_id, ids in nearest.items() for other in reversed(ids) if other != tool_id}


def _counting(progress: Progress | None, total: int) -> Callable[[], None]:
    counts = iter(range(1, total + 1))
    return lambda: progress(next(counts), total) if progress else None
