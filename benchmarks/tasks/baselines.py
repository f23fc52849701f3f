"""What Turnout's adapters are compared with: a BM25 search tool, an oracle, and the earlier adapters."""

import io
import json
import math
import subprocess
import sys
import tarfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.tasks.agents import Setup
from benchmarks.tasks.catalogs import Definition
from benchmarks.tasks.conversations import Conversation
from tests.support.machine import ROOT
from turnout_encoders.search.terms import terms

EARLIER_COMMIT = "65adfcc"  # the last whose adapters had no search
EARLIER_PACKAGE = "earlier_client"

_K1, _B = 1.2, 0.75
_NAME_WEIGHT, _PARAMETER_WEIGHT = 5.0, 0.3  # beside 1 for the description; the best on the dev tasks

_SEARCH = {
    "name": "search_tools",
    "description": "Find tools for a task. Run one with call_tool.",
    "input_schema": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
}
_CALL = {
    "name": "call_tool",
    "description": "Run a tool that search_tools found.",
    "input_schema": {
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": True}},
        "required": ["name", "arguments"],
    },
}


class Bm25:
    """BM25 over weighted fields. Its terms are stemmed, split at camel case and Han characters, and lack stop words."""

    def __init__(self, tools: list[Definition]) -> None:
        self._tools = tools
        counts = [_weighted_terms(tool) for tool in tools]
        mean_length = sum(count.total() for count in counts) / len(tools)
        self._postings: defaultdict[int, dict[int, float]] = defaultdict(dict)
        for index, count in enumerate(counts):
            for term, times in count.items():
                self._postings[term][index] = times / (times + _K1 * (1 - _B + _B * count.total() / mean_length))

    def search(self, query: str, k: int) -> list[Definition]:
        scores: Counter[int] = Counter()
        for term in set(_terms(query)):
            posting = self._postings[term]
            rarity = math.log(1 + (len(self._tools) - len(posting) + 0.5) / (len(posting) + 0.5))
            scores.update({index: rarity * weight for index, weight in posting.items()})
        return [self._tools[index] for index, _ in scores.most_common(k)]


def behind_bm25(setup: Setup, k: int) -> Setup:
    """Give an agent only a search and a way to call what it finds. That works with any model, and keeps the cache."""
    index = Bm25(setup.tools)

    def execute(name: str, arguments: dict[str, Any]) -> str:
        if name == _SEARCH["name"]:
            return _as_text(index.search(arguments["query"], k))
        return setup.execute(arguments["name"], arguments["arguments"])

    return replace(setup, tools=[_SEARCH, _CALL], execute=execute)


def with_oracle(conversation: Conversation, tools: list[Definition]) -> Conversation:
    """Put the definitions that a turn will need in the user's message, once each. No agent could be sent fewer."""
    unseen = {tool["name"]: tool for tool in tools}
    turns = []
    for turn in conversation.turns:
        needed = [unseen.pop(step.tool) for step in turn.steps if step.tool in unseen]
        turns.append(replace(turn, user=f"{turn.user}\n{_as_text(needed)}") if needed else turn)
    return replace(conversation, turns=tuple(turns))


def install_earlier_client(folder: Path) -> None:
    """Take the earlier client's own code from the repository's history, and make it importable under another name."""
    command = ["git", "archive", f"{EARLIER_COMMIT}:client/turnout_client"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(command, cwd=ROOT))) as archive:
        for member in archive:
            if member.isfile():
                path = folder / EARLIER_PACKAGE / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                code = archive.extractfile(member).read()
                path.write_bytes(code.replace(b"turnout_client", EARLIER_PACKAGE.encode()))
    sys.path.append(str(folder))


def _as_text(tools: list[Definition]) -> str:
    return json.dumps(tools, ensure_ascii=False, separators=(",", ":"))


def _weighted_terms(tool: Definition) -> Counter[int]:
    parameters = " ".join(tool["input_schema"].get("properties", ()))
    counts: Counter[int] = Counter()
    for text, weight in ((tool["name"], _NAME_WEIGHT), (tool["description"], 1.0), (parameters, _PARAMETER_WEIGHT)):
        for term in _terms(text):
            counts[term] += weight
    return counts


def _terms(text: str) -> list[int]:
    return [term for term in terms(text).tolist() if term]
