"""Ranking, conversations, languages, skills and `match` on public sets, beside the searches of FastMCP and Ratel."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from pathlib import Path
from statistics import fmean

from benchmarks.retrieval import languages, other_model, relevance, skills
from benchmarks.retrieval.peers import Peers
from benchmarks.retrieval.runs import (
    CONVERSATIONS,
    SETS,
    SINGLE_TURN,
    Run,
    in_the_five,
    languages_of,
    of_kind,
    read_set,
    run_set,
)
from benchmarks.retrieval.targets import Runs, Target, good_matches, targets
from turnout.config.settings import Settings
from turnout.evaluation.routing import rankings
from turnout.evaluation.scoring import Scores, score
from turnout_encoders.models import DEFAULT_MODEL

Searches = Mapping[str, Mapping[str, Scores]]  # by search, then by set
Rankings = Mapping[str, Mapping[str, list[list[str]]]]  # likewise
PARTS = (*SETS, "skills", "e5")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print()
    for line in lines:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)), "|")


def rank_by_peers(options: argparse.Namespace, names: Sequence[str]) -> Rankings:
    peers = Peers(options.out / "retrieval-peers")
    searches: dict[str, tuple[str, Path | None]] = {
        "FastMCP (BM25)": ("fastmcp", None),
        "Ratel (BM25)": ("ratel", None),
    }
    if options.ratel_hybrid:
        searches["Ratel (hybrid)"] = "ratel", peers.model()
    ranked: dict[str, dict[str, list[list[str]]]] = defaultdict(dict)
    for name in names:
        tools, queries = read_set(options.shared / "data" / name)
        for search, (peer, model) in searches.items():
            print(f"{name}: {search}", file=sys.stderr)
            ranked[search][name] = peers.rank(peer, tools, [query.text for query in queries], model)
    return ranked


def print_ranking(searches: Searches, names: Sequence[str]) -> None:
    rows = []
    for search, sets in searches.items():
        cells = [f"{each.hit_at_1:.3f} / {each.mrr_at_10:.3f} / {each.recall_at_5:.3f}" for each in sets.values()]
        rows.append([search, *cells, f"{fmean(each.hit_at_1 for each in sets.values()):.3f}"])
    print_table(["hit@1 / MRR@10 / recall@5", *names, "mean hit@1"], rows)


def print_relevance(runs: Runs, names: Sequence[str]) -> None:
    rows = []
    for threshold in relevance.THRESHOLDS:
        shares = [relevance.trade_off(runs[name]["test"], runs[name]["small talk"], threshold) for name in names]
        cells = [f"{fmean(s):.1%} ({min(s):.1%} to {max(s):.1%})" for s in zip(*shares, strict=True)]
        rows.append([f"{threshold:.2f}", *cells])
    print_table(["min_relevance: the sets' mean and range", *relevance.COLUMNS], rows)


def print_conversations(runs: Runs, data: Path) -> None:
    compared: dict[str, list[Run]] = {}
    for name in filter(runs.__contains__, CONVERSATIONS):
        both = compared[name] = [runs[name]["last turn alone"], runs[name]["test"]]
        for kind in ("continue", "switch") if name == "sgd" else ():
            compared[f"{name}, {kind}"] = [of_kind(run, data / name, kind) for run in both]
    if rows := [[name, *(f"{run.scores.hit_at_1:.3f}" for run in both)] for name, both in compared.items()]:
        print_table(["hit@1", "the last turn alone", "with context"], rows)


def print_matches(runs: Runs) -> None:
    rows = []
    for name, parts in runs.items():
        test, good = parts["test"], good_matches(parts["test"])
        right = f"{good.scores.hit_at_1:.1%}" if good.queries else ""
        rows.append([name, f"{test.share('good'):.1%}", right, f"{test.share('none'):.1%}"])
    print_table(["match", "good", "right when good", "none"], rows)


def print_intents(run: Run, ranked: Mapping[str, list[list[str]]], folder: Path) -> None:
    spoken = languages_of(folder)
    groups = {"other than English": set(spoken) - {"en"}} | {language: {language} for language in sorted(set(spoken))}
    rows = []
    for group, members in groups.items():
        ours = run.where(kept := [language in members for language in spoken])
        by_search = [list(compress(ids, kept)) for ids in ranked.values()]
        cells = [f"{score(ours.queries, ids).hit_at_1:.3f} / {in_the_five(ours.queries, ids):.3f}" for ids in by_search]
        rows.append([group, str(len(ours.queries)), *cells, f"{ours.share('good'):.1%}", f"{ours.share('none'):.1%}"])
    print_table(["intents: first / in the five", "queries", *ranked, "good", "none"], rows)


def compare_e5(settings: Settings, data: Path) -> list[Target]:
    parts, baselines = other_model.run_with_baselines(settings, data / "metatool")
    rows = [*baselines.items(), ("Turnout", ours := parts["test"].scores.hit_at_1)]
    print_table(["metatool, with e5-small-v2", "hit@1"], [[name, f"{figure:.3f}"] for name, figure in rows])
    print_matches({"metatool, with e5-small-v2": parts})
    print(f"\nWith e5-small-v2, `match` is `none` for {parts['small talk'].share('none'):.0%} of small talk.")
    return [Target("e5-small-v2: hit@1 at the best of its cosines and BM25", ours, max(baselines.values()))]


def compare_sets(options: argparse.Namespace, settings: Settings, names: Sequence[str]) -> list[Target]:
    data = options.shared / "data"
    runs = {name: run_set(settings, data / name) for name in names}
    compared = [name for name in names if name in (*SINGLE_TURN, "traject", "intents")]
    ranked = {**(rank_by_peers(options, compared) if compared and not options.no_peers else {})}
    ranked["Turnout"] = {name: rankings(runs[name]["test"].replies) for name in compared}
    english = [name for name in compared if name != "intents"]
    scores = {
        search: {name: score(runs[name]["test"].queries, sets[name]) for name in english}
        for search, sets in ranked.items()
    }
    if english:
        print_ranking(scores, english)
    if single := [name for name in names if name in SINGLE_TURN]:
        print_relevance(runs, single)
    print_conversations(runs, data)
    if "intents" in runs:
        by_search = {search: sets["intents"] for search, sets in ranked.items()}
        print_intents(runs["intents"]["test"], by_search, data / "intents")
    print_matches(runs)
    del scores["Turnout"]
    return list(targets(runs, scores, data))


def compare(options: argparse.Namespace, settings: Settings) -> bool:
    names = [name for name in options.sets if name in SETS]
    checked = compare_sets(options, settings, names) if names else []
    if "skills" in options.sets:
        checked += skills.compare(options, settings)
    if "e5" in options.sets:
        checked += compare_e5(settings, options.shared / "data")
    print("", *checked, sep="\n")
    return all(target.met for target in checked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, required=True, help="the folder that holds data/")
    parser.add_argument("--sets", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument(
        "--ratel-hybrid", action="store_true", help="add Ratel's hybrid mode with the base model (slow)"
    )
    parser.add_argument("--languages", action="store_true", help="route model-written translations instead")
    parser.add_argument("--out", type=Path, default=Path("out"))
    options = parser.parse_args()
    settings = Settings(model=options.model, threads=options.threads, store="sqlite:///:memory:")
    if options.languages:
        counts = [languages.right_first(settings.model_copy(update={"second_model": on})) for on in (False, True)]
        header = ["right tool first", "without the second model", "with it"]
        print_table(header, zip(languages.CASES, *counts, strict=True))
        print_table(languages.DEMO_COLUMNS, languages.on_the_demo(settings))
    else:
        sys.exit(not compare(options, settings))


if __name__ == "__main__":
    main()
