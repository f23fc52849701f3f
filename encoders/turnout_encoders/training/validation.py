"""Score the encoders as they would serve: through the engine, with its lexical fusion."""

from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor

from turnout_encoders.runtimes.devices import choose_nearest
from turnout_encoders.search import Engine
from turnout_encoders.search.scale import measure_scale
from turnout_encoders.training.tower import Tower
from turnout_encoders.training.types import Example
from turnout_encoders.types import Document, EncoderError, Progress, Query, Vectors

_BATCH = 256  # queries


class TowerEmbedder:
    """A tower between two steps, as an `Embedder` that encodes no text twice."""

    fingerprint = "training"

    def __init__(self, tower: Tower) -> None:
        self._tower = tower
        self._vectors: dict[str, Tensor] = {}
        self.dimension = tower.dimension

    def embed(self, texts: Sequence[str]) -> Tensor:
        if new := [text for text in texts if text not in self._vectors]:
            with torch.no_grad():
                self._vectors.update(zip(new, self._tower.embed(new), strict=True))
        return torch.stack([self._vectors[text] for text in texts])

    def encode(self, texts: Sequence[str]) -> Vectors:
        return self.embed(texts).cpu().numpy()


def validate(
    query: TowerEmbedder,
    tool: TowerEmbedder,
    documents: Sequence[Document],
    examples: Sequence[Example],
    progress: Progress,
) -> tuple[float, float]:
    """Return hit@1 and MRR@10."""
    total = len(documents) + len(examples)
    engine = Engine(query, tool, None, choose_nearest("cpu"), measure_scale(query, tool))
    engine.load("tools", documents, lambda done, texts: progress(len(documents) * done // max(texts, 1), total))
    reciprocal_ranks: list[float] = []
    for start in range(0, len(examples), _BATCH):
        batch = examples[start : start + _BATCH]
        answers = engine.search([("tools", Query(example.text, k=10)) for example in batch])
        for example, found in zip(batch, answers, strict=True):
            if isinstance(found, EncoderError):
                raise found
            right = [1 / rank for rank, hit in enumerate(found.hits, 1) if hit.id in example.tools]
            reciprocal_ranks.append(max(right, default=0.0))
        progress(len(documents) + len(reciprocal_ranks), total)
    return fmean(rank == 1 for rank in reciprocal_ranks), fmean(reciprocal_ranks)
