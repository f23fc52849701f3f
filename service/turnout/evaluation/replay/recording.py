"""Each query is searched once. Retrieval doesn't learn, so every policy, seed and world can reuse its hits."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Self
from uuid import uuid4

import numpy as np

from turnout.catalog.documents import document
from turnout.catalog.registry import Catalogs
from turnout.catalog.tool import Tool
from turnout.routing import holds
from turnout.routing.router import Router
from turnout_bandit import Bandit, PolicyName
from turnout_bandit.stores.urls import store_at
from turnout_encoders.types import Document, Found, Hit, Progress, Query, Retriever, Vectors

DEPTH = 200  # hits kept for a query: as far as a search can widen
TWIN_GAP = 0.02  # in similarity: how much worse a second provider matches


@dataclass(frozen=True, slots=True)
class _RecordedSearch:
    vector: Vectors
    ids: list[str]
    scores: Vectors  # a row for each hit: millions of them as objects would take gigabytes


@dataclass(frozen=True, slots=True)
class Recording:
    fingerprint: str
    searches: Mapping[str, _RecordedSearch]

    @classmethod
    async def make(
        cls, retriever: Retriever, tools: Sequence[Tool], texts: Iterable[str], progress: Progress | None = None
    ) -> Self:
        index = f"replay-{uuid4()}"  # a name always means the same tools, and a retriever may record several catalogs
        await retriever.load(index, [document(tool) for tool in tools], progress)
        distinct, searches = dict.fromkeys(texts), {}
        for done, text in enumerate(distinct, 1):
            found = await retriever.search(index, Query(text, DEPTH))
            scores = np.array([hit[1:] for hit in found.hits], np.float32)
            searches[text] = _RecordedSearch(found.vector, [hit.id for hit in found.hits], scores)
            if progress:
                progress(done, len(distinct))
        return cls(retriever.fingerprint, searches)


class Playback:
    """A `Retriever` over a recording. It honours `k`, `exclude` and `include`, which are all that a replay asks for."""

    def __init__(self, recording: Recording, twins: Mapping[str, str]) -> None:
        self.fingerprint = recording.fingerprint
        self._searches, self._twins = recording.searches, twins
        self._loaded: set[str] = set()

    async def load(self, index: str, documents: Sequence[Document], progress: Progress | None = None) -> None:
        """Note which of the recorded tools may be returned. The recording stands for the index."""
        self._loaded = {each.id for each in documents}

    async def search(self, index: str, query: Query) -> Found:
        search = self._searches[query.text]
        allowed = self._loaded.difference(query.filter.exclude) if query.filter.exclude else self._loaded
        hits = _hits(search, {}, allowed, query.k)
        if self._twins:
            hits = sorted(hits + _hits(search, self._twins, allowed, query.k), key=lambda hit: -hit.similarity)
        included = _hits(search, {}, allowed.intersection(query.include), DEPTH) if query.include else []
        return Found(search.vector, hits[: query.k], included)


def _hits(search: _RecordedSearch, twins: Mapping[str, str], allowed: set[str], k: int) -> list[Hit]:
    ids, gap = ([twins[tool_id] for tool_id in search.ids], TWIN_GAP) if twins else (search.ids, 0.0)
    rows = [*islice((row for row, tool_id in enumerate(ids) if tool_id in allowed), k)]
    return [
        Hit(ids[row], max(0.0, similarity - gap), relevance, coherence)
        for row, (similarity, relevance, coherence) in zip(rows, search.scores[rows].tolist(), strict=True)
    ]


@asynccontextmanager
async def playing(
    playback: Playback, policy: PolicyName, clock: Callable[[], float], cooldown_s: float = 30.0
) -> AsyncIterator[Router]:
    """Open the router that serves, on a recording, an empty store and a simulated clock."""
    holds.log.disabled = True  # nothing real is held back
    try:
        async with store_at("sqlite:///:memory:") as store:
            bandit = Bandit(store, policy=policy, space=playback.fingerprint, cooldown_s=cooldown_s, clock=clock)
            yield Router(Catalogs(store, playback), bandit)
    finally:
        holds.log.disabled = False
