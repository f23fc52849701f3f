"""Load the second model, with the map from its vectors into the first model's space."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from turnout_encoders.config import SECOND_MODEL, EncoderConfig
from turnout_encoders.languages.lexicon import LEXICON
from turnout_encoders.languages.mapping import MAP, BilingualEmbedder, Map
from turnout_encoders.languages.second import Embedders
from turnout_encoders.models import hub, resolve
from turnout_encoders.runtimes.embedder import ModelRuntime, PromptedEmbedder, load_runtime
from turnout_encoders.runtimes.fetching import fetch_second
from turnout_encoders.search.vector_cache import VectorCache
from turnout_encoders.types import Embedder, Vectors, as_model_error

_WRITTEN = Path(__file__).parents[1] / "training" / "general" / "written"
_PENALTY = 0.3


class MappedModel:
    """The `Source` of a `SecondModel`, for these encoders of English."""

    def __init__(self, query: PromptedEmbedder, tool: PromptedEmbedder, config: EncoderConfig) -> None:
        self._query, self._tool, self._config = query, tool, config

    def on_disk(self) -> bool:
        return hub.is_cached(SECOND_MODEL)

    def load(self) -> Embedders:
        device = self._query.device
        fetch_second(self._config, device)
        with as_model_error(f"The model {SECOND_MODEL} can't be loaded"):
            runtime = load_runtime(resolve(SECOND_MODEL)[0], self._config, device, late=True)
            mapped = _Mapped(runtime)
            return Embedders(self._beside(self._query, mapped), self._beside(self._tool, mapped))

    def _beside(self, first: Embedder, mapped: "_Mapped") -> Embedder:
        if self._config.is_default:
            return BilingualEmbedder(first, mapped.encode, mapped.fingerprint)
        onward = onward_map(mapped, first, _english_texts(), self._config.cache)
        return BilingualEmbedder(first, lambda texts: onward(mapped.encode(texts)), mapped.fingerprint)


class _Mapped:
    """The second model as an `Embedder` in the default model's space."""

    def __init__(self, runtime: ModelRuntime) -> None:
        self._runtime, self._map = runtime, Map.read()
        packaged = hashlib.sha256(MAP.read_bytes() + LEXICON.read_bytes()).hexdigest()
        self.fingerprint, self.dimension = f"{SECOND_MODEL}+{packaged}", self._map.weights.shape[1]

    def encode(self, texts: Sequence[str]) -> Vectors:
        return self._map(self._runtime.encode(texts, ""))


def onward_map(source: Embedder, target: Embedder, texts: Sequence[str], cache: Path) -> Callable[[Vectors], Vectors]:
    """Fit an affine map from the default model's space into another English model's, by ridge regression.

    There are few texts, so it starts from as much of the identity as fits: most of it, for a model trained from ours.
    """
    sources, targets = (VectorCache(embedder, cache).encode(texts) for embedder in (source, target))
    source_mean, target_mean = sources.mean(axis=0), targets.mean(axis=0)
    sources, targets = sources - source_mean, targets - target_mean
    identity = np.eye(source.dimension, target.dimension)
    prior = identity * np.vdot(sources @ identity, targets) / np.vdot(sources, sources)
    gram = sources.T @ sources + _PENALTY * np.eye(source.dimension)
    weights = np.linalg.solve(gram, sources.T @ targets + _PENALTY * prior).astype(np.float32)

    def onward(vectors: Vectors) -> Vectors:
        mapped: Vectors = np.einsum("ni,io->no", vectors - source_mean, weights) + target_mean
        mapped /= np.linalg.norm(mapped, axis=1, keepdims=True)
        return mapped

    return onward


def _english_texts() -> list[str]:
    """List the model-written descriptions and requests that the package holds."""
    tables = (path.read_text(encoding="utf-8") for path in sorted(_WRITTEN.glob("*.tsv")))
    cells = (cell for table in tables for cell in table.replace("\t", "\n").splitlines())
    return [cell for cell in cells if " " in cell and "_" not in cell]  # all but the tools' names
