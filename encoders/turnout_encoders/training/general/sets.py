"""Read the general encoder's training data: sets of tools with requests for them, public and model-written."""

import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from turnout_encoders.training.types import Example
from turnout_encoders.types import Document

WRITTEN = Path(__file__).with_name("written")
# How often each set is drawn. The first two hold 85% of the queries, but are captions from manuals, not requests.
PUBLIC_SHARES = {
    "tldr": 1.2,
    "awscli": 2.5,
    "apibank": 1.5,
    "acebench": 1.5,
    "toolverifier": 1.0,
    "apibench": 0.5,
    "nl2bash": 0.3,
    "glaive": 0.5,
    "toolalpaca": 0.4,
}
WRITTEN_SHARES = {"apps": 1.2, "assistants": 1.4, "operations": 0.7}


class TrainingSet(NamedTuple):
    share: float
    tools: dict[str, Document]  # those that have a request, like ones side by side
    requests: dict[str, list[Example]]  # by tool
    tasks: list[Example]  # long requests that need several of the tools


def read_sets(folder: Path) -> list[TrainingSet]:
    """Read the public sets under `folder`, and the model-written ones."""
    public = [_public(folder / name, share) for name, share in PUBLIC_SHARES.items()]
    return public + [_written(name, share) for name, share in WRITTEN_SHARES.items()]


def lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").strip().split("\n")


def _public(folder: Path, share: float) -> TrainingSet:
    requests = defaultdict(list)
    for row in map(json.loads, lines(folder / "train.jsonl")):
        for tool in row["tools"]:
            requests[tool].append(Example(row["query"], tuple(row["tools"])))
    rows = sorted(map(json.loads, lines(folder / "tools.jsonl")), key=lambda row: row["id"])
    tools = [Document(row["id"], row["name"], row.get("description", "")) for row in rows if row["id"] in requests]
    return TrainingSet(share, {tool.id: tool for tool in tools}, requests, [])


def _written(name: str, share: float) -> TrainingSet:
    """Read a set whose rows hold a tool's name, description and requests, and the tasks that need only its tools."""
    rows = [line.split("\t") for line in lines(WRITTEN / f"{name}.tsv")]
    tools = {tool: Document(tool, tool, description) for tool, description, *_ in rows}
    requests = {tool: [Example(text, (tool,)) for text in texts] for tool, _, *texts in rows}
    pairs = (line.split("\t") for line in lines(WRITTEN / "tasks.tsv"))
    tasks = [Example(text, tuple(names.split())) for text, names in pairs]
    return TrainingSet(share, tools, requests, [task for task in tasks if tools.keys() >= set(task.tools)])
