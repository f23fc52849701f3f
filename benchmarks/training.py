"""What training on metatool gains there, and what it costs on other catalogs and on tools that it never saw."""

import argparse
import json
import random
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from turnout.catalog.documents import document
from turnout.catalog.importers.formats import read_catalog
from turnout.catalog.tool import Tool
from turnout.config.settings import Settings
from turnout.evaluation.queries import LabelledQuery, read_queries
from turnout.evaluation.routing import rankings, route_all
from turnout.evaluation.scoring import DEPTH, score
from turnout.progress import progress
from turnout_encoders import EncoderConfig
from turnout_encoders.models import DEFAULT_MODEL
from turnout_encoders.training import Example, Hyperparameters, train

OTHER_SETS = ("sealtools", "azure_mcp", "livemcpbench")
TARGET_HIT_AT_1 = 0.83
TARGET_MINUTES = 20
OUT = Path("out/training")

Run = dict[LabelledQuery, list[str]]
"""The tools that the router returned for each query."""


def tools_of(folder: Path) -> list[Tool]:
    return read_catalog((folder / "tools.jsonl").read_bytes(), "tools")


def trained(
    name: str, data: Path, queries: Sequence[LabelledQuery], epochs: int | None, arguments: argparse.Namespace
) -> Path:
    """The folder of a model trained on `queries`, with the whole catalog in place."""
    out = OUT / name
    if not (arguments.reuse and (out / "time.json").is_file()):
        wall, cpu = time.perf_counter(), time.process_time()
        tools = tools_of(data)
        train(
            [document(tool) for tool in tools],
            [Example(query.text, query.tools) for query in queries],
            out,
            base=EncoderConfig(threads=arguments.threads),
            hyperparameters=Hyperparameters(epochs=epochs),
            test=[query.text for query in read_queries(data / "test.jsonl", tools)],
            stage=progress,
            on_checkpoint=lambda checkpoint: print(name, checkpoint, file=sys.stderr),
        )
        minutes = {"wall": (time.perf_counter() - wall) / 60, "cpu": (time.process_time() - cpu) / 60}
        (out / "time.json").write_text(json.dumps({**minutes, "threads": arguments.threads}))
    return out


def ranked(model: str | Path, data: Path, threads: int) -> Run:
    tools = tools_of(data)
    queries = read_queries(data / "test.jsonl", tools)
    settings = Settings(model=str(model), threads=threads, store="sqlite:///:memory:")
    replies = route_all(settings, {"tools": tools}, [query.request(DEPTH) for query in queries])
    return dict(zip(queries, rankings(replies), strict=True))


def print_header(model: Path, subject: str) -> None:
    report = json.loads((model / "training.json").read_bytes())
    count, epochs = report["training_queries"], report["hyperparameters"]["epochs"]
    print(f"\nhit@1 / MRR@10 / recall@5, trained on {count:,} queries of {subject} (epochs: {epochs})\n")
    print("| test set | queries | untrained | trained |\n| --- | --- | --- | --- |")


def print_row(title: str, queries: Sequence[LabelledQuery], *runs: Run) -> None:
    scores = [score(queries, [run[query] for query in queries]) for run in runs]
    cells = [f"{each.hit_at_1:.3f} / {each.mrr_at_10:.3f} / {each.recall_at_5:.3f}" for each in scores]
    print(f"| {title} | {len(queries):,} | {' | '.join(cells)} |", flush=True)


def print_targets(model: Path, run: Run) -> None:
    hit_at_1 = score(list(run), list(run.values())).hit_at_1
    took = json.loads((model / "time.json").read_bytes())
    verdict = {True: "met", False: "NOT MET"}
    print(f"\nhit@1 of at least {TARGET_HIT_AT_1}: {verdict[hit_at_1 >= TARGET_HIT_AT_1]} ({hit_at_1:.3f})")
    print(
        f"training in at most {TARGET_MINUTES} minutes: {verdict[took['wall'] <= TARGET_MINUTES]} "
        f"({took['wall']:.1f} by the clock, {took['cpu']:.1f} of CPU time, threads: {took['threads']})",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--reuse", action="store_true", help=f"keep the models that are already in {OUT}")
    parser.add_argument("--sample", type=int, help="train the held-out model for one epoch on this many queries")
    arguments = parser.parse_args()
    sets, threads = arguments.shared / "data", arguments.threads
    metatool = sets / "metatool"
    tools = tools_of(metatool)
    queries = read_queries(metatool / "train.jsonl", tools)

    model = trained("whole", metatool, queries, None, arguments)
    before, after = ranked(DEFAULT_MODEL, metatool, threads), ranked(model, metatool, threads)
    print_header(model, "metatool")
    print_row("metatool", list(before), before, after)
    for name in OTHER_SETS:
        runs = [ranked(each, sets / name, threads) for each in (DEFAULT_MODEL, model)]
        print_row(name, list(runs[0]), *runs)
    print_targets(model, after)

    held_out = set(random.Random(0).sample([tool.id for tool in tools], round(len(tools) / 5)))
    queries = [query for query in queries if held_out.isdisjoint(query.tools)]
    if arguments.sample:
        queries = random.Random(0).sample(queries, min(arguments.sample, len(queries)))
    model = trained("held-out", metatool, queries, 1 if arguments.sample else None, arguments)
    after = ranked(model, metatool, threads)
    print_header(model, f"all but {len(held_out)} of metatool's {len(tools)} tools")
    print_row("tools trained on", [query for query in before if held_out.isdisjoint(query.tools)], before, after)
    print_row("tools held out", [query for query in before if held_out.issuperset(query.tools)], before, after)


if __name__ == "__main__":
    main()
