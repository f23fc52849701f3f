"""Map one model's vectors into another's space, by regression on texts that both have encoded."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save

from turnout_encoders.languages.detection import foreign_share
from turnout_encoders.types import Embedder, Vectors, normalised

MAP = Path(__file__).with_name("map.safetensors")  # `make languages` writes it

_SHARPNESS = 2.5  # of the radial basis functions
_PENALTY = 0.2
_BLOCK = 4096  # rows whose features are held at a time
_ALL_FOREIGN = 0.9  # past this share, a text's English is not worth encoding


@dataclass(frozen=True, slots=True)
class Map:
    """Ridge regression on a vector and on its nearness to some landmarks, which lets the map bend."""

    landmarks: Vectors  # (count, in)
    weights: Vectors  # (in + count, out)

    @classmethod
    def fit(cls, sources: Vectors, targets: Vectors, landmarks: Vectors) -> Self:
        size = sources.shape[1] + len(landmarks)
        gram, moments = _PENALTY * np.eye(size), np.zeros((size, targets.shape[1]))
        for start in range(0, len(sources), _BLOCK):
            features = _features(sources[start : start + _BLOCK], landmarks)
            gram += features.T @ features
            moments += features.T @ targets[start : start + _BLOCK]
        return cls(landmarks, np.linalg.solve(gram, moments).astype(np.float32))

    @classmethod
    def read(cls, path: Path = MAP) -> Self:
        return cls(**{name: tensor.astype(np.float32) for name, tensor in load_file(path).items()})

    def write(self, path: Path) -> None:
        tensors = {"landmarks": self.landmarks, "weights": self.weights}
        path.write_bytes(save({name: np.ascontiguousarray(each, np.float16) for name, each in tensors.items()}))

    def __call__(self, vectors: Vectors) -> Vectors:
        # Unlike `@`, einsum starts no BLAS threads, and gives a vector the same result in any batch.
        near = np.einsum("ni,li->nl", vectors, self.landmarks)
        return normalised(np.einsum("nf,fo->no", np.hstack([vectors, _radial(near)]), self.weights))


class BilingualEmbedder:
    """Encodes English with the first model, and other languages with the second. Mixed text gets some of each."""

    def __init__(self, first: Embedder, second: Callable[[Sequence[str]], Vectors], identity: str) -> None:
        """`second` gives vectors in the first model's space, and `identity` changes whenever they would."""
        self._first, self._second = first, second
        self.fingerprint = hashlib.sha256(f"{first.fingerprint}\n{identity}".encode()).hexdigest()[:16]
        self.dimension = first.dimension

    def encode(self, texts: Sequence[str]) -> Vectors:
        shares = np.array([foreign_share(text) for text in texts], np.float32)
        shares[shares > _ALL_FOREIGN] = 1
        vectors = np.zeros((len(texts), self.dimension), np.float32)
        for encode, weights in ((self._first.encode, 1 - shares), (self._second, shares)):
            if rows := [row for row, weight in enumerate(weights) if weight]:
                vectors[rows] += weights[rows][:, None] * encode([texts[row] for row in rows])
        mixed = (shares > 0) & (shares < 1)  # the others keep their model's vector, to the last bit
        vectors[mixed] = normalised(vectors[mixed])
        return vectors


def _features(vectors: Vectors, landmarks: Vectors) -> Vectors:
    return np.hstack([vectors, _radial(vectors @ landmarks.T)])


def _radial(cosines: Vectors) -> Vectors:
    nearness: Vectors = np.exp(_SHARPNESS * (cosines - 1))
    return nearness
