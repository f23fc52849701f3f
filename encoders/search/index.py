"""One catalog version, ready to search. Immutable, so that a search never sees half a change."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from encoders.search.directory import Directory
from encoders.search.entries import UNIT, Entry, fixed_point
from encoders.search.lexical import LexicalIndex
from encoders.search.nearest import MAX_K, Mask, Nearest, Rows
from encoders.search.terms import terms
from encoders.search.texts import MAX_TEXT, spell
from encoders.search.vector_cache import VectorCache
from encoders.types import Hit, Query, Vectors

SOURCE_WEIGHT = 0.3
SCORED_IN_FULL = 512  # tools: up to here, scoring them all is as quick as choosing candidates

# Similarities. The steps between them are wider than any that the rerank's prior can make up.
NAMED, SPELLED, CEILING = 1.0, 0.92, 0.84

Answer = tuple[list[Hit], list[Hit]]
"""The best tools, and the included ones."""


class Index:
    """Scores a tool by its cosine to the query plus a multiple of its BM25.

    Neither term is standardised over the catalog, so a score doesn't depend on which other tools were scored, means
    the same for every query, and can be exact for a few candidates that each half proposes.
    """

    def __init__(
        self,
        entries: Sequence[Entry],
        cache: VectorCache,
        nearest: Callable[[Vectors], Nearest],
        lexical_weight: float,
    ) -> None:
        self.entries = entries
        if not entries:
            return
        self._lexical_weight = lexical_weight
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

    def search(self, queries: Sequence[Query], vectors: Sequence[Vectors]) -> list[Answer]:
        if not self.entries:
            return [([], []) for _ in queries]
        allowed = [self._directory.allowed(query.filter) for query in queries]
        nearest = self._dense_candidates(queries, vectors, allowed)
        return [self._rank(*search) for search in zip(queries, vectors, allowed, nearest, strict=True)]

    def _depth(self, k: int) -> int:
        """How many candidates each half proposes. More tools crowd the top, and there are more to tell apart."""
        return 2 * k + math.isqrt(len(self.entries)) * 2 // 3

    def _dense_candidates(
        self, queries: Sequence[Query], vectors: Sequence[Vectors], allowed: Sequence[Mask]
    ) -> list[Rows | None]:
        """For each query the rows nearest to it, or None if all that it allows are to be scored."""
        found: list[Rows | None] = [None] * len(queries)
        unfiltered = defaultdict(list)
        for place, (query, mask) in enumerate(zip(queries, allowed, strict=True)):
            depth, count = self._depth(query.k), int(np.count_nonzero(mask))
            barred = len(mask) - count
            if count <= max(SCORED_IN_FULL, 2 * depth) or depth > MAX_K:
                continue
            if barred <= min(depth, MAX_K - depth):  # a few disabled tools: fetching past them is quicker
                unfiltered[depth + barred].append(place)
            else:
                found[place] = self._nearest.search(vectors[place][None], depth, mask)[0]
        for depth, places in unfiltered.items():
            batch = self._nearest.search(np.array([vectors[place] for place in places]), depth)
            for place, rows in zip(places, batch, strict=True):
                found[place] = rows
        return found

    def _rank(self, query: Query, vector: Vectors, allowed: Mask, nearest: Rows | None) -> Answer:
        lexical = self._lexical.scores(terms(query.text))
        named, spelled = self._directory.named(query.text)
        included = [row for row in self._directory.rows(query.include) if allowed[row]]
        if nearest is not None:
            proposed = np.zeros_like(allowed)
            proposed[nearest[nearest >= 0]] = True
            proposed[_largest(lexical if allowed.all() else lexical * allowed, self._depth(query.k))] = True
            proposed[named + spelled + included] = True
            allowed = allowed & proposed
        rows = allowed.nonzero()[0]
        if not len(rows):
            return [], []
        fused = self._cosines(rows, vector) + self._lexical_weight * lexical[rows]
        # Scaled, not clipped, so that strong matches stay apart.
        similarity = np.maximum(fused, 0) * (CEILING / max(float(fused.max()), CEILING))
        relevance = np.tanh(np.maximum(fused, 0))
        for matched, level in ((spelled, SPELLED), (named, NAMED)):
            if matched:
                places = np.isin(rows, matched)
                similarity[places], relevance[places] = level, 1

        def hits(places: Rows) -> list[Hit]:
            entries = [self.entries[row] for row in rows[places].tolist()]
            scored = zip(entries, similarity[places].tolist(), relevance[places].tolist(), strict=True)
            return [Hit(entry.document.id, similar, relevant, entry.coherence) for entry, similar, relevant in scored]

        best = np.lexsort((-fused, -similarity))[: query.k]
        return hits(best[relevance[best] >= query.min_relevance]), hits(rows.searchsorted(included)) if included else []

    def _cosines(self, rows: Rows, vector: Vectors) -> NDArray[np.float32]:
        # `vecdot` starts no BLAS threads, and gives equal tools equal scores wherever they stand.
        blocks = (rows[start : start + 1024] for start in range(0, len(rows), 1024))
        return np.concatenate([np.vecdot(self._vectors[block].astype(np.float32), vector) for block in blocks]) / UNIT


def _largest(scores: NDArray[np.float32], count: int) -> Rows:
    """The rows of the `count` largest positive scores."""
    # The largest of each of many groups gives a floor for them at a fraction of the cost of partitioning everything.
    groups = min(8 * count, len(scores))
    peaks = scores[: len(scores) // groups * groups].reshape(-1, groups).max(axis=0)
    rows = (scores >= max(np.partition(peaks, -count)[-count], 1e-6)).nonzero()[0]
    return rows if len(rows) <= count else rows[scores[rows].argpartition(-count)[-count:]]
