"""Turn padded token ids into unit vectors in torch, with few kernels and no step that waits for the device."""

import torch
from torch import Tensor
from torch.nn import functional

from turnout_encoders.models.network import Network
from turnout_encoders.models.recipe import Recipe
from turnout_encoders.runtimes.buckets import PADDING
from turnout_encoders.types import Vectors

_MASKED = -30_000  # finite in half precision: a fused kernel may turn a block of infinities into NaN


class TorchNetwork:
    def __init__(self, network: Network, recipe: Recipe, device: str, dtype: torch.dtype) -> None:
        def put(array: Vectors, dtype: torch.dtype = dtype) -> Tensor:
            return torch.tensor(array, dtype=dtype, device=device)

        self._words, self._positions = put(network.words), put(network.positions)
        self._norm = put(network.norm.weight), put(network.norm.bias)
        self._layers = [[(put(weight), put(bias)) for weight, bias in layer] for layer in network.layers]
        self._attention_bias = None if network.attention_bias is None else put(network.attention_bias)
        self._heads, self._epsilon = network.heads, network.epsilon
        self._pooling, self._width = recipe.pooling, recipe.width
        self._dense = [
            (put(each.weight, torch.float32), None if each.bias is None else put(each.bias, torch.float32), each.tanh)
            for each in recipe.dense
        ]

    def __call__(self, ids: Tensor) -> Tensor:
        rows, length = ids.shape
        padding = ids == PADDING
        x = self._layer_norm(functional.embedding(ids.clamp(min=0), self._words) + self._positions[:length], self._norm)
        mask = torch.zeros_like(ids, dtype=x.dtype).masked_fill_(padding, _MASKED)[:, None, None, :]
        if self._attention_bias is not None:
            mask = mask + self._attention_bias[:, :, :length, :length]
        for qkv, attended, attended_norm, up, down, down_norm in self._layers:
            q, k, v = functional.linear(x, *qkv).view(rows, length, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).reshape(rows, length, -1)
            x = self._layer_norm(functional.linear(mixed, *attended) + x, attended_norm)
            x = self._layer_norm(functional.linear(functional.gelu(functional.linear(x, *up)), *down) + x, down_norm)
        vectors = self._pool(x, padding[:, :, None])
        for weight, bias, tanh in self._dense:
            vectors = functional.linear(vectors, weight, bias)
            vectors = vectors.tanh() if tanh else vectors
        return functional.normalize(vectors[:, : self._width])

    def _layer_norm(self, x: Tensor, affine: tuple[Tensor, Tensor]) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], *affine, self._epsilon)

    def _pool(self, x: Tensor, padding: Tensor) -> Tensor:
        if self._pooling == "cls":
            return x[:, 0].float()
        if self._pooling == "max":
            return x.masked_fill(padding, -torch.inf).amax(dim=1).float()
        return x.masked_fill(padding, 0).sum(dim=1, dtype=torch.float32) / (~padding).sum(dim=1)
