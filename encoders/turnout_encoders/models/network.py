"""Read the weights of a BERT-shaped transformer, in one form for every family and runtime."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from turnout_encoders.models.difference import read_difference
from turnout_encoders.models.recipe import Unsupported, read_json
from turnout_encoders.models.tensors import read_tensors
from turnout_encoders.types import Vectors


class _TensorNames(NamedTuple):
    """Where a family keeps a layer's tensors."""

    layer: str = "encoder.layer"
    qkv: tuple[str, ...] = ("attention.self.query", "attention.self.key", "attention.self.value")
    attended: str = "attention.output.dense"
    attended_norm: str = "attention.output.LayerNorm"
    up: str = "intermediate.dense"
    down: str = "output.dense"
    down_norm: str = "output.LayerNorm"
    first_position: int = 0


FAMILIES = {
    "bert": _TensorNames(),
    "roberta": _TensorNames(first_position=2),
    "xlm-roberta": _TensorNames(first_position=2),
    "mpnet": _TensorNames(
        qkv=("attention.attn.q", "attention.attn.k", "attention.attn.v"),
        attended="attention.attn.o",
        attended_norm="attention.LayerNorm",
        first_position=2,
    ),
    "distilbert": _TensorNames(
        layer="transformer.layer",
        qkv=("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        attended="attention.out_lin",
        attended_norm="sa_layer_norm",
        up="ffn.lin1",
        down="ffn.lin2",
        down_norm="output_layer_norm",
    ),
}


class Affine(NamedTuple):
    weight: Vectors  # (out, in) of a linear map, or a layer norm's gain
    bias: Vectors


class Layer(NamedTuple):
    qkv: Affine
    attended: Affine
    attended_norm: Affine
    up: Affine
    down: Affine
    down_norm: Affine


@dataclass(frozen=True, slots=True)
class Network:
    words: Vectors  # (vocabulary, hidden)
    positions: Vectors  # (max length, hidden), with the first token type's embedding added
    norm: Affine
    layers: tuple[Layer, ...]
    heads: int
    epsilon: float
    attention_bias: Vectors | None  # (1, heads, max length, max length)


def read_network(folder: Path, max_length: int, difference: Path | None = None) -> Network:
    config = read_json(folder / "config.json")
    family = config.get("model_type")
    if (
        family not in FAMILIES
        or config.get("hidden_act", config.get("activation")) != "gelu"
        or config.get("position_embedding_type", "absolute") != "absolute"
        or config.get("is_decoder")
        or config.get("auto_map")
    ):
        raise Unsupported(f"the architecture {family}")
    names, tensors = FAMILIES[family], _tensors(folder / "model.safetensors")
    tensors |= {name: tensors[name] + change for name, change in read_difference(difference).items()}

    def affine(*parts: str) -> Affine:
        weights, biases = [tensors[f"{part}.weight"] for part in parts], [tensors[f"{part}.bias"] for part in parts]
        return Affine(np.concatenate(weights), np.concatenate(biases))

    def layer(prefix: str) -> Layer:
        rest = (names.attended, names.attended_norm, names.up, names.down, names.down_norm)
        return Layer(affine(*(prefix + name for name in names.qkv)), *(affine(prefix + name) for name in rest))

    try:
        positions = tensors["embeddings.position_embeddings.weight"][names.first_position :][:max_length]
        if (types := tensors.get("embeddings.token_type_embeddings.weight")) is not None:
            positions = positions + types[0]
        by_distance = tensors.get("encoder.relative_attention_bias.weight")
        depth = config.get("num_hidden_layers") or config["n_layers"]
        return Network(
            words=tensors["embeddings.word_embeddings.weight"],
            positions=positions,
            norm=affine("embeddings.LayerNorm"),
            layers=tuple(layer(f"{names.layer}.{number}.") for number in range(depth)),
            heads=config.get("num_attention_heads") or config["n_heads"],
            epsilon=config.get("layer_norm_eps", 1e-12),
            attention_bias=None if by_distance is None else _attention_bias(by_distance, max_length),
        )
    except KeyError as error:
        raise Unsupported(f"weights without {error}") from error


def _tensors(path: Path) -> dict[str, Vectors]:
    if not path.is_file():
        raise Unsupported("weights that are not in one safetensors file")
    tensors = read_tensors(path)
    # A checkpoint saved with a task's head has the family's name before each of the transformer's tensors.
    prefix = next((name.partition("embeddings.")[0] for name in tensors if "embeddings.word_" in name), "")
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items()}


def _attention_bias(by_distance: Vectors, length: int) -> Vectors:
    """Expand MPNet's relative position bias: 16 buckets each way, one a token up to 8, then logarithmic up to 128."""
    offset = np.arange(length)[None, :] - np.arange(length)[:, None]
    distance = np.abs(offset)
    far = np.minimum(8 + 2 * np.log2(np.maximum(distance, 8) / 8), 15).astype(int)
    bucket = 16 * (offset > 0) + np.where(distance < 8, distance, far)
    return np.ascontiguousarray(by_distance[bucket].transpose(2, 0, 1)[None])
