"""How large each input of each linear map gets, which int8 needs to know.

In a trained transformer a few channels are tens of times larger than the rest, and the same ones for any text. So a
few sentences find them, whatever the model was trained for.
"""

from collections.abc import Sequence

import numpy as np

from turnout_encoders.models.network import Affine, Network
from turnout_encoders.types import Vectors

SENTENCES = (
    "Please find the open invoices for customer 1182, and e-mail a summary to the finance team.",
    "list pods",
    "What will the weather be like in Paris tomorrow?",
)


def input_peaks(network: Network, texts: Sequence[Sequence[int]]) -> list[Vectors]:
    """For each linear map, in the order that they run: the largest magnitude on each of its input channels."""
    return [np.max(peaks, axis=0) for peaks in zip(*(_peaks(network, ids) for ids in texts), strict=True)]


def _peaks(network: Network, ids: Sequence[int]) -> list[Vectors]:
    peaks, length = [], len(ids)

    def linear(x: Vectors, affine: Affine) -> Vectors:
        peaks.append(np.abs(x).max(axis=0))
        return x @ affine.weight.T + affine.bias

    def norm(x: Vectors, affine: Affine) -> Vectors:
        centred = x - x.mean(axis=1, keepdims=True)
        scaled: Vectors = centred / np.sqrt(x.var(axis=1, keepdims=True) + network.epsilon)
        return scaled * affine.weight + affine.bias

    x = norm(network.words[list(ids)] + network.positions[:length], network.norm)
    for layer in network.layers:
        q, k, v = linear(x, layer.qkv).reshape(length, 3, network.heads, -1).transpose(1, 2, 0, 3)
        scores = q @ k.transpose(0, 2, 1) / q.shape[-1] ** 0.5
        if network.attention_bias is not None:
            scores += network.attention_bias[0, :, :length, :length]
        weights = np.exp(scores - scores.max(axis=2, keepdims=True))
        mixed = (weights / weights.sum(axis=2, keepdims=True) @ v).transpose(1, 0, 2).reshape(length, -1)
        x = norm(x + linear(mixed, layer.attended), layer.attended_norm)
        inner = linear(x, layer.up)
        inner *= 0.5 + 0.5 * np.tanh(0.851 * inner)  # close enough to GELU for finding peaks
        x = norm(x + linear(inner, layer.down), layer.down_norm)
    return peaks
