"""One catalog version, ready to search. Immutable, so that a search never sees half a change."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from encoders.search.lexical import LexicalIndex
from encoders.search.nearest import Mask, Nearest
from encoders.search.terms import terms
from encoders.search.texts import MAX_TEXT, spell, tool_text
from encoders.search.vector_cache import VectorCache
from encoders.types import Document, Filter, Hit, Progress, Query, Vectors


class Index:
    def __init__(
        self,
        documents: Sequence[Document],
        cache: VectorCache,
        nearest: Callable[[Vectors], Nearest],
        progress: Progress | None,
    ) -> None:
        self.documents = documents
        self._rows = {document.id: row for row, document in enumerate(documents)}
        if not documents:
            return
        texts = [(tool_text(d), spell(d.name), d.description[:MAX_TEXT]) for d in documents]
        vectors = cache.encode([text for three in texts for text in three], progress).reshape(len(texts), 3, -1)
        self._vectors = np.ascontiguousarray(vectors[:, 0])
        self._coherence = (vectors[:, 1] * vectors[:, 2]).sum(axis=1)
        self._lexical = LexicalIndex(
            [
                np.array(
                    terms(" ".join([d.name, d.description, d.source, *d.examples, *sum(d.parameters, ())])), np.uint32
                )
                for d in documents
            ]
        )
        self._named: dict[str, list[int]] = defaultdict(list)
        for row, document in enumerate(documents):
            self._named[spell(document.name).casefold()].append(row)

    def _allowed(self, wanted: Filter) -> Mask:
        allowed = np.ones(len(self.documents), bool)
        if wanted.sources or wanted.tags or wanted.read_only:
            allowed[:] = [
                (not wanted.sources or d.source in wanted.sources)
                and (not wanted.tags or any(tag in wanted.tags for tag in d.tags))
                and (d.read_only or not wanted.read_only)
                for d in self.documents
            ]
        allowed[[self._rows[id] for id in wanted.exclude if id in self._rows]] = False
        return allowed

    def search(self, query: Query, vector: Vectors) -> tuple[list[Hit], list[Hit]]:
        if not self.documents:
            return [], []
        scores = (0.7 * (self._vectors @ vector) + 0.25 * self._lexical.scores(terms(query.text))).clip(0, 0.8)
        scores[self._named.get(spell(query.text[:200]).casefold(), [])] = 1
        allowed = self._allowed(query.filter)
        rows = np.flatnonzero(allowed & (scores >= query.min_relevance))
        rows = rows[np.argsort(-scores[rows], kind="stable")[: query.k]]
        included = [self._rows[id] for id in query.include if id in self._rows and allowed[self._rows[id]]]

        def hit(row: int) -> Hit:
            return Hit(self.documents[row].id, float(scores[row]), float(scores[row]), float(self._coherence[row]))

        return [hit(row) for row in rows], [hit(row) for row in included]
