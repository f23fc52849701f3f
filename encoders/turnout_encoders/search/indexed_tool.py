"""Do the part of indexing that depends on one tool alone, and so carries over to the next catalog version."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from turnout_encoders.search.terms import Terms, terms
from turnout_encoders.search.texts import examples, views
from turnout_encoders.search.vector_cache import VectorCache
from turnout_encoders.types import Document, Vectors

UNIT = 2**14  # vectors are held as int16, half the size of float32 and, unlike float16, quick to multiply
MAX_BODY = 100_000  # characters of a skill that are searched
_NO_TERMS = terms("")


@dataclass(frozen=True, slots=True)
class IndexedTool:
    document: Document
    vector: NDArray[np.int16]
    terms: Terms
    coherence: float  # the cosine between its name and its description
    examples: tuple[NDArray[np.int16], ...]  # a vector for each
    body: Terms  # of a skill


def prepare(
    documents: Sequence[Document], cache: VectorCache, encode_examples: Callable[[Sequence[str]], Vectors]
) -> list[IndexedTool]:
    viewed = [views(document) for document in documents]
    texts, weights = zip(*chain.from_iterable(viewed), strict=True)
    encoded = cache.encode(texts)
    firsts = np.cumsum([0, *map(len, viewed[:-1])])  # the row of each tool's name, which its description follows
    coherences = np.vecdot(encoded[firsts], encoded[firsts + 1]).tolist()
    vectors = _in_units(np.add.reduceat(encoded * np.array(weights, np.float32)[:, None], firsts))
    given = [examples(document) for document in documents]
    example_vectors = iter(_in_units(encode_examples([*chain(*given)])) if any(given) else ())
    return [
        IndexedTool(
            document,
            vector,
            _terms(document),
            coherence if document.description.strip() else 0.0,  # or its name has nothing to agree with
            tuple(islice(example_vectors, len(own))),
            terms(document.instructions[:MAX_BODY]) if document.instructions else _NO_TERMS,
        )
        for document, vector, coherence, own in zip(documents, vectors, coherences, given, strict=True)
    ]


def _in_units(vectors: Vectors) -> NDArray[np.int16]:
    scaled: Vectors = vectors * (UNIT / np.linalg.norm(vectors, axis=1, keepdims=True))
    return scaled.round().astype(np.int16)


def _terms(tool: Document) -> Terms:
    return terms(tool.name, tool.description, tool.source, *tool.tags, *tool.phrases, *chain(*tool.parameters))
