"""Ranking, conversations and `match` on seven public sets, beside the searches of FastMCP and Ratel."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from benchmarks.retrieval import languages, relevance
from benchmarks.retrieval.peers import Peers
from benchmarks.retrieval.runs import CONVERSATIONS, SETS, SINGLE_TURN, Run, of_kind, read_set, run_set
from benchmarks.retrieval.targets import Runs, good_matches, targets
from turnout.config.settings import Settings
from turnout.evaluation.scoring import Scores, score
from turnout_encoders.models import DEFAULT_MODEL

Searches = Mapping[str, Mapping[str, Scores]]  # by search, then by set


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print()
    for line in lines:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)), "|")


def score_peers(options: argparse.Namespace, names: Sequence[str]) -> Searches:
    peers = Peers(options.out / "retrieval-peers")
    searches: dict[str, tuple[str, Path | None]] = {
        "FastMCP (BM25)": ("fastmcp", None),
        "Ratel (BM25)": ("ratel", None),
    }
    if options.ratel_hybrid:
        searches["Ratel (hybrid)"] = "ratel", peers.model()
    scores: dict[str, dict[str, Scores]] = defaultdict(dict)
    for name in names:
        tools, queries = read_set(options.shared / "data" / name)
        for search, (peer, model) in searches.items():
            print(f"{name}: {search}", file=sys.stderr)
            scores[search][name] = score(queries, peers.rank(peer, tools, [query.text for query in queries], model))
    return scores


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


def compare(options: argparse.Namespace, settings: Settings) -> bool:
    data, single = options.shared / "data", [name for name in options.sets if name in SINGLE_TURN]
    peers = score_peers(options, single) if single and not options.no_peers else {}
    runs = {name: run_set(settings, data / name) for name in options.sets}
    if single:
        print_ranking({**peers, "Turnout": {name: runs[name]["test"].scores for name in single}}, single)
        print_relevance(runs, single)
    print_conversations(runs, data)
    print_matches(runs)
    checked = list(targets(runs, peers, data))
    print("", *checked, sep="\n")
    return all(target.met for target in checked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, required=True, help="the folder that holds data/")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument(
        "--ratel-hybrid", action="store_true", help="add Ratel's hybrid mode with the base model (slow)"
    )
    parser.add_argument("--languages", action="store_true", help="compare --model with a multilingual one instead")
    parser.add_argument("--out", type=Path, default=Path("out"))
    options = parser.parse_args()

    def settings(model: str) -> Settings:
        return Settings(model=model, threads=options.threads, store="sqlite:///:memory:")

    if options.languages:
        models = options.model, languages.MULTILINGUAL_MODEL
        counts = [languages.right_first(settings(model)) for model in models]
        header = ["right tool first", *(model.partition("@")[0] for model in models)]
        print_table(header, zip(languages.CASES, *counts, strict=True))
    else:
        sys.exit(not compare(options, settings(options.model)))


if __name__ == "__main__":
    main()
