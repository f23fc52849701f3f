"""What examples gain their tools, and cost the others. Examples and queries are different rows of one split."""

import argparse
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.retrieval.runs import Run, read_set
from turnout.config.settings import Settings
from turnout.evaluation.queries import LabelledQuery, read_queries
from turnout.evaluation.routing import route_all

SPLITS = {"metatool": "train.jsonl", "clinc": "dev.jsonl"}
ASKED = 4  # queries for each tool

ByTool = Mapping[str, Sequence[str]]


def requests_by_tool(folder: Path) -> ByTool:
    texts = defaultdict(set)
    for query in read_queries(folder / SPLITS[folder.name], read_set(folder)[0]):
        texts[query.tools[0]].add(query.text)
    return {tool: random.Random(0).sample(sorted(own), len(own)) for tool, own in texts.items()}


def route(settings: Settings, folder: Path, examples: ByTool, queries: list[LabelledQuery]) -> Run:
    tools = [replace(tool, examples=tuple(examples.get(tool.id, ()))) for tool in read_set(folder)[0]]
    return Run(queries, route_all(settings, {"tools": tools}, [query.request(1) for query in queries]))


def measure(settings: Settings, folder: Path, unlike: Sequence[str]) -> dict[str, float]:
    """Measure hit@1 with each choice of examples. `unlike` are a hundred requests that this set's tools don't serve."""
    requests = requests_by_tool(folder)
    queries = [LabelledQuery(text, (tool,)) for tool, texts in requests.items() for text in texts[:ASKED]]
    first = next(iter(requests))
    choices: dict[str, ByTool] = {
        "no examples": {},
        "one for each tool": {tool: texts[ASKED : ASKED + 1] for tool, texts in requests.items()},
        "five for each tool": {tool: texts[ASKED : ASKED + 5] for tool, texts in requests.items()},
        "a hundred unlike ones for one tool": {first: unlike},
    }
    figures = {name: route(settings, folder, examples, queries).scores.hit_at_1 for name, examples in choices.items()}
    asked = [LabelledQuery(f"{text}, please", (first,)) for text in unlike]
    return figures | {'those hundred, with "please"': route(settings, folder, {first: unlike}, asked).scores.hit_at_1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, required=True, help="the folder that holds data/")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    settings, folders = Settings(threads=options.threads), [options.shared / "data" / name for name in SPLITS]
    columns = [
        measure(settings, folder, [texts[0] for texts in requests_by_tool(other).values()][:100])
        for folder, other in zip(folders, reversed(folders), strict=True)
    ]
    print(f"| hit@1 | {' | '.join(SPLITS)} |\n| --- | --- | --- |")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{column[name]:.3f}' for column in columns)} |")


if __name__ == "__main__":
    main()
