"""`turnout eval`"""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from turnout.cli.options import AsJson, Catalogs, Config, Model, Queries, ToolModel, offline_settings

if TYPE_CHECKING:
    from turnout.evaluation.scoring import Scores


def evaluate(
    context: typer.Context,
    catalog: Catalogs,
    queries: Queries,
    model: Model = None,
    tool_model: ToolModel = None,
    confused: Annotated[int, typer.Option(min=0, help="How many pairs of confused tools to list.")] = 10,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Score routing on queries whose right tools are known, and list the tools most often confused."""
    from turnout.catalog.importers.formats import read_catalogs
    from turnout.cli.terminal import print_table
    from turnout.evaluation.queries import read_queries
    from turnout.evaluation.routing import rankings, route_all
    from turnout.evaluation.scoring import DEPTH, confusions, score

    settings = offline_settings(context)
    catalogs = read_catalogs(catalog)
    labelled = read_queries(queries, [tool for tools in catalogs.values() for tool in tools])
    alone = [query for query in labelled if not query.context]
    if split := len({(query.text, frozenset(query.tools)) for query in alone}) - len({query.text for query in alone}):
        typer.echo(
            f"Rows that repeat a query with other tools: {split:,}. Each row is scored by itself, so "
            "if all of those tools are right, list them in one row.",
            err=True,
        )
    ranked = rankings(route_all(settings, catalogs, [query.request(DEPTH) for query in labelled]))
    scores, pairs = score(labelled, ranked), confusions(labelled, ranked)[:confused]
    if as_json:
        print(json.dumps({**asdict(scores), "confused": [asdict(pair) for pair in pairs]}, indent=2))
    else:
        print(summary(scores))
        if pairs:
            print("\nMost often confused. Say in their descriptions what sets them apart, or give them examples.")
            rows = [(str(pair.count), pair.wanted, pair.chosen, _shortened(pair.example)) for pair in pairs]
            print_table(["times", "wanted", "ranked first", "example"], rows, numbers=["times"])


def _shortened(text: str) -> str:
    return text if len(text) <= 100 else text[:97] + "..."


def summary(scores: "Scores") -> str:
    return (
        f"hit@1 {scores.hit_at_1:.3f}, MRR@10 {scores.mrr_at_10:.3f}, recall@5 {scores.recall_at_5:.3f} "
        f"on {scores.queries:,} {'query' if scores.queries == 1 else 'queries'}"
    )
