"""Building an index beside live searches."""

import ctypes
import logging
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from turnout_encoders.process import wire
from turnout_encoders.process.wire import Kind
from turnout_encoders.types import Document, EncoderError

if TYPE_CHECKING:
    from turnout_encoders.search import Engine

log = logging.getLogger(__name__)

_NICENESS = 5  # a quarter of a contended core: a saturated encoder must still finish an upload
_BUSY_S = 5.0  # indexing gives way if there was a search this recently
_PROGRESS_S = 0.1


class Loader:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._searched_at = -math.inf
        self._last_text: str | None = None

    def note_search(self, index: str, text: str) -> None:
        """A health check repeats its text, and a search of a missing index is waiting for a load: neither counts."""
        if text != self._last_text and self._engine.holds(index):
            if self._last_text is not None:
                self._searched_at = time.monotonic()
            self._last_text = text

    def start(self, number: int, index: str, chunks: list[bytes], send: Callable[[bytes], None]) -> None:
        """The load goes on if its client leaves: another replica, or a retry, will want the same index."""
        threading.Thread(target=self._load, args=(number, index, chunks, send), name="load", daemon=True).start()

    def _load(self, number: int, index: str, chunks: list[bytes], send: Callable[[bytes], None]) -> None:
        reported_at = -math.inf

        def progress(done: int, total: int) -> None:
            nonlocal reported_at
            self._give_way()
            if done == total or time.monotonic() - reported_at >= _PROGRESS_S:
                reported_at = time.monotonic()
                send(wire.pack(Kind.PROGRESS, number, [done, total]))

        try:
            self._give_way()
            self._engine.load(index, _documents(chunks), progress)
            send(wire.pack(Kind.DONE, number))
        except EncoderError as error:
            send(wire.pack_error(number, error))
        except Exception as error:
            log.exception("Indexing failed")
            send(wire.pack_error(number, EncoderError(f"Indexing failed: {error!r}.")))
        _return_freed_memory()

    def _give_way(self) -> None:
        """On Linux a priority belongs to one thread, and passes to those that it starts."""
        if sys.platform == "linux" and time.monotonic() - self._searched_at < _BUSY_S:
            usual = os.getpriority(os.PRIO_PROCESS, os.getpid())
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), usual + _NICENESS)


def _documents(chunks: list[bytes]) -> list[Document]:
    """Empties `chunks` as it goes, so that a catalog is not held twice."""
    documents: list[Document] = []
    chunks.reverse()
    while chunks:
        documents += wire.unpack_documents(chunks.pop())
    return documents


def _return_freed_memory() -> None:
    """glibc keeps what indexing freed, which is several times the index."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
