"""Fit texts of any number and length into the few shapes that CUDA graphs were captured for."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]

PADDING = -1
MAX_ROWS = 256
_ROWS = (1, 2, 4, 8, 16, 32, 64, 128, MAX_ROWS)
_LENGTHS = (16, 32, 48, 64, 96, 128, 256, 512, 1024, 2048, 4096)
_MAX_TOKENS = 16_384  # in one launch, which bounds the graphs' shared memory
_FREE_TOKENS = 2048  # up to about here a launch's cost is its kernels' fixed cost, so padding beats a second one


class Buckets:
    def __init__(self, max_length: int) -> None:
        self._lengths = [length for length in _LENGTHS if length < max_length] + [max_length]

    def shapes(self) -> list[tuple[int, int]]:
        """List every (rows, length) that `batches` can give, largest first."""
        shapes = [(rows, length) for length in self._lengths for rows in _rows_for(length)]
        return sorted(shapes, key=lambda shape: -shape[0] * shape[1])

    def batches(self, texts: Sequence[Sequence[int]]) -> Iterator[tuple[list[int], Ids]]:
        """Yield each batch's places in `texts` and its padded token ids, longest first. Further rows are filler."""
        order = sorted(range(len(texts)), key=lambda place: len(texts[place]))
        buckets = [bisect_left(self._lengths, len(texts[place])) for place in order]
        end = len(order)
        while end:
            length = self._lengths[buckets[end - 1]]
            same_length = end - bisect_left(buckets, buckets[end - 1])
            sizes = _rows_for(length)
            free_rows = max((size for size in sizes if size * length <= _FREE_TOKENS), default=1)
            wanted = max(same_length, min(end, free_rows))
            rows = next((size for size in sizes if size >= wanted), sizes[-1])
            places = order[max(end - rows, 0) : end]  # shorter texts take the rows that are left over
            ids = filler(rows, length)
            for row, place in enumerate(places):
                ids[row, : len(texts[place])] = texts[place]
            yield places, ids
            end -= len(places)


def filler(rows: int, length: int) -> Ids:
    """Make a batch of padding. Each row has one token, because attention over none gives NaN."""
    ids = np.full((rows, length), PADDING, np.int64)
    ids[:, 0] = 0
    return ids


def _rows_for(length: int) -> list[int]:
    return [rows for rows in _ROWS if rows == 1 or rows * length <= _MAX_TOKENS]
