"""Read the steps that a sentence-transformers folder prescribes, without that library."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from tokenizers import Tokenizer, normalizers

from turnout_encoders.models.child_tokenizer import ChildTokenizer
from turnout_encoders.models.tensors import read_tensors
from turnout_encoders.types import Vectors

_POOLING_FLAGS = {"pooling_mode_cls_token": "cls", "pooling_mode_mean_tokens": "mean", "pooling_mode_max_tokens": "max"}
_IS_TANH = {"torch.nn.modules.activation.Tanh": True, "torch.nn.modules.linear.Identity": False}
_CHARACTERS_PER_TOKEN = 32  # far above any real text's: what lies beyond would be tokenised only to be cut off


class Unsupported(Exception):
    """The model needs a step that only sentence-transformers itself can run."""


@dataclass(frozen=True, slots=True)
class Dense:
    weight: Vectors  # (out, in)
    bias: Vectors | None
    tanh: bool


@dataclass(frozen=True, slots=True)
class Recipe:
    """Tokenise, run the transformer in `folder`, pool, apply each of `dense`, cut to `width`, normalise."""

    folder: Path
    tokenizer: Tokenizer | ChildTokenizer
    max_length: int
    pooling: str  # cls, mean or max
    dense: tuple[Dense, ...]
    width: int | None

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        cut = [without_surrogates(text[: self.max_length * _CHARACTERS_PER_TOKEN]) for text in texts]
        if isinstance(self.tokenizer, ChildTokenizer):
            return self.tokenizer.ids(cut)
        if len(cut) < 16:  # not worth waking the tokenizer's threads
            return [self.tokenizer.encode(text).ids for text in cut]
        return [encoding.ids for encoding in self.tokenizer.encode_batch_fast(cut)]


def without_surrogates(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and tokenizers refuse."""
    return text.encode(errors="replace").decode()


def read_json(path: Path) -> Any:
    """Read a configuration file. Most are optional, so a missing one is empty."""
    return json.loads(path.read_bytes()) if path.is_file() else {}


def read_prompt(folder: Path, role: Literal["query", "tool"]) -> str:
    """Read the text that goes before each query, or before each of a tool's texts."""
    config = read_json(folder / "config_sentence_transformers.json")
    prompts = config.get("prompts") or {}
    names = ["query"] if role == "query" else ["document", "passage", "corpus"]
    return next((prompts[name] for name in (*names, config.get("default_prompt_name")) if prompts.get(name)), "")


def read_recipe(folder: Path, *, late: bool = False) -> Recipe:
    """Read the recipe. `late` says that searches are running, which building its tokenizer must not stall."""
    bare_transformer = [{"type": "Transformer", "path": ""}, {"type": "Pooling", "path": "1_Pooling"}]
    modules = read_json(folder / "modules.json") or bare_transformer
    while modules[-1]["type"].rpartition(".")[2] == "Normalize":
        modules.pop()
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    if kinds[:2] != ["Transformer", "Pooling"] or set(kinds[2:]) - {"Dense"}:
        raise Unsupported(f"the modules {kinds}")
    transformer, pooling, *dense = (folder / module["path"] for module in modules)
    build_tokenizer = partial(_tokenizer, transformer, max_length := _max_length(transformer))
    return Recipe(
        folder=transformer,
        tokenizer=ChildTokenizer(build_tokenizer) if late else build_tokenizer(),
        max_length=max_length,
        pooling=_pooling(read_json(pooling / "config.json")),
        dense=tuple(map(_dense, dense)),
        width=read_json(folder / "config_sentence_transformers.json").get("truncate_dim"),
    )


def _max_length(folder: Path) -> int:
    config = read_json(folder / "sentence_bert_config.json")
    if not (folder / "tokenizer.json").is_file():
        raise Unsupported("a tokenizer without tokenizer.json")
    if any(config.get(key) for key in ("query_length", "document_length", "processing_kwargs")):
        raise Unsupported("tokenizer options")
    max_length: int = config.get("max_seq_length") or min(
        read_json(folder / "tokenizer_config.json").get("model_max_length", 512),
        read_json(folder / "config.json").get("max_position_embeddings", 512),
    )
    return max_length


def _tokenizer(folder: Path, max_length: int) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_length)
    if read_json(folder / "sentence_bert_config.json").get("do_lower_case"):
        tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase(), *filter(None, [tokenizer.normalizer])])
    return tokenizer


def _pooling(config: dict[str, Any]) -> str:
    flagged = [_POOLING_FLAGS.get(key, key) for key, on in config.items() if key.startswith("pooling_mode_") and on]
    mode = config.get("pooling_mode") or "+".join(flagged) or "mean"
    if mode not in _POOLING_FLAGS.values() or not config.get("include_prompt", True):
        raise Unsupported(f"the pooling {mode}")
    return str(mode)


def _dense(folder: Path) -> Dense:
    config = read_json(folder / "config.json")
    tanh = _IS_TANH.get(config.get("activation_function"))
    if tanh is None or config.get("use_residual") or not (folder / "model.safetensors").is_file():
        raise Unsupported(f"the dense layer {folder.name}")
    tensors = read_tensors(folder / "model.safetensors")
    return Dense(tensors["linear.weight"], tensors.get("linear.bias"), tanh)
