"""Finding one of 221 published skills, and finding none for an ordinary prompt, beside FastMCP's BM25 and Ratel.

Settings are chosen with --dev, which reads dev.jsonl and the model-written prompts in skills_written.jsonl.
"""

import argparse
import json
import random
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.retrieval.peers import Peers
from benchmarks.retrieval.runs import Run, read_set
from benchmarks.retrieval.targets import Target, good_matches
from turnout.catalog.importers.formats import read_catalogs
from turnout.catalog.tool import Tool
from turnout.config.settings import Settings
from turnout.evaluation.queries import LabelledQuery
from turnout.evaluation.routing import rankings, route_all

Prompts = Sequence[LabelledQuery]

WRITTEN = Path(__file__).with_name("skills_written.jsonl")
ASIDES = (  # model-written: they make a prompt longer, and ask for nothing
    "I've been at this all afternoon and I'm getting a bit tired, so please bear with me.",
    "Some background: we are a small team, and I only took over this project last month from someone who left.",
    "There is no rush on this, but I would like to have it finished before the end of the week.",
    "Please keep the answer short, and ask me if anything is unclear before you start.",
    "I tried a couple of things already and none of them made any difference as far as I can tell.",
    "Thanks in advance for your help, it has been really useful so far.",
)
UNNAMED, FOR_A_SKILL, ORDINARY = "that don't name their skill", "for a skill", "ordinary"


def read_prompts(folder: Path, *, dev: bool) -> dict[str, Prompts]:
    """Read the prompts by kind, and make longer ones of them, which a floor that went by length would get wrong."""
    rows, written = _rows(folder / ("dev.jsonl" if dev else "test.jsonl")), _rows(WRITTEN)
    ordinary = _labelled([row for row in written if not row["tools"]] if dev else _rows(folder / "none.jsonl"))
    choose = random.Random(0).sample

    def padded(prompts: Prompts) -> Prompts:
        return [replace(each, text="{1} {0} {2} {3}".format(each.text, *choose(ASIDES, 3))) for each in prompts]

    return {
        UNNAMED: _labelled([row for row in rows if not row["names_it"]]),
        FOR_A_SKILL: _labelled(rows),
        f"{FOR_A_SKILL}, with three asides": padded(_labelled(rows)),
        f"{FOR_A_SKILL}, of a few words (tuned on)": _labelled([row for row in written if row["tools"]]),
        ORDINARY: ordinary,
        f"{ORDINARY}, with three asides": padded(ordinary),
        f"{ORDINARY}, five joined": [
            LabelledQuery(" ".join(each.text for each in choose(ordinary, 5)), ()) for _ in range(100)
        ],
    }


def _rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def _labelled(rows: Sequence[Mapping[str, Any]]) -> Prompts:
    return [LabelledQuery(row["query"], tuple(f"skills/{name}" for name in row["tools"])) for row in rows]


def route(settings: Settings, catalogs: Mapping[str, Sequence[Tool]], prompts: Mapping[str, Prompts]) -> dict[str, Run]:
    replies = iter(route_all(settings, catalogs, [each.request(3) for kind in prompts.values() for each in kind]))
    return {name: Run(list(kind), list(islice(replies, len(kind)))) for name, kind in prompts.items()}


def among(first: int, prompts: Prompts, ranked: Sequence[Sequence[str]]) -> float:
    """Return the share of prompts that have a right answer among the `first` of their ranking."""
    return fmean(not set(each.tools).isdisjoint(ids[:first]) for each, ids in zip(prompts, ranked, strict=True))


def rank_by_peers(options: argparse.Namespace, skills: Sequence[Tool], prompts: Prompts) -> dict[str, list[list[str]]]:
    """Neither peer searches a body, so for BM25 each also gets it as part of the description."""
    peers, texts = Peers(options.out / "retrieval-peers"), [each.text for each in prompts]
    whole = [replace(skill, description=f"{skill.description}\n{skill.instructions}") for skill in skills]
    ranked = {}
    for name, peer in (("FastMCP, BM25", "fastmcp"), ("Ratel, BM25", "ratel_skills")):
        ranked[name] = peers.rank(peer, skills, texts, None)
        ranked[f"{name}, given the body"] = peers.rank(peer, whole, texts, None)
    if options.ratel_hybrid:
        ranked["Ratel, hybrid"] = peers.rank("ratel_skills", skills, texts, peers.model())
    return ranked


def print_mixed(settings: Settings, data: Path, skills: Sequence[Tool], prompts: Mapping[str, Prompts]) -> None:
    """Print what skills and tools cost each other in one catalog."""
    tools, requests = read_set(data / "azure_mcp")
    alone = route(settings, {"tools": tools}, {"tools": requests})["tools"]
    both = {"tools": requests, UNNAMED: prompts[UNNAMED], ORDINARY: prompts[ORDINARY]}
    mixed = route(settings, {"tools": tools, "skills": skills}, both)
    offered = fmean(reply.match != "none" and reply.tools[0].kind == "skill" for reply in mixed[ORDINARY].replies)
    print(f"\nBeside azure_mcp's tools, the right skill is first for {mixed[UNNAMED].scores.hit_at_1:.3f}.")
    print(f"The right tool is first for {mixed['tools'].scores.hit_at_1:.3f}, and {alone.scores.hit_at_1:.3f} alone.")
    print(f"A skill is the match for {offered:.1%} of the ordinary prompts.")


def compare(options: argparse.Namespace, settings: Settings, *, dev: bool = False) -> list[Target]:
    data = options.shared / "data"
    catalogs, prompts = read_catalogs([data / "skills" / "skills"]), read_prompts(data / "skills", dev=dev)
    ranked = {} if options.no_peers else rank_by_peers(options, catalogs["skills"], prompts[UNNAMED])
    runs = route(settings, catalogs, prompts)
    ours = ranked["Turnout"] = rankings(runs[UNNAMED].replies)

    print(f"\n| skills: prompts {UNNAMED} | first | in three |\n| --- | --- | --- |")
    for name, ids in ranked.items():
        print(f"| {name} | {among(1, prompts[UNNAMED], ids):.3f} | {among(3, prompts[UNNAMED], ids):.3f} |")
    print("\n| skills: prompts | count | none | good |\n| --- | --- | --- | --- |")
    for name, run in runs.items():
        print(f"| {name} | {len(run.queries)} | {run.share('none'):.1%} | {run.share('good'):.1%} |")
    print(f"\nA good match for a skill's prompt is right in {good_matches(runs[FOR_A_SKILL]).scores.hit_at_1:.1%}.")
    if not dev:
        print_mixed(settings, data, catalogs["skills"], prompts)
    return [
        Target("skills: first", among(1, prompts[UNNAMED], ours), 0.78),
        Target("skills: in three", among(3, prompts[UNNAMED], ours), 0.93),
        Target("skills: `none` for ordinary prompts", runs[ORDINARY].share("none"), 0.90),
        Target("skills: `none` where a skill serves", runs[FOR_A_SKILL].share("none"), 0.05, at_most=True),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, required=True, help="the folder that holds data/")
    parser.add_argument("--dev", action="store_true", help="read only the prompts that settings may be chosen on")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--ratel-hybrid", action="store_true", help="add Ratel's hybrid mode with the base model")
    parser.add_argument("--out", type=Path, default=Path("out"))
    options = parser.parse_args()
    checked = compare(options, Settings(threads=options.threads, store="sqlite:///:memory:"), dev=options.dev)
    print("", *checked, sep="\n")
    sys.exit(not all(target.met for target in checked))


if __name__ == "__main__":
    main()
