"""One catalog version, ready to search. Immutable, so that a search never sees half a change."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from encoders.search.dense import DenseIndex
from encoders.search.directory import Directory
from encoders.search.entries import Entry
from encoders.search.lexical import LexicalIndex
from encoders.search.nearest import Mask, Nearest, Rows
from encoders.search.terms import terms
from encoders.search.vector_cache import VectorCache
from encoders.types import Filter, Hit, Query, Vectors

# Similarities. The steps between them are wider than any that the rerank's prior can make up.
NAMED, SPELLED, CEILING = 1.0, 0.92, 0.84

_NO_FILTER = Filter()

Answer = tuple[list[Hit], list[Hit]]
"""The best tools, and the included ones."""


class Search(NamedTuple):
    query: Query
    vector: Vectors
    lexical_weight: float


class Index:
    """Scores a tool by its cosine to the query plus a multiple of its BM25.

    Neither term is standardised over the catalog, so a score doesn't depend on which other tools were scored, means
    the same for every query, and can be exact for a few candidates that each half proposes.
    """

    def __init__(self, entries: Sequence[Entry], cache: VectorCache, nearest: Callable[[Vectors], Nearest]) -> None:
        self.entries = entries
        if not entries:
            return
        self._ids = np.array([entry.document.id for entry in entries], object)
        self._coherences = np.array([entry.coherence for entry in entries])
        self._directory = Directory([entry.document for entry in entries])
        self._lexical = LexicalIndex([entry.terms for entry in entries])
        self._dense = DenseIndex(entries, self._directory.sources, cache, nearest)

    def search(self, searches: Sequence[Search]) -> list[Answer]:
        if not self.entries:
            return [([], []) for _ in searches]
        allowed = [self._directory.allowed(search.query.filter) for search in searches]
        nearest = self._dense.candidates(
            [(s.vector, s.query.k, mask) for s, mask in zip(searches, allowed, strict=True)]
        )
        return [self._rank(*each) for each in zip(searches, allowed, nearest, strict=True)]

    def _rank(self, search: Search, allowed: Mask, nearest: Rows | None) -> Answer:
        query, vector, lexical_weight = search
        lexical = self._lexical.scores(terms(query.text))
        named, spelled = self._directory.named(query.text)
        included = [row for row in self._directory.rows(query.include) if allowed[row]]
        if nearest is not None:
            proposed = np.zeros_like(allowed)
            proposed[nearest[nearest >= 0]] = True
            eligible = lexical if query.filter == _NO_FILTER else lexical * allowed
            proposed[_largest(eligible, self._dense.depth(query.k))] = True
            if wanted := named + spelled + included:
                proposed[wanted] = True
            allowed = allowed & proposed
        rows = allowed.nonzero()[0]
        if not len(rows):
            return [], []
        fused = self._dense.scores(rows, vector) + lexical_weight * lexical[rows]
        order = (-fused).argsort(kind="stable")
        np.maximum(fused, 0, out=fused)
        similarity = fused * (CEILING / max(fused.item(order[0]), CEILING))  # scaled, so strong matches stay apart
        relevance = np.tanh(fused)
        for matched, level in ((spelled, SPELLED), (named, NAMED)):
            if matched:
                first = np.isin(rows, matched)
                similarity[first], relevance[first] = level, 1
                order = order[(~first[order]).argsort(kind="stable")]

        def hits(places: Rows) -> list[Hit]:
            chosen = rows[places]
            columns = self._ids[chosen], similarity[places], relevance[places], self._coherences[chosen]
            return list(map(Hit, *(column.tolist() for column in columns)))

        best = [hit for hit in hits(order[: query.k]) if hit.relevance >= query.min_relevance]
        return best, hits(rows.searchsorted(included)) if included else []


def _largest(scores: NDArray[np.float32], count: int) -> Rows:
    """The rows of the `count` largest positive scores."""
    # The largest of each of many groups gives a floor for them at a fraction of the cost of partitioning everything.
    groups = min(8 * count, len(scores))
    peaks = scores[: len(scores) // groups * groups].reshape(-1, groups).max(axis=0)
    rows = (scores >= max(np.partition(peaks, -count)[-count], 1e-6)).nonzero()[0]
    return rows if len(rows) <= count else rows[scores[rows].argpartition(-count)[-count:]]
