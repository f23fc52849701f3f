"""Prepare a catalog's tools for an index, each by the model that can read it."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from turnout_encoders.languages.detection import foreign_share
from turnout_encoders.languages.second import SecondModel
from turnout_encoders.search.indexed_tool import IndexedTool, prepare
from turnout_encoders.search.scale import Scale
from turnout_encoders.search.vector_cache import VectorCache
from turnout_encoders.types import Document, Embedder, Found, Progress, Query, Vectors

_STEP = 64  # tools prepared between reports of progress


class Unread(frozenset[Document]):
    """The tools of an index that need the second model, and were indexed without it."""

    def __init__(self, documents: Iterable[Document] = ()) -> None:
        self._ids = {document.id for document in self}
        self._places = {(document.team, document.source) for document in self}

    def may_spoil(self, query: Query, found: Found) -> bool:
        """Tell whether one of them might be the query's tool. It isn't, if a tool that was read is a good match."""
        if not self or (found.match == "good" and found.hits[0].id not in self._ids):
            return False
        team, sources = query.filter.team, query.filter.sources
        return any(owner in (None, team) and (not sources or source in sources) for owner, source in self._places)


class ToolEncoder:
    def __init__(self, embedder: Embedder, folder: Path | None, scale: Scale, second: SecondModel | None) -> None:
        self._cache_of = cache(lambda embedder: _CentredCache(embedder, folder, scale))
        self.cache: VectorCache = _CentredCache(embedder, folder, scale)
        self._second = second

    def prepare(
        self, documents: Sequence[Document], reusable: Iterable[IndexedTool], progress: Progress | None
    ) -> tuple[list[IndexedTool], Unread]:
        """Prepare the documents. `progress` counts those that are not among the `reusable` tools."""
        tools = {tool.document: tool for tool in reusable}
        new = [document for document in documents if document not in tools]
        unread: list[Document] = []
        for start in range(0, len(new), _STEP):
            batch = new[start : start + _STEP]
            if self._second and (foreign := [document for document in batch if _is_foreign(document)]):
                if second := self._second.get(wait=True):
                    tools |= {tool.document: tool for tool in prepare(foreign, self._cache_of(second.tool))}
                else:
                    unread += foreign
            if rest := [document for document in batch if document not in tools]:
                tools |= {tool.document: tool for tool in prepare(rest, self.cache)}
            if progress:
                progress(start + len(batch), len(new))
        return [tools[document] for document in documents], Unread(unread)


class _CentredCache(VectorCache):
    """Stores the model's own vectors, which don't depend on what was measured of it."""

    def __init__(self, embedder: Embedder, folder: Path | None, scale: Scale) -> None:
        super().__init__(embedder, folder)
        self._scale = scale

    def encode(self, texts: Sequence[str]) -> Vectors:
        return self._scale.centred(super().encode(texts))


def _is_foreign(tool: Document) -> bool:
    """Tell whether a tool needs the second model. A name in ASCII is no sign: many are made-up words."""
    name = "" if tool.name.isascii() else tool.name
    return any(map(foreign_share, (tool.description, name, *tool.examples, *tool.phrases)))
