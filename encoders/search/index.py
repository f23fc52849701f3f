"""One catalog version, ready to search. Immutable, so that a search never sees half a change."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from encoders.search.directory import Directory
from encoders.search.entries import UNIT, Entry, fixed_point
from encoders.search.lexical import LexicalIndex
from encoders.search.nearest import MAX_K, Mask, Nearest, Rows
from encoders.search.terms import terms
from encoders.search.texts import MAX_TEXT, spell
from encoders.search.vector_cache import VectorCache
from encoders.types import Filter, Hit, Query, Vectors

SOURCE_WEIGHT = 0.3
SCORED_IN_FULL = 512  # tools: up to here, scoring them all is as quick as choosing candidates

# Similarities. The steps between them are wider than any that the rerank's prior can make up.
NAMED, SPELLED, CEILING = 1.0, 0.92, 0.84

_BLOCK = 64  # rows multiplied at a time, which stay in the core's cache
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
        self._vectors = np.frombuffer(bytearray().join(e.vector for e in entries), np.int16).reshape(len(entries), -1)
        self._add_sources(cache)
        if len(entries) > SCORED_IN_FULL:
            self._nearest = nearest(np.divide(self._vectors, UNIT, dtype=np.float32))

    def _add_sources(self, cache: VectorCache) -> None:
        """Move each tool toward its source's name, as far as that tells it apart: one source moves nothing."""
        sources = self._directory.sources
        if len(sources) > 1:
            vectors = cache.encode([spell(source[:MAX_TEXT]) for source in sources])
            shifts = fixed_point(SOURCE_WEIGHT * (vectors - vectors.mean(axis=0)))
            for rows, shift in zip(sources.values(), shifts, strict=True):
                self._vectors[rows] += shift

    def search(self, searches: Sequence[Search]) -> list[Answer]:
        if not self.entries:
            return [([], []) for _ in searches]
        allowed = [self._directory.allowed(search.query.filter) for search in searches]
        nearest = self._dense_candidates(searches, allowed)
        return [self._rank(*each) for each in zip(searches, allowed, nearest, strict=True)]

    def _depth(self, k: int) -> int:
        """How many candidates each half proposes. More tools crowd the top, and there are more to tell apart."""
        return 2 * k + math.isqrt(len(self.entries)) * 2 // 3

    def _dense_candidates(self, searches: Sequence[Search], allowed: Sequence[Mask]) -> list[Rows | None]:
        """For each query the rows nearest to it, or None if all that it allows are to be scored."""
        found: list[Rows | None] = [None] * len(searches)
        unfiltered = defaultdict(list)
        for place, (search, mask) in enumerate(zip(searches, allowed, strict=True)):
            depth, count = self._depth(search.query.k), int(np.count_nonzero(mask))
            barred = len(mask) - count
            if count <= max(SCORED_IN_FULL, 2 * depth) or depth > MAX_K:
                continue
            if barred <= min(depth, MAX_K - depth):  # a few disabled tools: fetching past them is quicker
                unfiltered[depth + barred].append(place)
            else:
                found[place] = self._nearest.search(search.vector[None], depth, mask)[0]
        for depth, places in unfiltered.items():
            batch = self._nearest.search(np.array([searches[place].vector for place in places]), depth)
            for place, rows in zip(places, batch, strict=True):
                found[place] = rows
        return found

    def _rank(self, search: Search, allowed: Mask, nearest: Rows | None) -> Answer:
        query, vector, lexical_weight = search
        lexical = self._lexical.scores(terms(query.text))
        named, spelled = self._directory.named(query.text)
        included = [row for row in self._directory.rows(query.include) if allowed[row]]
        if nearest is not None:
            proposed = np.zeros_like(allowed)
            proposed[nearest[nearest >= 0]] = True
            proposed[_largest(lexical if query.filter == _NO_FILTER else lexical * allowed, self._depth(query.k))] = (
                True
            )
            if wanted := named + spelled + included:
                proposed[wanted] = True
            allowed = allowed & proposed
        rows = allowed.nonzero()[0]
        if not len(rows):
            return [], []
        fused = self._cosines(rows, vector) + lexical_weight * lexical[rows]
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

    def _cosines(self, rows: Rows, vector: Vectors) -> NDArray[np.float32]:
        # `vecdot` starts no BLAS threads, and gives equal tools equal scores wherever they stand.
        cosines = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), _BLOCK):
            block = self._vectors.take(rows[start : start + _BLOCK], axis=0).astype(np.float32)
            np.vecdot(block, vector, out=cosines[start : start + _BLOCK])
        return cosines / UNIT


def _largest(scores: NDArray[np.float32], count: int) -> Rows:
    """The rows of the `count` largest positive scores."""
    # The largest of each of many groups gives a floor for them at a fraction of the cost of partitioning everything.
    groups = min(8 * count, len(scores))
    peaks = scores[: len(scores) // groups * groups].reshape(-1, groups).max(axis=0)
    rows = (scores >= max(np.partition(peaks, -count)[-count], 1e-6)).nonzero()[0]
    return rows if len(rows) <= count else rows[scores[rows].argpartition(-count)[-count:]]
