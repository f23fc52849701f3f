"""Text to vectors to the top K tools."""

from encoders.config import EncoderConfig
from encoders.types import Retriever

__all__ = ["EncoderConfig", "open_local"]


def open_local(config: EncoderConfig) -> Retriever:
    """Retrieval inside this process. Blocks until the model is loaded."""
    from encoders.runtimes import load_embedders
    from encoders.search import Engine, LocalRetriever

    return LocalRetriever(Engine(*load_embedders(config), config.cache))
