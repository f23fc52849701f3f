"""One catalog version, ready to search. Immutable, so that a search never sees half a change."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from turnout_encoders.search.context import context_weight, turn_shares
from turnout_encoders.search.dense import DenseIndex
from turnout_encoders.search.directory import Directory
from turnout_encoders.search.entries import Entry
from turnout_encoders.search.lexical import LexicalIndex
from turnout_encoders.search.nearest import Mask, Nearest, Rows
from turnout_encoders.search.standing import Standing
from turnout_encoders.search.terms import terms
from turnout_encoders.search.vector_cache import VectorCache
from turnout_encoders.types import Found, Hit, Query, Vectors

STRENGTHS_KEPT = 4096

Scores = NDArray[np.float32]


class Encoded(NamedTuple):
    text: str
    vector: Vectors
    lexical_weight: float


class Search(NamedTuple):
    query: Query
    asked: Encoded
    context: Sequence[Encoded]
    steps: Sequence[Encoded]
    clauses: Sequence[Encoded]  # of the query, if it asks for several things and has no steps


class _Aim(NamedTuple):
    """What tools are scored against: one text, or a query blended with its context."""

    vector: Vectors
    lexical: Scores  # every tool's weighted BM25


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
        self._lexical = LexicalIndex([entry.terms for entry in entries], self._directory.shared)
        self._dense = DenseIndex(entries, self._directory.sources, cache, nearest)
        self._strengths: LRUCache[int, float] = LRUCache(STRENGTHS_KEPT)  # by the hash of text and filter
        self._strengths_lock = threading.Lock()

    def search(self, searches: Sequence[Search]) -> list[Found]:
        if not self.entries:
            return [Found(search.asked.vector, [], [], match="none") for search in searches]
        allowed = [self._directory.allowed(search.query.filter) for search in searches]
        aims = [self._in_context(search, mask) for search, mask in zip(searches, allowed, strict=True)]
        usable = [self._usable(search.query, mask) for search, mask in zip(searches, allowed, strict=True)]
        nearest = self._dense.candidates(
            [(aim.vector, search.query.k, mask) for search, aim, mask in zip(searches, aims, usable, strict=True)]
        )
        return [self._rank(*each) for each in zip(searches, aims, allowed, usable, nearest, strict=True)]

    def _usable(self, query: Query, allowed: Mask) -> Mask:
        if not query.held:
            return allowed
        usable = allowed.copy()
        usable[self._directory.rows(query.held)] = False
        return usable

    def _aim(self, encoded: Encoded) -> _Aim:
        return _Aim(encoded.vector, encoded.lexical_weight * self._lexical.scores(terms(encoded.text)))

    def _in_context(self, search: Search, allowed: Mask) -> _Aim:
        def strength(encoded: Encoded, aim: _Aim) -> float:
            """The best score that an allowed tool gets. A conversation asks for each turn's several times."""
            with self._strengths_lock:
                best = self._strengths.get(key := hash((encoded.text, search.query.filter)))
            if best is None:
                best = float(self._scores(aim, self._shortlist(aim, 1, allowed).nonzero()[0]).max(initial=0))
                with self._strengths_lock:
                    self._strengths[key] = best
            return best

        asked = self._aim(search.asked)
        if not search.context or not (weight := context_weight(strength(search.asked, asked))):
            return asked
        turns = [self._aim(turn) for turn in search.context]
        shares = turn_shares([*map(strength, search.context, turns)])
        vector, lexical = asked
        for share, turn in zip(shares, turns, strict=True):
            vector, lexical = vector + weight * share * turn.vector, lexical + weight * share * turn.lexical
        length = float(np.linalg.norm(vector))
        return _Aim(vector / length, lexical / length)

    def _shortlist(self, aim: _Aim, k: int, allowed: Mask) -> Mask:
        return self._proposed(aim, k, allowed, self._dense.candidates([(aim.vector, k, allowed)])[0])

    def _proposed(self, aim: _Aim, k: int, allowed: Mask, nearest: Rows | None) -> Mask:
        """The allowed tools that may be among the best `k`."""
        if nearest is None:
            return allowed.copy()
        proposed = np.zeros_like(allowed)
        proposed[nearest[nearest >= 0]] = True
        proposed[_largest(aim.lexical if allowed.all() else aim.lexical * allowed, self._dense.depth(k))] = True
        return proposed & allowed

    def _scores(self, aim: _Aim, rows: Rows) -> Scores:
        return self._dense.scores(rows, aim.vector) + aim.lexical[rows]

    def _best(self, aim: _Aim, names: tuple[list[int], list[int]], proposed: Mask, held: Mask) -> Rows:
        """Return the row that would come first if the held tools could be used, if there is any row."""
        among = proposed | self._shortlist(aim, 1, held)
        if named := [*names[0], *names[1]]:
            among[named] |= held[named]
        rows = among.nonzero()[0]
        return rows[Standing.of(rows, self._scores(aim, rows), *names).order[:1]] if len(rows) else rows

    def _rank(self, search: Search, aim: _Aim, allowed: Mask, usable: Mask, nearest: Rows | None) -> Found:
        query = search.query
        aims = [aim, *map(self._aim, search.steps)]
        names = [self._directory.named(encoded.text) for encoded in (search.asked, *search.steps)]
        included = [row for row in self._directory.rows(query.include) if usable[row]]
        proposed = self._proposed(aim, query.k, usable, nearest)
        for step in aims[1:]:
            proposed |= self._shortlist(step, query.k, usable)
        if wanted := included + [row for named, spelled in names for row in named + spelled]:
            proposed[wanted] = usable[wanted]
        if query.held:  # the caller must hear that the tool for the query, or for a step, is one that it can't use
            asked = [*zip(aims, names, strict=True)]
            for each, name in asked[1:] or asked:
                proposed[self._best(each, name, proposed, allowed & ~usable)] = True
        rows = proposed.nonzero()[0]
        if not len(rows):
            return Found(aim.vector, [], [], match="none")
        standing, *steps = (
            Standing.of(rows, self._scores(each, rows), *name) for each, name in zip(aims, names, strict=True)
        )
        if search.clauses:
            standing = standing.with_clauses([self._scores(self._aim(clause), rows) for clause in search.clauses])
        if steps:
            standing = standing.with_steps(steps)

        def hits(places: Rows) -> list[Hit]:
            chosen = rows[places]
            scores = standing.similarity[places], standing.relevance[places], self._coherences[chosen]
            return list(map(Hit, *(column.tolist() for column in (self._ids[chosen], *scores))))

        best = [hit for hit in hits(standing.order[: query.k]) if hit.relevance >= query.min_relevance]
        also = hits(rows.searchsorted(included)) if included else []
        return Found(aim.vector, best, also, match=standing.match if best else "none")


def _largest(scores: Scores, count: int) -> Rows:
    """The rows of the `count` largest positive scores."""
    # The largest of each of many groups gives a floor for them at a fraction of the cost of partitioning everything.
    groups = min(8 * count, len(scores))
    peaks = scores[: len(scores) // groups * groups].reshape(-1, groups).max(axis=0)
    rows = (scores >= max(np.partition(peaks, -count)[-count], 1e-8)).nonzero()[0]
    return rows if len(rows) <= count else rows[scores[rows].argpartition(-count)[-count:]]
