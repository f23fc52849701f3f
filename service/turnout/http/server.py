"""The processes of `turnout serve`. The first is a worker too, and keeps the encoder and the other workers alive."""

import asyncio
import logging
import multiprocessing
import os
import signal
import socket
import threading
from contextlib import ExitStack
from pathlib import Path

from turnout.access.keys import approvers_key, log_console_link
from turnout.config.settings import Settings
from turnout.errors import Invalid
from turnout.http.origins import listen, own_url
from turnout.observability.logs import configure_logs
from turnout_encoders.process import supervised

log = logging.getLogger(__name__)


def run(settings: Settings, scratch: Path) -> None:
    configure_logs(settings.log_level)
    if settings.workers > 1:
        if settings.store.endswith(":memory:"):
            raise Invalid("several workers can't share a store in memory: give --store a file, or Redis")
        (counters := scratch / "metrics").mkdir()  # apart, since every *.db there is read as counters
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(counters)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(settings))
        key = stack.enter_context(approvers_key(listener, settings.tokens))
        if settings.encoder is None:  # first, so that the model loads while this process imports the rest
            address = stack.enter_context(supervised(settings.encoder_config()))
            settings = settings.model_copy(update={"encoder": address})
        from turnout.http.worker import Worker

        async def once_ready() -> None:
            log_console_link(own_url(settings), key)
            await asyncio.gather(*(_keep_worker(settings, listener, key) for _ in range(settings.workers - 1)))

        Worker(settings, listener, key, settings.catalog, once_ready).run()


async def _keep_worker(settings: Settings, listener: socket.socket, key: str | None) -> None:
    while True:
        process = multiprocessing.get_context("spawn").Process(target=_other_worker, args=(settings, listener, key))
        process.start()
        try:
            while process.is_alive():
                await asyncio.sleep(0.2)
        finally:
            process.terminate()  # it finishes its requests first
            await asyncio.to_thread(process.join)
        log.warning("A worker ended with status %s; starting another", process.exitcode)
        await asyncio.sleep(1)


def _other_worker(settings: Settings, listener: socket.socket, key: str | None) -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # until the worker takes it; the first process hears it too
    threading.Thread(target=end_with_parent, daemon=True).start()
    configure_logs(settings.log_level)
    from turnout.http.worker import Worker

    Worker(settings, listener, key).run()
