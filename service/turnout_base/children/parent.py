"""The parent, as a child process sees it, and the child's entry point."""

import faulthandler
import os
import pickle
import pkgutil
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from threading import Thread
from typing import Any

from turnout_base.process import take_standard_streams

FIRST_LINE = b"messages follow\n"  # an interpreter's start-up hooks may have printed something before it
_WATCH_S = 0.2
_PID = os.getpid()


class Parent:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self.on_exit: Callable[[], object] = exit_now  # called, in any thread, when the parent has ended
        self._requests, self._replies = os.fdopen(incoming, "rb"), os.fdopen(outgoing, "wb")
        Thread(target=self._watch, args=[os.getppid()], name="parent", daemon=True).start()
        self._write(b"\n" + FIRST_LINE)

    def send(self, message: object) -> None:
        _exit_if_forked()
        self._write(pickle.dumps(message))

    def receive(self) -> Any:
        try:
            return pickle.load(self._requests)
        except (EOFError, OSError, pickle.UnpicklingError):
            exit_now()

    def _write(self, data: bytes) -> None:
        try:
            self._replies.write(data)
            self._replies.flush()
        except OSError:
            self.on_exit()

    def _watch(self, parent_id: int) -> None:
        """Notice the parent's end during long work. Windows keeps the id, so there the next message notices it."""
        while os.getppid() == parent_id:
            time.sleep(_WATCH_S)
        self.on_exit()


def main() -> None:
    """Run the function that the command line names. No thread that it leaves behind keeps the process."""
    parent = Parent(*take_standard_streams())
    sys.stdout = sys.stderr  # which keeps nothing in a buffer for the exit to lose
    try:
        pkgutil.resolve_name(sys.argv[1])(parent, *parent.receive())
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def exit_now() -> None:
    """End this child with its process group."""
    kill_group(os.getpid())
    os._exit(0)


def kill_group(leader: int) -> None:
    """Kill a child's process group, on systems that have those."""
    if sys.platform != "win32" and hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):  # macOS raises the second for a group of zombies
            os.killpg(leader, signal.SIGKILL)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """End this child if the block takes longer, even inside native code that holds the GIL, and with no parent left."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=_null_device())
    try:
        yield
    finally:
        _exit_if_forked()  # a fork has no watchdog thread, and would wait for it for ever
        faulthandler.cancel_dump_traceback_later()


def _exit_if_forked() -> None:
    """End a fork of this child that has come back into our code. Its answer would be taken for the next request's."""
    if os.getpid() != _PID:
        code = getattr(sys.exception(), "code", 1)
        os._exit(code if isinstance(code, int) else bool(code))


@cache
def _null_device() -> int:
    return os.open(os.devnull, os.O_WRONLY)
