"""Keep indexes by name, and run batches of searches over them."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from cachetools import Cache, LRUCache

from turnout_encoders.search.clauses import BY_WORDS_ALONE, LONGEST_ENCODED, clauses
from turnout_encoders.search.fusion import Fusion
from turnout_encoders.search.index import EncodedQuery, EncodedText, Index
from turnout_encoders.search.indexed_tool import IndexedTool, prepare
from turnout_encoders.search.nearest import FaissNearest
from turnout_encoders.search.texts import query_parts
from turnout_encoders.search.vector_cache import VectorCache
from turnout_encoders.types import (
    Document,
    Embedder,
    EncoderError,
    Found,
    Nearest,
    Progress,
    Query,
    UnknownIndex,
    Vectors,
)

INDEXES_KEPT = 3  # replicas move to a new catalog version at slightly different times
QUERY_VECTORS_KEPT = 4096
_STEP = 64  # tools prepared between reports of progress


class Engine:
    """Searches named indexes, synchronously and from any thread. A search never waits for an index to be built."""

    def __init__(
        self,
        query_embedder: Embedder,
        tool_embedder: Embedder,
        cache_dir: Path | None,
        nearest: Callable[[Vectors], Nearest] = FaissNearest,
    ) -> None:
        self.fingerprint = query_embedder.fingerprint
        self._embedder = query_embedder
        self._cache = VectorCache(tool_embedder, cache_dir)
        self._nearest = nearest
        self._fusion = Fusion(query_embedder)
        self._indexes: LRUCache[str, Index] = LRUCache(INDEXES_KEPT)
        self._query_vectors: LRUCache[str, Vectors] = LRUCache(QUERY_VECTORS_KEPT)
        self._cache_lock = threading.Lock()  # reading an LRU cache reorders it
        self._load_lock = threading.Lock()

    def holds(self, index: str) -> bool:
        """Tell whether the index can be searched. Asking counts as using it."""
        with self._cache_lock:
            return self._indexes.get(index) is not None

    def load(self, index: str, documents: Sequence[Document], progress: Progress | None = None) -> None:
        """Make the documents searchable as `index`. `progress` counts the tools that no index held already."""
        if self.holds(index):
            return
        with self._load_lock:
            if not self.holds(index):
                built = Index(self._prepared(documents, progress), self._cache, self._nearest)
                with self._cache_lock:
                    self._indexes[index] = built

    def _prepared(self, documents: Sequence[Document], progress: Progress | None) -> list[IndexedTool]:
        with self._cache_lock:  # bypasses LRUCache's lookup, so that this doesn't count as using them
            indexes = [Cache.__getitem__(self._indexes, name) for name in self._indexes]
        held = {tool.document: tool for index in indexes for tool in index.tools}
        new = [document for document in documents if document not in held]
        for start in range(0, len(new), _STEP):
            held |= {tool.document: tool for tool in prepare(new[start : start + _STEP], self._cache)}
            if progress:
                progress(min(start + _STEP, len(new)), len(new))
        return [held[document] for document in documents]

    def search(self, requests: Sequence[tuple[str, Query]]) -> list[Found | EncoderError]:
        """Answer each request, in order. The queries are encoded together."""
        answers: dict[int, Found | EncoderError] = {}
        with self._cache_lock:
            indexes = {name: self._indexes.get(name) for name, _ in requests}
        started = time.perf_counter()
        searches = self._encode_queries([query for _, query in requests])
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

    def _encode_queries(self, queries: Sequence[Query]) -> list[EncodedQuery]:
        clauses_of = {query.text: clauses(query.text) for query in queries if not query.steps}
        texts = [text for query in queries for text in (query.text, *query.context, *query.steps)]
        texts += [clause for text in clauses_of if len(text) <= LONGEST_ENCODED for clause in clauses_of[text]]
        encoded = self._encode(texts)

        def encode_clause(text: str, whole: EncodedText) -> EncodedText:
            if len(whole.text) <= LONGEST_ENCODED:
                return encoded[text]
            return EncodedText(text, whole.vector, BY_WORDS_ALONE * whole.lexical_weight)

        return [
            EncodedQuery(
                query,
                asked := encoded[query.text],
                [encoded[text] for text in query.context],
                [encoded[text] for text in query.steps],
                [] if query.steps else [encode_clause(text, asked) for text in clauses_of[query.text]],
            )
            for query in queries
        ]

    def _encode(self, texts: Sequence[str]) -> dict[str, EncodedText]:
        parts_of = {text: query_parts(text) for text in texts}
        parts = dict.fromkeys(part for parts in parts_of.values() for part in parts)
        with self._cache_lock:
            vectors = {part: vector for part in parts if (vector := self._query_vectors.get(part)) is not None}
        if new := [part for part in parts if part not in vectors]:
            for part, row in zip(new, self._embedder.encode(new), strict=True):
                vectors[part] = vector = row.copy()  # a view would keep its whole batch alive
                vector.flags.writeable = False
                with self._cache_lock:
                    self._query_vectors[part] = vector
        sums = {text: _mean_direction([vectors[part] for part in parts_of[text]]) for text in parts_of}
        return {text: EncodedText(text, vector, self._fusion.lexical_weight(text)) for text, vector in sums.items()}


class LocalRetriever:
    """A `Retriever` that works in threads of this process, so that its event loop goes on meanwhile."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.fingerprint = engine.fingerprint

    async def load(self, index: str, documents: Sequence[Document], progress: Progress | None = None) -> None:
        await asyncio.to_thread(self._engine.load, index, documents, progress)

    async def search(self, index: str, query: Query) -> Found:
        [found] = await asyncio.to_thread(self._engine.search, [(index, query)])
        if isinstance(found, EncoderError):
            raise found
        return found


def _mean_direction(vectors: Sequence[Vectors]) -> Vectors:
    if len(vectors) == 1:
        return vectors[0]
    total: Vectors = np.sum(vectors, axis=0)
    return total / np.linalg.norm(total)
