"""Choosing the runtime for a model, and giving it a role."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from turnout_base.extras import missing_extra
from turnout_encoders.config import EncoderConfig
from turnout_encoders.models import Model, resolve
from turnout_encoders.models.recipe import Unsupported, read_prompts
from turnout_encoders.runtimes.devices import choose_device, choose_nearest
from turnout_encoders.search import Engine
from turnout_encoders.types import ModelError, Vectors


class ModelRuntime(Protocol):
    description: str
    workers: int  # threads that should search at once
    max_batch: int  # queries that each should take at a time

    def encode(self, texts: Sequence[str], prompt: str) -> Vectors:
        """One L2-normalised row for each of one or more texts. Safe to call from several threads."""


@dataclass(frozen=True, slots=True)
class PromptedEmbedder:
    """A loaded model as the encoder of queries, or of tools."""

    runtime: ModelRuntime
    prompt: str
    fingerprint: str
    dimension: int
    device: str  # cpu, or a CUDA device as torch names it

    def encode(self, texts: Sequence[str]) -> Vectors:
        return self.runtime.encode(texts, self.prompt) if len(texts) else np.empty((0, self.dimension), np.float32)


def load_embedders(config: EncoderConfig) -> tuple[PromptedEmbedder, PromptedEmbedder]:
    """The query encoder and the tool encoder, which share their weights if they are one model."""
    device = choose_device(config.device)
    runtimes: dict[str, ModelRuntime] = {}
    embedders = []
    name = config.model
    try:
        for role, model in enumerate(resolve(config.model, config.tool_model)):
            name = model.name
            if model.identity not in runtimes:
                runtimes[model.identity] = _runtime(model, config, device)
            runtime, prompt = runtimes[model.identity], read_prompts(model.folder)[role]
            identity = model.space if model.space and role == 0 else model.identity
            fingerprint = hashlib.sha256(f"{identity}\n{prompt}".encode()).hexdigest()[:16]
            dimension = runtime.encode(["warm up"], prompt).shape[1]
            embedders.append(PromptedEmbedder(runtime, prompt, fingerprint, dimension, device))
    except ModelError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise ModelError(f"The model {name} can't be loaded: {cause}.") from error
    query, tool = embedders
    if query.dimension != tool.dimension:
        raise ModelError(
            f"The query model makes vectors of {query.dimension} numbers and the tool model of {tool.dimension}, "
            "so they can't be compared."
        )
    return query, tool


def open_engine(query: PromptedEmbedder, tool: PromptedEmbedder, config: EncoderConfig) -> Engine:
    """An engine that finds the top K on the device that the embedders run on."""
    return Engine(query, tool, config.cache, choose_nearest(query.device))


def _runtime(model: Model, config: EncoderConfig, device: str) -> ModelRuntime:
    try:
        if device == "cpu":
            from turnout_encoders.runtimes.onnx_cpu import OnnxRuntime

            return OnnxRuntime(model, config)
        from turnout_encoders.runtimes.cuda import CudaRuntime

        return CudaRuntime(model, device)
    except Unsupported:
        if advice := missing_extra(f"The model {model.name}", "sentence_transformers", "train"):
            raise ModelError(advice) from None
        from turnout_encoders.runtimes.reference import ReferenceRuntime

        return ReferenceRuntime(model, config, device)
