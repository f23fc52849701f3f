"""Indexes by name, and batches of searches over them."""

import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from encoders.search.index import Index
from encoders.search.nearest import FaissNearest, Nearest
from encoders.search.recent import Recent
from encoders.search.vector_cache import VectorCache
from encoders.types import Document, Embedder, EncoderError, Found, Progress, Query, UnknownIndex, Vectors

INDEXES_KEPT = 3  # replicas move to a new catalog version at slightly different times
QUERY_VECTORS_KEPT = 4096
MAX_ENCODED = 4000  # characters of a query: more than a small encoder reads


class Engine:
    """Synchronous and thread-safe. A load builds a new index on the side, so searches never wait for one."""

    def __init__(
        self,
        query_embedder: Embedder,
        tool_embedder: Embedder,
        cache_dir: Path | None,
        nearest: Callable[[Vectors], Nearest] | None = None,
    ) -> None:
        self._embedder = query_embedder
        self._cache = VectorCache(tool_embedder, cache_dir)
        self._nearest = nearest or FaissNearest
        self._indexes: Recent[Index] = Recent(INDEXES_KEPT)
        self._query_vectors: Recent[Vectors] = Recent(QUERY_VECTORS_KEPT)
        self._loading = threading.Lock()

    @property
    def fingerprint(self) -> str:
        return self._embedder.fingerprint

    def load(self, index: str, documents: Sequence[Document], progress: Progress | None = None) -> None:
        if self._indexes.get(index):
            return
        with self._loading:
            if not self._indexes.get(index):
                self._indexes.put(index, Index(documents, self._cache, self._nearest, progress))

    def search(self, requests: Sequence[tuple[str, Query]]) -> list[Found | EncoderError]:
        """One answer a request, in order. The queries are encoded together."""
        started = time.perf_counter()
        vectors = self._encode([query.text.strip()[:MAX_ENCODED] for _, query in requests])
        encode_s = time.perf_counter() - started
        answers: list[Found | EncoderError] = []
        for (name, query), vector in zip(requests, vectors, strict=True):
            started = time.perf_counter()
            if index := self._indexes.get(name):
                hits, included = index.search(query, vector)
                answers.append(Found(vector, hits, included, encode_s, time.perf_counter() - started, len(requests)))
            else:
                answers.append(UnknownIndex(f"The encoder holds no index named {name!r}."))
        return answers

    def _encode(self, texts: Sequence[str]) -> list[Vectors]:
        known = {text: vector for text in texts if (vector := self._query_vectors.get(text)) is not None}
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            for text, row in zip(new, self._embedder.encode(new), strict=True):
                known[text] = vector = row.copy()  # a view would keep its whole batch alive
                vector.flags.writeable = False
                self._query_vectors.put(text, vector)
        return [known[text] for text in texts]
