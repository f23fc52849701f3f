"""Turnout's side of the benchmark: the router that serves, with its default policy and nothing learned."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import fmean

from turnout.catalog.importers.formats import read_catalog
from turnout.catalog.tool import Tool
from turnout.config.settings import Settings
from turnout.evaluation.queries import LabelledQuery, read_queries
from turnout.evaluation.routing import rankings, route_all
from turnout.evaluation.scoring import DEPTH, Scores, score
from turnout.routing.messages import RouteReply, RouteRequest

SINGLE_TURN = ("metatool", "sealtools", "azure_mcp", "livemcpbench")
CONVERSATIONS = ("sgd", "acebench_multiturn")
SETS = (*SINGLE_TURN, *CONVERSATIONS, "clinc", "intents", "traject")
TRAINED_ON = "what is today's date"  # a test query of intents that the packaged model saw, so it is left out
SMALL_TALK = Path(__file__).with_name("small_talk.txt").read_text(encoding="utf-8").splitlines()  # model-written


@dataclass(frozen=True, slots=True)
class Run:
    """Labelled queries, each with its reply."""

    queries: list[LabelledQuery]
    replies: list[RouteReply]

    @property
    def scores(self) -> Scores:
        return score(self.queries, rankings(self.replies))

    @property
    def in_the_five(self) -> float:
        return in_the_five(self.queries, rankings(self.replies))

    def share(self, match: str) -> float:
        return fmean(reply.match == match for reply in self.replies)

    def where(self, kept: list[bool]) -> "Run":
        places = [place for place, keep in enumerate(kept) if keep]
        return Run([self.queries[place] for place in places], [self.replies[place] for place in places])


def in_the_five(queries: Sequence[LabelledQuery], ranked: Sequence[Sequence[str]]) -> float:
    return fmean(not set(query.tools).isdisjoint(ids[:5]) for query, ids in zip(queries, ranked, strict=True))


def read_set(folder: Path) -> tuple[list[Tool], list[LabelledQuery]]:
    tools = read_catalog((folder / "tools.jsonl").read_bytes(), "tools")
    queries = read_queries(folder / "test.jsonl", tools)
    return tools, [query for query in queries if (folder.name, query.text) != ("intents", TRAINED_ON)]


def languages_of(folder: Path) -> list[str]:
    """The language of each test query of intents. It is for scoring only: the router is never told."""
    queries, languages = (_column(folder / "test.jsonl", key) for key in ("query", "language"))
    return [language for query, language in zip(queries, languages, strict=True) if query != TRAINED_ON]


def run_set(settings: Settings, folder: Path) -> dict[str, Run]:
    """The set's runs by name: `test`, and those of its other files and kinds of query."""
    print(f"{folder.name}: Turnout", file=sys.stderr)
    tools, test = read_set(folder)
    parts = {"test": test}
    if folder.name in SINGLE_TURN:
        parts["small talk"] = [LabelledQuery(text, ()) for text in SMALL_TALK]
    if folder.name in CONVERSATIONS:
        parts["last turn alone"] = [LabelledQuery(query.text, query.tools) for query in test]
    if folder.name == "metatool":
        parts["multi"] = read_queries(folder / "test_multi.jsonl", tools)
    if folder.name == "clinc":
        parts["unserved"] = [LabelledQuery(text, ()) for text in _column(folder / "test_none.jsonl", "query")]
    requests: list[RouteRequest] = [query.request(DEPTH) for queries in parts.values() for query in queries]
    replies = iter(route_all(settings, {"tools": tools}, requests))
    return {name: Run(queries, list(islice(replies, len(queries)))) for name, queries in parts.items()}


def of_kind(run: Run, folder: Path, kind: str) -> Run:
    return run.where([each == kind for each in _column(folder / "test.jsonl", "kind")])


def _column(path: Path, key: str) -> list[str]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line)[key] for line in file]
