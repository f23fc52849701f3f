"""Indexes by name, and batches of searches over them."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from cachetools import Cache, LRUCache

from turnout_encoders.search.balance import LEXICAL_WEIGHT, Balance
from turnout_encoders.search.clauses import BY_WORDS_ALONE, LONGEST_ENCODED, clauses
from turnout_encoders.search.entries import Entry, prepare
from turnout_encoders.search.index import Encoded, Index, Search
from turnout_encoders.search.nearest import FaissNearest, Nearest
from turnout_encoders.search.texts import query_parts
from turnout_encoders.search.vector_cache import VectorCache
from turnout_encoders.types import Document, Embedder, EncoderError, Found, Progress, Query, UnknownIndex, Vectors

INDEXES_KEPT = 3  # replicas move to a new catalog version at slightly different times
QUERY_VECTORS_KEPT = 4096
_STEP = 64  # tools prepared between reports of progress


class Engine:
    """Synchronous and thread-safe. A load builds a new index on the side, so searches never wait for one."""

    def __init__(
        self,
        query_embedder: Embedder,
        tool_embedder: Embedder,
        cache_dir: Path | None,
        nearest: Callable[[Vectors], Nearest] = FaissNearest,
        *,
        lexical_weight: float = LEXICAL_WEIGHT,
    ) -> None:
        self._embedder = query_embedder
        self._cache = VectorCache(tool_embedder, cache_dir)
        self._nearest = nearest
        self._balance = Balance(query_embedder, lexical_weight)
        self._indexes: LRUCache[str, Index] = LRUCache(INDEXES_KEPT)
        self._query_vectors: LRUCache[str, Vectors] = LRUCache(QUERY_VECTORS_KEPT)
        self._caches = threading.Lock()  # reading one reorders it
        self._loading = threading.Lock()

    @property
    def fingerprint(self) -> str:
        """The query encoder's."""
        return self._embedder.fingerprint

    def holds(self, index: str) -> bool:
        """Whether the index can be searched. Asking counts as using it."""
        with self._caches:
            return self._indexes.get(index) is not None

    def load(self, index: str, documents: Sequence[Document], progress: Progress | None = None) -> None:
        """Make the documents searchable as `index`. `progress` counts the tools that no index held already."""
        if self.holds(index):
            return
        with self._loading:
            if not self.holds(index):
                built = Index(self._entries(documents, progress), self._cache, self._nearest)
                with self._caches:
                    self._indexes[index] = built

    def _entries(self, documents: Sequence[Document], progress: Progress | None) -> list[Entry]:
        with self._caches:  # past LRUCache, so that this doesn't count as using them
            indexes = [Cache.__getitem__(self._indexes, name) for name in self._indexes]
        held = {entry.document: entry for index in indexes for entry in index.entries}
        new = [document for document in documents if document not in held]
        for start in range(0, len(new), _STEP):
            held |= {entry.document: entry for entry in prepare(new[start : start + _STEP], self._cache)}
            if progress:
                progress(min(start + _STEP, len(new)), len(new))
        return [held[document] for document in documents]

    def search(self, requests: Sequence[tuple[str, Query]]) -> list[Found | EncoderError]:
        """One answer a request, in order. The queries are encoded together."""
        answers: dict[int, Found | EncoderError] = {}
        with self._caches:
            indexes = {name: self._indexes.get(name) for name, _ in requests}
        started = time.perf_counter()
        searches = self._searches([query for _, query in requests])
        encode_s = time.perf_counter() - started
        for name, index in indexes.items():
            places = [place for place, request in enumerate(requests) if request[0] == name]
            if index is None:
                answers |= {place: UnknownIndex(f"The encoder holds no index named {name!r}.") for place in places}
                continue
            started = time.perf_counter()
            found = index.search([searches[place] for place in places])
            search_s = time.perf_counter() - started
            for place, each in zip(places, found, strict=True):
                answers[place] = replace(each, encode_s=encode_s, search_s=search_s, batch_size=len(requests))
        return [answers[place] for place in range(len(requests))]

    def _searches(self, queries: Sequence[Query]) -> list[Search]:
        parts = {query.text: clauses(query.text) for query in queries if not query.steps}
        texts = {text: None for query in queries for text in (query.text, *query.context, *query.steps)}
        texts |= {part: None for text in parts if len(text) <= LONGEST_ENCODED for part in parts[text]}
        encoded = {
            text: Encoded(text, vector, self._balance.lexical_weight(text))
            for text, vector in zip(texts, self._encode([query_parts(text) for text in texts]), strict=True)
        }

        def clause(text: str, whole: Encoded) -> Encoded:
            if len(whole.text) <= LONGEST_ENCODED:
                return encoded[text]
            return Encoded(text, whole.vector, BY_WORDS_ALONE * whole.lexical_weight)

        return [
            Search(
                query,
                asked := encoded[query.text],
                [encoded[text] for text in query.context],
                [encoded[text] for text in query.steps],
                [] if query.steps else [clause(text, asked) for text in parts[query.text]],
            )
            for query in queries
        ]

    def _encode(self, queries: Sequence[tuple[str, ...]]) -> list[Vectors]:
        texts = [text for parts in queries for text in parts]
        with self._caches:
            known = {text: vector for text in texts if (vector := self._query_vectors.get(text)) is not None}
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            for text, row in zip(new, self._embedder.encode(new), strict=True):
                known[text] = vector = row.copy()  # a view would keep its whole batch alive
                vector.flags.writeable = False
                with self._caches:
                    self._query_vectors[text] = vector
        return [_direction([known[text] for text in parts]) for parts in queries]


def _direction(vectors: Sequence[Vectors]) -> Vectors:
    if len(vectors) == 1:
        return vectors[0]
    total: Vectors = np.sum(vectors, axis=0)
    return total / np.linalg.norm(total)
