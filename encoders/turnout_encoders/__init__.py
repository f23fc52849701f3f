"""Encode texts as vectors, and find the top K tools for a query."""

import os

from turnout_encoders.config import EncoderConfig
from turnout_encoders.types import Retriever

__all__ = ["EncoderConfig", "open_local"]

# These libraries send telemetry unless a variable forbids it when they are first imported. Only this package
# imports them, and this file runs before any other of it.
for _switch in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
    os.environ[_switch] = os.environ.get(_switch) or "1"


def open_local(config: EncoderConfig) -> Retriever:
    """Open retrieval inside this process. This blocks until the model is loaded."""
    from turnout_encoders.runtimes.embedder import load_embedders, open_engine
    from turnout_encoders.search import LocalRetriever

    return LocalRetriever(open_engine(*load_embedders(config), config))
