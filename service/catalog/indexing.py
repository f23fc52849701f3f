"""Keeps the encoder's index, which is only a cache, in step with the catalogs."""

import asyncio
import time
from dataclasses import replace

from encoders.types import EncoderError, EncoderUnavailable, Found, Progress, Query, Retriever, UnknownIndex
from service.catalog.snapshot import Contents, Snapshot
from service.progress import logged

_CATCH_UP_S = 0.25  # how long after another replica's change routes wait for its index, before using the one before
_RELOAD_S = 5.0  # how long a route waits when the encoder has no index at all, as after its restart


class Indexing:
    def __init__(self, retriever: Retriever) -> None:
        self._retriever = retriever
        self._served: Snapshot | None = None  # the newest whose index the encoder is known to hold
        self._loaded: str | None = None  # the index that a load last finished
        self._loading: asyncio.Task[EncoderError | None] | None = None
        self._loading_since = 0.0
        self._lag: tuple[tuple[str, str], tuple[str, ...]] | None = None

    async def load(self, contents: Contents, progress: Progress | None = None) -> None:
        await self._retriever.load(contents.index, contents.documents, progress or logged("Indexing tools"))
        self._loaded = contents.index

    async def search(self, latest: Snapshot, query: Query) -> tuple[Found, Snapshot]:
        """Search `latest` or, while that is being indexed, what is left in it of the snapshot before."""
        for _ in range(2):
            snapshot = await self._searchable(latest)
            hidden = (*latest.disabled, *self._removed(snapshot.contents, latest.contents))
            asked = (
                replace(query, filter=replace(query.filter, exclude=query.filter.exclude + hidden)) if hidden else query
            )
            try:
                return await self._retriever.search(snapshot.contents.index, asked), snapshot
            except UnknownIndex:
                self._served = self._loaded = None
        raise EncoderUnavailable("the encoder keeps losing its index: too many stores share it")

    async def _searchable(self, latest: Snapshot) -> Snapshot:
        while latest.contents.index not in (self._loaded, self._served and self._served.contents.index):
            if self._loading is None or self._loading.done():
                self._loading = asyncio.create_task(self._catch_up(latest))
                self._loading_since = time.monotonic()
            loading = self._loading
            patience_s = self._loading_since + _CATCH_UP_S - time.monotonic() if self._served else _RELOAD_S
            if patience_s > 0:
                await asyncio.wait([loading], timeout=patience_s)
            if loading.done() and loading.result() is None:
                continue
            if self._served:
                return self._served
            raise (loading.result() if loading.done() else None) or EncoderUnavailable("the tools are being indexed")
        self._served = latest
        return latest

    async def _catch_up(self, snapshot: Snapshot) -> EncoderError | None:
        try:
            await self.load(snapshot.contents)
        except EncoderError as error:
            return error
        self._served = snapshot
        return None

    def _removed(self, served: Contents, latest: Contents) -> tuple[str, ...]:
        if served is latest:
            return ()
        pair = served.index, latest.index
        if self._lag is None or self._lag[0] != pair:
            self._lag = pair, tuple(served.tools.keys() - latest.tools.keys())
        return self._lag[1]
