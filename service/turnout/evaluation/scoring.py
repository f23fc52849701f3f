"""Score rankings. A ranking is tool ids, best first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from turnout.evaluation.queries import LabelledQuery

DEPTH = 10
"""How many tools of each ranking the scores look at."""


@dataclass(frozen=True, slots=True)
class Scores:
    hit_at_1: float  # the share of queries whose first tool is a right one
    mrr_at_10: float  # the mean of 1 / the rank of the first right tool, or 0 past the tenth
    recall_at_5: float  # the mean share of a query's right tools that are among the first five
    queries: int


@dataclass(frozen=True, slots=True)
class Confusion:
    wanted: str
    chosen: str
    count: int
    example: str  # the shortest such query


def score(queries: Sequence[LabelledQuery], rankings: Sequence[Sequence[str]]) -> Scores:
    reciprocal_ranks, recalls = [], []
    for query, ranking in zip(queries, rankings, strict=True):
        right = set(query.tools)
        reciprocal_ranks.append(next((1 / rank for rank, tool in enumerate(ranking[:DEPTH], 1) if tool in right), 0.0))
        recalls.append(len(right.intersection(ranking[:5])) / len(right))
    return Scores(fmean(rank == 1 for rank in reciprocal_ranks), fmean(reciprocal_ranks), fmean(recalls), len(queries))


def confusions(queries: Sequence[LabelledQuery], rankings: Sequence[Sequence[str]]) -> list[Confusion]:
    """Count which wrong tool came first in place of which right one, most frequent first.

    A miss counts once: against the right tool that ranked best, or the first listed if none was returned.
    """
    missed: dict[tuple[str, str], list[str]] = defaultdict(list)
    for query, ranking in zip(queries, rankings, strict=True):
        if ranking and ranking[0] not in query.tools:
            wanted = next((tool for tool in ranking if tool in query.tools), query.tools[0])
            missed[wanted, ranking[0]].append(query.text)
    pairs = [Confusion(wanted, chosen, len(texts), min(texts, key=len)) for (wanted, chosen), texts in missed.items()]
    return sorted(pairs, key=lambda pair: (-pair.count, pair.wanted, pair.chosen))
