"""Plays conversations through an agent, and counts what happened."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from benchmarks.tasks.agents import Say
from benchmarks.tasks.conversations import Conversation, Step
from tests.support import model_endpoint
from tests.support.model_endpoint import ModelEndpoint, Prompt

CACHED_PRICE = 0.1  # of a token that isn't cached


@dataclass
class Tally:
    reached: dict[str, list[bool]] = field(default_factory=dict)  # by task: whether each step's tool ran
    missed: list[Step] = field(default_factory=list)
    searches: int = 0
    requests: int = 0
    changed: int = 0  # requests that changed what was sent before
    refused: int = 0  # requests that the provider would refuse
    costs: list[float] = field(default_factory=list)  # of each conversation, in tokens at the full price


class Player:
    """Is the user and the tools of a conversation, and gives the model its script. The agent knows none of that."""

    def __init__(self, model: ModelEndpoint) -> None:
        self._model = model
        self._steps: tuple[Step, ...] = ()  # of this turn
        self._ran: list[int] = []

    def execute(self, name: str, _arguments: dict[str, Any]) -> str:
        """Run a tool. A step is reached only here, when the framework has passed the model's call on."""
        start = self._ran[-1] + 1 if self._ran else 0
        self._ran.append([step.tool for step in self._steps].index(name, start))
        return self._steps[self._ran[-1]].result

    def play(self, conversation: Conversation, say: Say, tally: Tally) -> list[Prompt]:
        """Add a conversation to the tally, but for its cost, and return its requests."""
        script = []
        for turn in conversation.turns:
            script += [*(model_endpoint.Step(step.tool, step.query) for step in turn.steps), turn.reply]
        self._model.play(*script)
        history: list[Any] = []
        for turn in conversation.turns:
            self._steps, self._ran = turn.steps, []
            history = say(history, turn.user)
            for index, step in enumerate(turn.steps):
                tally.reached.setdefault(turn.task, []).append(index in self._ran)
                if index not in self._ran:
                    tally.missed.append(step)
        prompts = self._model.prompts
        tally.searches += len(self._model.agent.searched)
        tally.requests += len(prompts)
        tally.changed += len(self._model.changes)
        tally.refused += sum(bool(prompt.refusals) for prompt in prompts)
        return prompts


def input_cost(prompts: list[Prompt], count_tokens: Callable[[str], int]) -> float:
    """Price a conversation's requests. The longest beginning that any earlier request had is cached."""
    cache: dict[str, Any] = {}  # a trie of the pieces that have been read
    cost = 0.0
    for prompt in prompts:
        node = cache
        for piece in prompt.read:
            cost += count_tokens(piece) * (CACHED_PRICE if piece in node else 1)
            node = node.setdefault(piece, {})
    return cost
