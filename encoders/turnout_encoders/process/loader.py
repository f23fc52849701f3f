"""Builds an index in the background, at a lower priority than searches."""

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
_BUSY_S = 5.0  # indexing lowers its priority if there was a search this recently
_PROGRESS_S = 0.1


class Loader:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._searched_at = -math.inf
        self._last_text: str | None = None

    def note_search(self, index: str, text: str) -> None:
        """Note that searches are running, unless this is a health check (a repeated text) or waits for a load."""
        if text != self._last_text and self._engine.holds(index):
            if self._last_text is not None:
                self._searched_at = time.monotonic()
            self._last_text = text

    def start(self, number: int, index: str, chunks: list[bytes], send: Callable[[bytes], None]) -> None:
        """Start a load. It goes on if its client leaves, since another replica or a retry will want the same index."""
        threading.Thread(target=self._load, args=(number, index, chunks, send), name="load", daemon=True).start()

    def _load(self, number: int, index: str, chunks: list[bytes], send: Callable[[bytes], None]) -> None:
        reported_at = -math.inf

        def progress(done: int, total: int) -> None:
            nonlocal reported_at
            self._lower_priority()
            if done == total or time.monotonic() - reported_at >= _PROGRESS_S:
                reported_at = time.monotonic()
                send(wire.pack(Kind.PROGRESS, number, [done, total]))

        try:
            self._lower_priority()
            self._engine.load(index, _documents(chunks), progress)
            send(wire.pack(Kind.DONE, number))
        except EncoderError as error:
            send(wire.pack_error(number, error))
        except Exception as error:
            log.exception("Indexing failed")
            send(wire.pack_error(number, EncoderError(f"Indexing failed: {error!r}.")))
        _return_freed_memory()

    def _lower_priority(self) -> None:
        """Lower this thread's priority if searches are running. Only Linux gives each thread one of its own."""
        if sys.platform == "linux" and time.monotonic() - self._searched_at < _BUSY_S:
            usual = os.getpriority(os.PRIO_PROCESS, os.getpid())
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), usual + _NICENESS)


def _documents(chunks: list[bytes]) -> list[Document]:
    """Unpack the documents, emptying `chunks` on the way so that a catalog is not held twice."""
    documents: list[Document] = []
    chunks.reverse()
    while chunks:
        documents += wire.unpack_documents(chunks.pop())
    return documents


def _return_freed_memory() -> None:
    """Have glibc return what indexing freed, which is several times the index."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
