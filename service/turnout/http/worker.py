"""One API process: it answers health checks while it starts, and finishes its requests when told to stop."""

import asyncio
import gc
import logging
import socket
import sys
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from turnout.catalog.importers.formats import read_catalogs
from turnout.config.settings import Settings
from turnout.http.app import create_app
from turnout.http.identity import ServerKind
from turnout.http.listener import HttpServer
from turnout.http.origins import own_url
from turnout.observability.metrics import Metrics
from turnout.progress import progress
from turnout.runtime import Runtime, following, open_runtime
from turnout_base.process import on_stop_signal, run_loop
from turnout_encoders.process import OwnEncoder

log = logging.getLogger(__name__)


class ApiWorker:
    def __init__(
        self,
        settings: Settings,
        listener: socket.socket,
        key: str | None,
        files: Sequence[Path] = (),
        once_ready: Callable[[], Coroutine[None, None, None]] | None = None,
        *,
        encoder: OwnEncoder | None = None,
        onlooker: bool = False,
    ) -> None:
        """`key` is the approver's. `once_ready` runs beside the server until it stops; only the first worker has one.

        An `onlooker` serves only the console, on a store that another process fills.
        """
        self._encoder = encoder
        self._onlooker = onlooker
        self._settings = settings
        self._listener = listener
        self._key = key
        self._files = files
        self._once_ready = once_ready
        self._beside: asyncio.Task[None] | None = None
        self._metrics = Metrics()

    def run(self) -> None:
        sys.setswitchinterval(0.0002)  # how long a thread that parses a catalog can keep a route waiting
        gc.set_threshold(10_000, 10, 1000)  # a full collection during a large upload stops routes for 0.5 s
        run_loop(self._serve())

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()
        started: asyncio.Future[Runtime] = loop.create_future()
        kind: ServerKind = "console" if self._onlooker else "serve"
        server = HttpServer(create_app(self._settings, self._metrics, started, self._key, kind))

        def stop(*_: object) -> None:
            if self._beside and not server.should_exit:
                self._beside.cancel()
            server.should_exit = True

        on_stop_signal(stop)
        life = asyncio.create_task(self._live(started, server))
        life.add_done_callback(stop)  # it ends by itself only if the start fails
        await server.serve([self._listener])
        life.cancel()
        for task in filter(None, (life, self._beside)):
            with suppress(asyncio.CancelledError):
                await task

    async def _live(self, started: asyncio.Future[Runtime], server: HttpServer) -> None:
        catalogs = await asyncio.to_thread(read_catalogs, self._files)
        async with open_runtime(
            self._settings, self._metrics, encoder=self._encoder, onlooker=self._onlooker
        ) as runtime:
            with progress("Indexing tools") if self._once_ready else nullcontext() as advance:
                snapshot = await runtime.catalogs.change(catalogs, advance)
            sizes = {name: len(catalog.tools) for name, catalog in snapshot.contents.catalogs.items()}
            del catalogs, snapshot  # a catalog that is replaced later must not stay in memory
            gc.freeze()  # or each full collection walks every tool while routes wait
            started.set_result(runtime)
            if self._once_ready and not server.should_exit:
                self._announce(sizes)
                self._beside = asyncio.create_task(self._once_ready())
            async with following(runtime):
                await asyncio.Future()

    def _announce(self, sizes: Mapping[str, int]) -> None:
        url = own_url(self._settings)
        log.info("Ready at %s with %s tools", url, f"{sum(sizes.values()):,}", extra={"fields": {"catalogs": sizes}})
        if not sizes and not self._onlooker:
            log.info("No tools yet: PUT a file to /catalogs/{name}, or start with --catalog FILE or --demo")
