"""Batches of tools, each with short requests, long tasks and small talk."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnout_encoders.training.general.sets import WRITTEN, ToolSet, lines
from turnout_encoders.training.types import Example
from turnout_encoders.types import Document

TOOLS = 48  # in a batch
NEIGHBOURS = 4  # tools drawn in a run: neighbours in a set are alike, and so are each other's hard negatives
WRITTEN_TASKS = 6  # in a batch, where the set has any
JOINED_TASKS = (2, 2, 3)  # how many requests are joined into each of a batch's other tasks
SMALL_TALK = 3  # lines in a batch
WITH_ASIDE = 0.15  # the share of requests that get a polite remark before or after them
_JOINTS = (", and ", ", then ", ". Also, ", " and ", ". ")
_TASK_WORDS = 44


class Batch(NamedTuple):
    tools: list[Document]
    requests: list[Example]  # one with no tool is small talk


def batches(sets: Sequence[ToolSet], seed: int) -> Iterator[Batch]:
    """Without end. A batch is from one set, since another set may well hold a tool that does the same."""
    chance = random.Random(seed)
    small_talk, asides = lines(WRITTEN / "small_talk.txt"), lines(WRITTEN / "asides.txt")
    while True:
        [source] = chance.choices(sets, [each.share for each in sets])
        tasks = chance.sample(source.tasks, min(WRITTEN_TASKS, len(source.tasks)))
        ids = _draw(list(source.tools), [tool for task in tasks for tool in task.tools], chance)
        single = [chance.choice(source.requests[tool]) for tool in chance.sample(ids, len(ids))]
        tasks += [_joined([single.pop() for _ in range(parts)], chance) for parts in JOINED_TASKS]
        single = [_with_aside(each, asides, chance) if chance.random() < WITH_ASIDE else each for each in single]
        idle = [Example(text, ()) for text in chance.sample(small_talk, SMALL_TALK)]
        yield Batch([source.tools[tool] for tool in ids], [*single, *tasks, *idle])


def _draw(ids: Sequence[str], needed: Sequence[str], chance: random.Random) -> list[str]:
    drawn = dict.fromkeys(needed)
    while len(drawn) < min(TOOLS, len(ids)):
        start = chance.randrange(len(ids))
        drawn |= dict.fromkeys(ids[start : start + NEIGHBOURS])
    return list(drawn)[:TOOLS]


def _joined(parts: Sequence[Example], chance: random.Random) -> Example:
    """Several requests as one, which each of their tools answers."""
    first, *rest = (" ".join(part.text.split()[: _TASK_WORDS // len(parts)]).rstrip(".?") for part in parts)
    text = first + "".join(chance.choice(_JOINTS) + part[:1].lower() + part[1:] for part in rest)
    return Example(text, tuple(tool for part in parts for tool in part.tools))


def _with_aside(request: Example, asides: Sequence[str], chance: random.Random) -> Example:
    return Example(" ".join(chance.sample([request.text, chance.choice(asides)], 2)), request.tools)
