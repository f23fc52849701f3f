"""The model-written conversations, and the tasks in them."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml

LONG_TURNS = 20


@dataclass(frozen=True)
class Step:
    tool: str
    query: str  # what a model would search for, if it hadn't been shown the tool
    result: str


@dataclass(frozen=True)
class Turn:
    user: str
    task: str | None
    steps: tuple[Step, ...]
    reply: str


@dataclass(frozen=True)
class Conversation:
    agent: str
    turns: tuple[Turn, ...]


def read_conversations(split: str) -> list[Conversation]:
    """Read "dev" or "test"."""
    listed = yaml.safe_load(Path(__file__).with_name(f"{split}.yaml").read_text(encoding="utf-8"))
    return [Conversation(each["agent"], tuple(map(_turn, each["turns"]))) for each in listed]


def joined(conversations: list[Conversation]) -> list[Conversation]:
    """Run each agent's conversations together, and cut them into those of 20 turns. What is left over is dropped."""
    long = []
    for agent, own in groupby(conversations, lambda conversation: conversation.agent):
        turns = tuple(turn for conversation in own for turn in conversation.turns)
        ends = range(LONG_TURNS, len(turns) + 1, LONG_TURNS)
        long += [Conversation(agent, turns[end - LONG_TURNS : end]) for end in ends]
    return long


def _turn(turn: dict[str, Any]) -> Turn:
    steps = tuple(Step(*step.split(" | ", 2)) for step in turn.get("steps", ()))
    return Turn(turn["user"], turn.get("task"), steps, turn["reply"])
