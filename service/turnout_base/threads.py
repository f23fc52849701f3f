"""Blocking I/O off the event loop, for calls that may never return."""

from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")


def shared_future() -> Future[Any]:
    """Make a future that goes on when one of its waiters is cancelled."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future


class DaemonExecutor:
    """Runs calls in order on one thread. Unlike the standard executor's, that thread doesn't hold up the exit."""

    def __init__(self, name: str) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], object], Future[Any]] | None] = SimpleQueue()
        Thread(target=self._run, name=name, daemon=True).start()

    def submit(self, call: Callable[[], T]) -> Future[T]:
        future = shared_future()
        self._calls.put((call, future))
        return future

    def close(self) -> None:
        """End the thread once it has run the calls submitted so far."""
        self._calls.put(None)

    def _run(self) -> None:
        for call, future in iter(self._calls.get, None):
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)
