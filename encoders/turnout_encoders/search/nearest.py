"""Find the rows of a matrix that are nearest to a query."""

import numpy as np

from turnout_encoders.types import Mask, Rows, Vectors

MAX_K = 2048  # a GPU index's limit
_TRAINING_ROWS = 512  # for 16 centroids at a time


class FaissNearest:
    """A SIMD scan of 4-bit product quantization (PQ) codes, one for every four dimensions.

    Unlike HNSW it is quick enough to build that a changed catalog simply gets a new one, and a filter costs it
    no recall.
    """

    def __init__(self, vectors: Vectors) -> None:
        import faiss

        faiss.omp_set_num_threads(1)  # a setting of the calling thread
        dimension = vectors.shape[1]
        width = max(width for width in (1, 2, 3, 4) if dimension % width == 0)
        self._index = faiss.IndexPQFastScan(dimension, dimension // width, 4, faiss.METRIC_INNER_PRODUCT)
        self._index.pq.cp.niter = 8
        self._index.pq.cp.min_points_per_centroid = 1
        self._index.train(vectors[:: max(1, len(vectors) // _TRAINING_ROWS)])
        self._index.add(vectors)
        self._faiss = faiss
        self._takes_filters = tuple(map(int, faiss.__version__.split(".")[:2])) >= (1, 16)

    def search(self, queries: Vectors, k: int, allowed: Mask | None = None) -> Rows:
        faiss = self._faiss
        faiss.omp_set_num_threads(1)
        if allowed is not None and not self._takes_filters:
            return np.array([self._post_filter(query, k, allowed) for query in queries])
        parameters = None
        if allowed is not None:
            bits = np.packbits(allowed, bitorder="little")
            parameters = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits))
        rows: Rows = self._index.search(queries, k, params=parameters)[1]
        return rows

    def _post_filter(self, query: Vectors, k: int, allowed: Mask) -> Rows:
        """Fetch ever more rows until `k` of them are allowed, since an older fast scan takes no filter."""
        depth = 2 * k * len(allowed) // max(int(np.count_nonzero(allowed)), 1)
        while True:
            [rows] = self.search(query[None], min(depth, len(allowed)))
            kept: Rows = rows[allowed[rows] & (rows >= 0)][:k]
            if len(kept) == k or depth >= len(allowed):
                return np.pad(kept, (0, k - len(kept)), constant_values=-1)
            depth *= 4
