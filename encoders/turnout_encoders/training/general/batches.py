"""Draw batches of tools, each with short requests, long tasks and small talk."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnout_encoders.training.general.sets import WRITTEN, TrainingSet, lines
from turnout_encoders.training.types import Example
from turnout_encoders.types import Document

TOOLS = 48  # in a batch
NEIGHBOURS = 4  # tools drawn in a run: neighbours in a set are alike, and so are each other's hard negatives
WRITTEN_TASKS = 6  # in a batch, where the set has any
JOINED_TASKS = (2, 2, 3)  # how many requests are joined into each of a batch's other tasks
SMALL_TALK = 3  # lines in a batch
WITH_ASIDE = 0.15  # the share of requests that get a polite remark before or after them
_CONJUNCTIONS = (", and ", ", then ", ". Also, ", " and ", ". ")
_TASK_WORDS = 44


class TrainingBatch(NamedTuple):
    tools: list[Document]
    requests: list[Example]  # one with no tool is small talk


def batches(sets: Sequence[TrainingSet], seed: int) -> Iterator[TrainingBatch]:
    """Yield batches without end. Each is from one set, since another may well hold a tool that does the same."""
    rng = random.Random(seed)
    small_talk, asides = lines(WRITTEN / "small_talk.txt"), lines(WRITTEN / "asides.txt")
    while True:
        [source] = rng.choices(sets, [each.share for each in sets])
        tasks = rng.sample(source.tasks, min(WRITTEN_TASKS, len(source.tasks)))
        ids = _draw(list(source.tools), [tool for task in tasks for tool in task.tools], rng)
        single = [rng.choice(source.requests[tool]) for tool in rng.sample(ids, len(ids))]
        tasks += [_joined([single.pop() for _ in range(parts)], rng) for parts in JOINED_TASKS]
        single = [_with_aside(each, asides, rng) if rng.random() < WITH_ASIDE else each for each in single]
        idle = [Example(text, ()) for text in rng.sample(small_talk, SMALL_TALK)]
        yield TrainingBatch([source.tools[tool] for tool in ids], [*single, *tasks, *idle])


def _draw(ids: Sequence[str], needed: Sequence[str], rng: random.Random) -> list[str]:
    drawn = dict.fromkeys(needed)
    while len(drawn) < min(TOOLS, len(ids)):
        start = rng.randrange(len(ids))
        drawn |= dict.fromkeys(ids[start : start + NEIGHBOURS])
    return list(drawn)[:TOOLS]


def _joined(parts: Sequence[Example], rng: random.Random) -> Example:
    """Join several requests into one, which each of their tools answers."""
    first, *rest = (" ".join(part.text.split()[: _TASK_WORDS // len(parts)]).rstrip(".?") for part in parts)
    text = first + "".join(rng.choice(_CONJUNCTIONS) + part[:1].lower() + part[1:] for part in rest)
    return Example(text, tuple(tool for part in parts for tool in part.tools))


def _with_aside(request: Example, asides: Sequence[str], rng: random.Random) -> Example:
    in_either_order = rng.sample([request.text, rng.choice(asides)], 2)
    return Example(" ".join(in_either_order), request.tools)
