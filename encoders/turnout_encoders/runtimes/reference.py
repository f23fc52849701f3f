"""The runtime for any model that the faster ones can't run: sentence-transformers itself."""

import threading
from collections.abc import Sequence

import numpy as np
import torch

from turnout_encoders.config import EncoderConfig
from turnout_encoders.models import Model
from turnout_encoders.models.loading import load_whole
from turnout_encoders.types import Vectors

_TEXTS_A_TURN = 32


class ReferenceRuntime:
    workers = 1
    max_batch = _TEXTS_A_TURN

    def __init__(self, model: Model, config: EncoderConfig, device: str) -> None:
        if config.threads:
            torch.set_num_threads(config.threads)
        self.description = f"sentence-transformers on {device}"
        self._model = load_whole(model, device)
        self._lock = threading.Lock()  # each call reconfigures the tokenizer

    def encode(self, texts: Sequence[str], prompt: str) -> Vectors:
        clean = [text.encode(errors="replace").decode() for text in texts]
        parts = []
        for start in range(0, len(clean), _TEXTS_A_TURN):
            with self._lock:
                turn = clean[start : start + _TEXTS_A_TURN]
                parts.append(
                    self._model.encode(turn, prompt=prompt, normalize_embeddings=True, show_progress_bar=False)
                )
        return np.concatenate(parts, dtype=np.float32)
