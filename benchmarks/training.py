"""What training on metatool gains there, and what it costs on other catalogs and on tools that it never saw."""

import argparse
import json
import random
import time
from collections.abc import Sequence
from pathlib import Path

from encoders import EncoderConfig
from encoders.models import DEFAULT_MODEL
from encoders.training import Example, Hyperparameters, train
from service.catalog.documents import document
from service.catalog.formats import read_catalog
from service.catalog.tool import Tool
from service.evaluation import LabelledQuery, read_queries, score
from service.progress import progress

OTHER_SETS = ("sealtools", "azure_mcp", "livemcpbench")
TARGET_HIT_AT_1 = 0.83
TARGET_MINUTES = 20
OUT = Path("out/training")


def tools_of(folder: Path) -> list[Tool]:
    return read_catalog((folder / "tools.jsonl").read_bytes(), "tools")


def trained(name: str, data: Path, held_out: set[str], epochs: int | None, arguments: argparse.Namespace) -> str:
    """Train on metatool without the queries of `held_out`. Returns the model's folder."""
    out = OUT / name
    if not (arguments.reuse and (out / "time.json").is_file()):
        wall, cpu = time.perf_counter(), time.process_time()
        tools = tools_of(data)
        queries = read_queries(data / "train.jsonl", tools)
        train(
            [document(tool) for tool in tools],
            [Example(query.text, query.tools) for query in queries if held_out.isdisjoint(query.tools)],
            out,
            base=EncoderConfig(threads=arguments.threads),
            hyperparameters=Hyperparameters(epochs=epochs),
            test=[query.text for query in read_queries(data / "test.jsonl", tools)],
            stage=progress,
            on_checkpoint=lambda checkpoint: print(name, checkpoint, flush=True),
        )
        minutes = {"wall": (time.perf_counter() - wall) / 60, "cpu": (time.process_time() - cpu) / 60}
        (out / "time.json").write_text(json.dumps({**minutes, "threads": arguments.threads}))
    return str(out)


def ranked(model: str, data: Path, threads: int) -> dict[LabelledQuery, list[str]]:
    from service.evaluation.routing import rank_all
    from service.settings import Settings

    tools = tools_of(data)
    queries = read_queries(data / "test.jsonl", tools)
    settings = Settings(model=model, threads=threads, store="sqlite:///:memory:")
    return dict(zip(queries, rank_all(settings, {"tools": tools}, [query.text for query in queries]), strict=True))


def row(title: str, queries: Sequence[LabelledQuery], *runs: dict[LabelledQuery, list[str]]) -> str:
    scores = [score(queries, [run[query] for query in queries]) for run in runs]
    cells = [f"{each.hit_at_1:.3f} / {each.mrr_at_10:.3f} / {each.recall_at_5:.3f}" for each in scores]
    return f"| {title} | {len(queries):,} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--reuse", action="store_true", help=f"keep the models that are already in {OUT}")
    arguments = parser.parse_args()
    sets, threads = arguments.shared / "data", arguments.threads
    metatool = sets / "metatool"
    ids = [tool.id for tool in tools_of(metatool)]
    held_out = set(random.Random(0).sample(ids, round(len(ids) / 5)))

    whole = trained("whole", metatool, set(), None, arguments)
    partial = trained("held-out", metatool, held_out, 1, arguments)

    before, after, after_partial = (ranked(model, metatool, threads) for model in (DEFAULT_MODEL, whole, partial))
    rows = [row("metatool", list(before), before, after)]
    for name in OTHER_SETS:
        runs = [ranked(model, sets / name, threads) for model in (DEFAULT_MODEL, whole)]
        rows.append(row(name, list(runs[0]), *runs))
    seen = [query for query in before if held_out.isdisjoint(query.tools)]
    unseen = [query for query in before if held_out.issuperset(query.tools)]

    header = "| test set | queries | untrained | trained |\n| --- | --- | --- | --- |"
    print("\nhit@1 / MRR@10 / recall@5, trained on metatool with the default settings\n")
    print(header, *rows, sep="\n")
    print(f"\nTrained for one epoch without the queries of {len(held_out)} of metatool's {len(ids)} tools\n")
    print(header)
    print(row("tools trained on", seen, before, after_partial))
    print(row("tools held out", unseen, before, after_partial))

    hit_at_1 = score(list(after), list(after.values())).hit_at_1
    took = json.loads((Path(whole) / "time.json").read_bytes())
    verdict = {True: "met", False: "NOT MET"}
    print(f"\nhit@1 of at least {TARGET_HIT_AT_1}: {verdict[hit_at_1 >= TARGET_HIT_AT_1]} ({hit_at_1:.3f})")
    print(
        f"training in at most {TARGET_MINUTES} minutes: {verdict[took['wall'] <= TARGET_MINUTES]} "
        f"({took['wall']:.1f} by the clock, {took['cpu']:.1f} of CPU time, threads: {took['threads']})"
    )


if __name__ == "__main__":
    main()
