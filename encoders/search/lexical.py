"""BM25 over hashed terms."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from encoders.types import Vectors

Terms = NDArray[np.uint32]

K1, B = 1.2, 0.75


class LexicalIndex:
    def __init__(self, documents: Sequence[Terms]) -> None:
        self._size = len(documents)
        lengths = np.array([len(terms) for terms in documents])
        owners = np.repeat(np.arange(self._size, dtype=np.uint64), lengths)
        pairs, counts = np.unique(np.concatenate(documents).astype(np.uint64) << 32 | owners, return_counts=True)
        self._rows = (pairs & 0xFFFFFFFF).astype(np.int64)
        vocabulary, starts, spread = np.unique(pairs >> 32, return_index=True, return_counts=True)
        self._spans = {
            t: (s, s + n) for t, s, n in zip(vocabulary.tolist(), starts.tolist(), spread.tolist(), strict=True)
        }
        idf = np.log1p((self._size - spread + 0.5) / (spread + 0.5))
        saturation = K1 * (1 - B + B * lengths / max(lengths.mean(), 1))
        self._weights = (np.repeat(idf, spread) * counts / (counts + saturation[self._rows])).astype(np.float32)

    def scores(self, terms: Sequence[int]) -> Vectors:
        scores = np.zeros(self._size, np.float32)
        for term in dict.fromkeys(terms):
            if span := self._spans.get(term):
                np.add.at(scores, self._rows[span[0] : span[1]], self._weights[span[0] : span[1]])
        return scores / max(float(scores.max()), 8.0)
