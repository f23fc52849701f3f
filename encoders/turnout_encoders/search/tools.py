"""Prepare a catalog's tools for an index, each by the model that can read it."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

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
        self.cache: VectorCache = _CentredCache(embedder, folder, scale)
        self._folder, self._scale, self._second = folder, scale, second

    def prepare(
        self, documents: Sequence[Document], reusable: Iterable[IndexedTool], progress: Progress | None
    ) -> tuple[list[IndexedTool], Unread]:
        """Prepare the documents. `progress` counts those that are not among the `reusable` tools."""
        tools = {tool.document: tool for tool in reusable}
        new = [document for document in documents if document not in tools]
        unread: list[Document] = []
        for start in range(0, len(new), _STEP):
            batch = new[start : start + _STEP]
            foreign = [document for document in batch if _has_foreign_text(document)] if self._second else []
            if self._second and foreign and (second := self._second.get(wait=True)):
                cache = _CentredCache(second.tool, self._folder, self._scale)
                tools |= {tool.document: tool for tool in self._with_second(foreign, cache)}
            else:
                unread += foreign
            if rest := [document for document in batch if document not in tools]:
                tools |= {tool.document: tool for tool in prepare(rest, self.cache, self.cache.encode)}
            if progress:
                progress(start + len(batch), len(new))
        return [tools[document] for document in documents], Unread(unread)

    def _with_second(self, documents: Sequence[Document], second: VectorCache) -> Iterator[IndexedTool]:
        """Choose the model for each example apart, so that one in another language changes nothing else of its tool."""

        def encode_examples(texts: Sequence[str]) -> Vectors:
            vectors = dict(zip(foreign := list(filter(foreign_share, texts)), second.encode(foreign), strict=True))
            rest = [text for text in texts if text not in vectors]
            vectors.update(zip(rest, self.cache.encode(rest), strict=True))
            return np.array([vectors[text] for text in texts])

        for is_foreign, cache_ in ((True, second), (False, self.cache)):
            if some := [document for document in documents if _is_foreign(document) == is_foreign]:
                yield from prepare(some, cache_, encode_examples)


class _CentredCache(VectorCache):
    """Stores the model's own vectors, which don't depend on what was measured of it."""

    def __init__(self, embedder: Embedder, folder: Path | None, scale: Scale) -> None:
        super().__init__(embedder, folder)
        self._scale = scale

    def encode(self, texts: Sequence[str]) -> Vectors:
        return self._scale.centred(super().encode(texts))


def _has_foreign_text(tool: Document) -> bool:
    return _is_foreign(tool) or any(map(foreign_share, tool.examples))


def _is_foreign(tool: Document) -> bool:
    """Tell whether a tool's own vector needs the second model. A name in ASCII is no sign: many are made-up words."""
    name = "" if tool.name.isascii() else tool.name
    return any(map(foreign_share, (tool.description, name, *tool.phrases)))
