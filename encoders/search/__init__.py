"""Dense and lexical retrieval over immutable indexes of tools."""

from encoders.search.engine import Engine
from encoders.search.local import LocalRetriever

__all__ = ["Engine", "LocalRetriever"]
