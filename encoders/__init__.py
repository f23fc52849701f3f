"""Text to vectors to the top K tools."""

from encoders.config import EncoderConfig
from encoders.types import Retriever

__all__ = ["EncoderConfig", "open_local"]


def open_local(config: EncoderConfig) -> Retriever:
    """Retrieval inside this process. Blocks until the model is loaded."""
    from encoders.runtimes.embedder import load_embedders, open_engine
    from encoders.search import LocalRetriever

    return LocalRetriever(open_engine(*load_embedders(config), config))
