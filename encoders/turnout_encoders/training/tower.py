"""One encoder in training. Its lower layers are frozen, so they run once for a text, however often it is seen."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import SentenceTransformer
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from turnout_encoders.models import Model
from turnout_encoders.models.loading import load_whole
from turnout_encoders.models.recipe import without_surrogates
from turnout_encoders.training.types import Hyperparameters, TrainingError
from turnout_encoders.types import ModelError, as_model_error

CACHE_BYTES = 2 << 30  # of frozen layers' outputs; texts past it run through every layer each time
ACTIVATION_BUDGET = 16_000_000  # tokens x width x layers held for the backward pass: about 1.3 GB
# (tokens, padding) in one pass. A CPU pays for every token; a GPU pays for every pass.
CHUNK_LIMITS = {"cpu": (1024, 64), "cuda": (16_384, 4096)}
_PROBES = ("a short text", "one that is a little longer")


class Tower:
    def __init__(self, base: Model, prompt: str, hyperparameters: Hyperparameters, device: str) -> None:
        self._model: Any = _load(base, hyperparameters.pooling, device)
        self._prompt = prompt
        self.device = torch.device(device)
        self._stack, self._attribute = _find_layers(self._model, base)
        self._top = getattr(self._stack, self._attribute)[-hyperparameters.layers :]
        self._model.eval().requires_grad_(False)  # no dropout: the frozen layers must repeat themselves
        self.parameters: list[nn.Parameter] = list(self._top.requires_grad_(True).parameters())
        self._lengths: dict[str, int] = {}
        self._cache: dict[str, Tensor] = {}
        self._cache_bytes_left = CACHE_BYTES
        self._activations = 0
        self._kept: dict[str, Tensor] = {}
        with torch.no_grad():
            whole = self.embed(_PROBES)
            self.dimension = whole.shape[1]
            if not self._can_skip_layers(whole):
                self._cache, self._cache_bytes_left = {}, 0

    @property
    def full(self) -> bool:
        """Whether as many activations wait for a backward pass as memory should hold."""
        return self._activations > ACTIVATION_BUDGET

    def release(self) -> None:
        """Note that the backward pass has freed the activations."""
        self._activations = 0

    def embed(self, texts: Sequence[str]) -> Tensor:
        """Encode one or more texts as L2-normalised rows."""
        rows: dict[str, Tensor] = {}
        for chunk in self._chunks(list(dict.fromkeys(texts))):
            # Read here: a checkpointed pass must take the same path when it is run again.
            states = [self._cache[text] for text in chunk] if chunk[0] in self._cache else None
            if not torch.is_grad_enabled():
                vectors = self._forward(chunk, states)
            elif self.full:
                vectors = checkpoint(self._forward, chunk, states, use_reentrant=False)
            else:
                vectors = self._forward(chunk, states)
                self._activations += len(chunk) * self._lengths[chunk[-1]] * self.dimension * len(self._top)
            rows.update(zip(chunk, vectors, strict=True))
        vectors = torch.stack([rows[text] for text in texts])
        if not vectors.norm(dim=1).gt(0.5).all():  # an overflow gives NaN, or 0 once normalised
            raise TrainingError("Training diverged: try a lower learning rate.")
        return vectors

    def keep(self) -> None:
        """Remember the present weights, for `save_kept`."""
        self._kept = {name: weights.clone() for name, weights in self._top.state_dict().items()}

    def save_kept(self, folder: Path) -> None:
        self._top.load_state_dict(self._kept)
        self._model.save(str(folder), create_model_card=False)

    def _chunks(self, texts: Sequence[str]) -> Iterator[list[str]]:
        """Group the texts by length, shortest first. In a chunk, either all are cached or none is."""
        if new := [text for text in texts if text not in self._lengths]:
            self._lengths.update(zip(new, self._features(new)["attention_mask"].sum(1).tolist(), strict=True))
        max_tokens, max_padding = CHUNK_LIMITS[self.device.type]
        for cached in (True, False):
            group = [text for text in texts if (text in self._cache) == cached]
            chunk: list[str] = []
            tokens = 0
            for text in sorted(group, key=self._lengths.__getitem__):
                length = self._lengths[text]
                padding = length * len(chunk) - tokens
                if chunk and (length * (len(chunk) + 1) > max_tokens or padding > max_padding):
                    yield chunk
                    chunk, tokens = [], 0
                chunk.append(text)
                tokens += length
            if chunk:
                yield chunk

    def _features(self, texts: Sequence[str]) -> dict[str, Any]:
        features = self._model.preprocess([without_surrogates(text) for text in texts], prompt=self._prompt)
        return {name: value.to(self.device) if torch.is_tensor(value) else value for name, value in features.items()}

    def _forward(self, texts: Sequence[str], states: Sequence[Tensor] | None) -> Tensor:
        """Run the top layers on the frozen layers' cached `states`. Without those, run all layers and cache them."""
        features = self._features(texts)
        mask = features["attention_mask"].bool()

        def remember(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
            for text, padded, tokens in zip(texts, inputs[0] if inputs else (), mask, strict=False):
                if self._cache_bytes_left > 0 and text not in self._cache:
                    self._cache[text] = padded[tokens]
                    self._cache_bytes_left -= self._cache[text].nbytes

        def recall(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            padded = torch.zeros_like(inputs[0])
            padded[mask] = torch.cat(list(states or ()))
            return padded, *inputs[1:]

        with self._top[0].register_forward_pre_hook(recall if states else remember), self._top_only(bool(states)):
            return nn.functional.normalize(self._model(features)["sentence_embedding"])

    @contextmanager
    def _top_only(self, wanted: bool) -> Iterator[None]:
        layers = getattr(self._stack, self._attribute)
        setattr(self._stack, self._attribute, self._top if wanted else layers)
        try:
            yield
        finally:
            setattr(self._stack, self._attribute, layers)

    def _can_skip_layers(self, whole: Tensor) -> bool:
        """Check that cached states give the same vectors. Not in T5, whose first layer makes all the position bias."""
        try:
            return torch.allclose(self.embed(_PROBES), whole, atol=1e-5)
        except Exception:
            return False


def _load(base: Model, pooling: str | None, device: str) -> SentenceTransformer:
    with as_model_error(f"The model {base.name} can't be loaded for training"):
        model = load_whole(base, device).float()
        if pooling:
            old: Any = model[1]
            model[1] = type(old)(old.embedding_dimension, pooling, old.include_prompt)
    return model


def _find_layers(model: Any, base: Model) -> tuple[nn.Module, str]:
    """Find the module that holds the list of layers, and the list's name in it."""
    for module in model[0].auto_model.modules():
        for name, child in module.named_children():
            if isinstance(child, nn.ModuleList):
                return module, name
    raise ModelError(f"The model {base.name} can't be trained: it has no stack of transformer layers.")
