"""What the agent asks, which tools are down when, and what the router is told."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from turnout.catalog.tool import Tool
from turnout.evaluation.queries import LabelledQuery
from turnout.evaluation.replay.recording import Recording
from turnout_bandit import Outcome

WorldName = Literal["plain", "noise", "twins", "reports", "source", "scattered"]

STEPS = 10_000
DURATION_S = 1000.0
NOISE = 0.05
SCATTERED = 5  # tools a source


def draw(queries: Sequence[LabelledQuery], seed: int, steps: int) -> list[LabelledQuery]:
    """Draw a random sample in random order. A short file is gone through several times."""
    chance = random.Random(seed)
    drawn: list[LabelledQuery] = []
    while len(drawn) < steps:
        drawn += chance.sample(queries, min(len(queries), steps - len(drawn)))
    return drawn


class World:
    def __init__(
        self,
        name: WorldName,
        tools: Sequence[Tool],
        queries: Sequence[LabelledQuery],
        recording: Recording,
        seed: int,
        steps: int = STEPS,
        noise: float = NOISE,
        source_size: int = SCATTERED,
    ) -> None:
        """The recording must hold the queries that `draw` gives for this seed."""
        self.recording = recording
        self.name, self.steps = name, steps
        self.before, self.outage = slice(0, steps // 5), slice(steps // 5, steps // 2)
        self.after = slice(steps - steps // 5, steps)

        chance = random.Random(f"world {seed}")
        self.queries = draw(queries, seed, steps)
        self._slips = [name == "noise" and chance.random() < noise for _ in range(steps)]

        self.failing = _most_needed_source(tools, queries) if name == "source" else _middle_tools(tools, queries)
        if name == "scattered":
            shuffled = enumerate(chance.sample(tools, len(tools)))
            tools = [replace(tool, source=f"source {place // source_size}") for place, tool in shuffled]
        twins = {tool.id: _twin(tool) for tool in tools} if name == "twins" else {}
        self.tools = [*tools, *twins.values()]
        self.twins = {tool_id: twin.id for tool_id, twin in twins.items()}

    def time_s(self, step: int) -> float:
        return step * DURATION_S / self.steps

    def is_down(self, tool_id: str, step: int) -> bool:
        return self.outage.start <= step < self.outage.stop and tool_id in self.failing

    def call(self, tool_id: str, step: int) -> tuple[bool, Outcome]:
        """Whether the step succeeded, which only the score knows, and the outcome that the router is told."""
        if self.is_down(tool_id, step) or self._slips[step]:
            return False, "error"
        right = any(tool_id in (wanted, self.twins.get(wanted)) for wanted in self.queries[step].tools)
        return right, "wrong_tool" if self.name == "reports" and not right else "success"


def _middle_tools(tools: Sequence[Tool], queries: Sequence[LabelledQuery]) -> frozenset[str]:
    """30% of the tools: those that follow the 10% most often needed."""
    needed = Counter(tool_id for query in queries for tool_id in query.tools)
    ids = sorted((tool.id for tool in tools), key=lambda tool_id: -needed[tool_id])
    return frozenset(ids[round(0.1 * len(ids)) :][: max(1, round(0.3 * len(ids)))])


def _most_needed_source(tools: Sequence[Tool], queries: Sequence[LabelledQuery]) -> frozenset[str]:
    source_of = {tool.id: tool.source for tool in tools}
    [(source, _)] = Counter(source_of[tool_id] for query in queries for tool_id in query.tools).most_common(1)
    return frozenset(tool.id for tool in tools if tool.source == source)


def _twin(tool: Tool) -> Tool:
    return replace(tool, id=f"{tool.id} (second provider)", source=f"{tool.source} (second provider)")
