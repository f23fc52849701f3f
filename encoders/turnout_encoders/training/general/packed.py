"""The whole transformer in training, with sequence packing so that no time goes on padding."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModel

from turnout_encoders.models import Model
from turnout_encoders.models.recipe import read_recipe
from turnout_encoders.types import Vectors

ROW = 64  # tokens in a packed row, and so in the longest text


class PackedTower:
    """A transformer of which only the layers' matrices learn. They are kept in fp32, and run in `dtype`."""

    def __init__(self, base: Model, dtype: torch.dtype) -> None:
        self._recipe = read_recipe(base.folder)
        self._dtype = dtype
        self._model: Any = AutoModel.from_pretrained(base.folder, attn_implementation="eager").eval()
        self._model.requires_grad_(False)
        layers = self._model.encoder.named_parameters("encoder")
        self._running = {name: weight.requires_grad_() for name, weight in layers if weight.dim() == 2}
        self._start = {name: weight.detach().clone() for name, weight in self._running.items()}
        self.weights = {name: weight.clone() for name, weight in self._start.items()}
        self._model.to(dtype)

    def tokenize(self, texts: Sequence[str], limit: int = ROW) -> list[list[int]]:
        return [[*tokens[: limit - 1], separator] for *tokens, separator in self._recipe.tokenize(texts)]

    def embed(self, texts: Sequence[Sequence[int]]) -> Tensor:
        """Encode each text as the L2-normalised mean of its tokens, which attend only to their own text."""
        ids, positions, owners = torch.from_numpy(_pack(texts))
        apart = (owners[:, :, None] != owners[:, None, :])[:, None]
        mask = torch.zeros(apart.shape, dtype=self._dtype).masked_fill(apart, -1e4)
        tokens = self._model(ids, mask, torch.zeros_like(ids), positions).last_hidden_state.float().flatten(0, 1)
        sums = torch.zeros(len(texts) + 1, tokens.shape[1]).index_add(0, owners.flatten(), tokens)
        return torch.nn.functional.normalize(sums[:-1])

    def descend(self, loss: Tensor, optimiser: torch.optim.Optimizer) -> None:
        gradients = torch.autograd.grad(loss, list(self._running.values()))
        for weight, gradient in zip(self.weights.values(), gradients, strict=True):
            weight.grad = gradient.float()
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0)
        optimiser.step()
        for name, weight in self.weights.items():
            self._running[name].data.copy_(weight)

    def changes(self) -> dict[str, Vectors]:
        return {name: (weight - self._start[name]).numpy() for name, weight in self.weights.items()}


def _pack(texts: Sequence[Sequence[int]]) -> np.ndarray:
    """Pack texts into rows, by first-fit decreasing.

    Returns three planes: each token's id, its position in its text, and that text's number. Padding has the number
    after the last.
    """
    packed = np.zeros((3, len(texts), ROW), np.int64)
    packed[2] = len(texts)
    used = np.zeros(len(texts), int)
    for number in sorted(range(len(texts)), key=lambda number: -len(texts[number])):
        length = len(texts[number])
        row = np.argmax(used + length <= ROW)
        packed[:, row, used[row] : used[row] + length] = texts[number], range(length), [number] * length
        used[row] += length
    return packed[:, : np.count_nonzero(used)]
