"""Retrieval in the caller's own process."""

import asyncio
from collections.abc import Sequence

from turnout_encoders.search.engine import Engine
from turnout_encoders.types import Document, EncoderError, Found, Progress, Query


class LocalRetriever:
    """A `Retriever` that works in threads of this process, so that its event loop goes on meanwhile."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.fingerprint = engine.fingerprint

    async def load(self, index: str, documents: Sequence[Document], progress: Progress | None = None) -> None:
        await asyncio.to_thread(self._engine.load, index, documents, progress)

    async def search(self, index: str, query: Query) -> Found:
        [found] = await asyncio.to_thread(self._engine.search, [(index, query)])
        if isinstance(found, EncoderError):
            raise found
        return found
