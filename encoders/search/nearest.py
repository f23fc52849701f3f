"""The rows of a matrix that are nearest to a query."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from encoders.types import Vectors

Rows = NDArray[np.int64]
Mask = NDArray[np.bool_]

MAX_K = 2048  # a GPU index's limit


class Nearest(Protocol):
    """An immutable inner-product index. It may be approximate: what it finds is scored again exactly."""

    def search(self, queries: Vectors, k: int, allowed: Mask | None = None) -> Rows:
        """For each query up to `k` of the allowed rows, in any order, padded with -1."""


class FaissNearest:
    def __init__(self, vectors: Vectors) -> None:
        import faiss

        self._faiss = faiss
        self._index = faiss.IndexFlatIP(vectors.shape[1])
        self._index.add(vectors)

    def search(self, queries: Vectors, k: int, allowed: Mask | None = None) -> Rows:
        faiss = self._faiss
        faiss.omp_set_num_threads(1)  # a setting of the calling thread
        parameters = None
        if allowed is not None:
            bits = np.packbits(allowed, bitorder="little")
            parameters = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits))
        rows: Rows = self._index.search(queries, k, params=parameters)[1]
        return rows
