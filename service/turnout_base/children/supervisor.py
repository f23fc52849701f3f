"""A child that runs for as long as it is wanted."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

from turnout_base.children.child import Child, ChildError
from turnout_base.threads import shared_future

log = logging.getLogger(__name__)

_LONGEST_PAUSE_S = 16.0


class Supervisor:
    """Starts a child, and starts another whenever it ends, with exponential backoff while they keep ending early.

    A child's first message says that it is ready; an exception says why it is not. `ready` has that outcome for the
    first child, and if that one never was ready, no other is started. Later messages are heartbeats: with `frozen_s`,
    a child that sends none for that long is killed.
    """

    def __init__(self, name: str, start: Callable[[], Child], frozen_s: int | None = None) -> None:
        self.ready: Future[None] = shared_future()
        self._name, self._start, self._frozen_s = name, start, frozen_s
        self._child: Child | None = None
        self._stopping = threading.Event()
        self._lock = threading.Lock()  # so that no child is started after the stop
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def stop(self, *, gently: bool = False) -> None:
        """Kill the child, or with `gently` ask it to finish its work. No other is started."""
        with self._lock:
            self._stopping.set()
            if self._child and gently:
                self._child.terminate()
            elif self._child:
                self._child.kill()

    def join(self) -> None:
        """Wait, after `stop`, until the child has gone."""
        self._thread.join()

    def _run(self) -> None:
        pause_s = 0.0
        while not self._stopping.wait(pause_s):
            began = time.monotonic()
            try:
                self._keep_one()
            except Exception as error:
                if not self.ready.done():
                    self.ready.set_exception(error)
                    return
                if not self._stopping.is_set():
                    cause = str(error) if isinstance(error, ChildError) else f"can't start ({error})"
                    log.warning("The %s %s. Starting another", self._name, cause)
            ended_early = time.monotonic() - began < _LONGEST_PAUSE_S
            pause_s = min(2 * pause_s or 0.25, _LONGEST_PAUSE_S) if ended_early else 0.0

    def _keep_one(self) -> None:
        """Start a child and watch it. Raises what ended it."""
        with self._lock:
            if self._stopping.is_set():
                return
            child = self._child = self._start()
        try:
            if isinstance(greeting := child.next_message().result(), Exception):
                raise greeting
            if not self.ready.done():
                self.ready.set_result(None)
            while True:
                self._await_heartbeat(child)
        finally:
            with self._lock:
                gone = child.kill()
            gone.result()

    def _await_heartbeat(self, child: Child) -> None:
        heartbeat, silent_s = child.next_message(), 0
        while not wait([heartbeat], 1).done:
            silent_s += 1  # counted, not timed, so that a suspension of this process isn't blamed on the child
            if silent_s == self._frozen_s:
                raise ChildError(f"was silent for {silent_s} s")
        heartbeat.result()
