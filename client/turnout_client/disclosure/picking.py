"""Which of a route's tools are worth revealing.

A revealed tool is paid for in every later request, so its size must be in proportion to the chance that it is needed.
That chance falls with its rank, and steeply with its relevance. The numbers were chosen on the dev tasks of
`benchmarks/tasks`.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from turnout_client.disclosure.definitions import Tools

FAIR_RELEVANCE = 0.5
_FIRST_FEW = 5


@dataclass(frozen=True, slots=True)
class Thrift:
    sure: int  # so many of the best are revealed whatever their size
    characters: int  # that the first may have at a fair relevance; the second may have half, and so on
    floor: float  # of relevance, under which a tool isn't revealed

    def pick(self, ranked: Mapping[str, float], tools: Tools) -> list[str]:
        """Pick among tools that are given best first, each with its relevance."""
        picked = []
        for rank, (name, relevance) in enumerate(ranked.items(), 1):
            size = len(json.dumps(tools[name].as_function(), ensure_ascii=False, separators=(",", ":"), default=str))
            allowed = self.characters * (relevance / FAIR_RELEVANCE) ** 3 / rank
            if relevance >= self.floor and (rank <= self.sure or size <= allowed):
                picked.append(name)
        return picked


FOR_A_MESSAGE = Thrift(sure=1, characters=6_000, floor=0.3)  # the floor keeps out small talk
FOR_A_SEARCH = Thrift(sure=3, characters=30_000, floor=0.0)  # a miss may end the task


def for_a_first_message(ranked: Mapping[str, float], tools: Tools) -> list[str]:
    """Pick for a model that has seen no tool yet. It gets the best few however vague the message, if they are small."""
    raised = {name: max(relevance, FAIR_RELEVANCE) for name, relevance in list(ranked.items())[:_FIRST_FEW]}
    return FOR_A_MESSAGE.pick({**ranked, **raised}, tools)
