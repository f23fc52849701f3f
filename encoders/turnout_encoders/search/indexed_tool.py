"""Do the part of indexing that depends on one tool alone, and so carries over to the next catalog version."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from turnout_encoders.search.terms import Terms, terms
from turnout_encoders.search.texts import views
from turnout_encoders.search.vector_cache import VectorCache
from turnout_encoders.types import Document

UNIT = 2**14  # vectors are held as int16, half the size of float32 and, unlike float16, quick to multiply


@dataclass(frozen=True, slots=True)
class IndexedTool:
    document: Document
    vector: NDArray[np.int16]
    terms: Terms
    coherence: float  # the cosine between its name and its description


def prepare(documents: Sequence[Document], cache: VectorCache) -> list[IndexedTool]:
    viewed = [views(document) for document in documents]
    texts, weights = zip(*chain.from_iterable(viewed), strict=True)
    encoded = cache.encode(texts)
    firsts = np.cumsum([0, *map(len, viewed[:-1])])  # the row of each tool's name, which its description follows
    coherences = np.vecdot(encoded[firsts], encoded[firsts + 1]).tolist()
    sums = np.add.reduceat(encoded * np.array(weights, np.float32)[:, None], firsts)
    vectors = (sums * (UNIT / np.linalg.norm(sums, axis=1, keepdims=True))).round().astype(np.int16)
    return [
        # A tool without a description has nothing for its name to agree with.
        IndexedTool(document, vector, _terms(document), coherence if document.description.strip() else 0.0)
        for document, vector, coherence in zip(documents, vectors, coherences, strict=True)
    ]


def _terms(tool: Document) -> Terms:
    return terms(tool.name, tool.description, tool.source, *tool.tags, *tool.examples, *chain(*tool.parameters))
