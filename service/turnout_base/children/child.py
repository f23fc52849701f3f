"""A child process, as its parent sees it."""

import asyncio
import json
import os
import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from turnout_base.children.parent import FIRST_LINE, kill_group
from turnout_base.process import point_at_nothing
from turnout_base.threads import DaemonExecutor

# The path is not passed as PYTHONPATH, which would also reach any other Python that the child starts.
_BOOT = (
    "import json, os, sys; sys.path[:] = json.loads(os.environ.pop('PARENT_SYS_PATH')); "
    "from turnout_base.children.parent import main; main()"
)
_DEFAULT_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1"}  # its threads would spin against those of the other processes


class ChildError(Exception):
    """The child can't be started, or has ended. The message completes a sentence whose subject is the process."""


class Child:
    """Calls `target`, given as `module:function`, with a `Parent` and the `arguments`. No method blocks.

    `env` holds defaults, over which our own variables win. `pass_fds` is for POSIX only.
    """

    def __init__(
        self, target: str, *arguments: object, env: Mapping[str, str] | None = None, pass_fds: Sequence[int] = ()
    ) -> None:
        first_message = pickle.dumps(arguments)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, target],
                env={**_DEFAULT_ENVIRONMENT, **(env or {}), **os.environ, "PARENT_SYS_PATH": json.dumps(_sys_path())},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=pass_fds,
                stderr=None if sys.__stderr__ else subprocess.DEVNULL,  # a program without a console has none
                # Each of these keeps Ctrl-C from it: the first on POSIX, the second on Windows.
                start_new_session=hasattr(os, "killpg"),
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise ChildError(f"can't be started: {error}") from error
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._io = DaemonExecutor(target)  # a thread, because Windows can't poll a pipe
        self._killed: Future[None] | None = None
        _children.add(self)
        self._io.submit(lambda: FIRST_LINE in self._replies)  # reads up to that line
        self._io.submit(lambda: self._write(first_message))

    @property
    def alive(self) -> bool:
        return not self._killed and self._process.poll() is None

    def send(self, message: object) -> None:
        """Queue a message. If the child has ended, the next `receive` says so."""
        data = pickle.dumps(message)
        self._io.submit(lambda: self._write(data))

    def next_message(self) -> Future[Any]:
        """Start reading the child's next message. The future raises ChildError if the child ends first."""
        return self._io.submit(self._read)

    async def receive(self, timeout_s: float) -> Any:
        """Wait for the next message. After a TimeoutError or a cancellation, the child is only good for killing."""
        try:
            async with asyncio.timeout(timeout_s):
                return await asyncio.wrap_future(self.next_message())
        except TimeoutError:
            raise TimeoutError(f"gave no answer in {timeout_s:g} s, and was stopped") from None

    def terminate(self) -> None:
        """Ask it to end, with SIGTERM."""
        self._process.terminate()

    def kill(self) -> Future[None]:
        """End it at once, and on POSIX any program that it started. The future is done when it has gone."""
        if not self._killed:
            self._kill_process()
            self._killed = self._io.submit(self._reap)
            self._io.close()
        return self._killed

    def _kill_process(self) -> None:
        if self._process.returncode is None:  # once it is reaped, its id may be another process's
            kill_group(self._process.pid)
            self._process.kill()

    def _write(self, data: bytes) -> None:
        self._requests.write(data)
        self._requests.flush()

    def _read(self) -> Any:
        try:
            return pickle.load(self._replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            self._kill_process()
            raise ChildError(f"ended before it answered, with status {self._process.wait()}") from None

    def _reap(self) -> None:
        with suppress(OSError), self._process:  # closes the pipes and waits
            pass

    def _disown(self) -> None:
        """Let go of the child in a fork, where the open pipes would keep it alive after its parent's end."""
        self._process.returncode = 0
        for pipe in (self._requests, self._replies):
            if not pipe.closed:
                point_at_nothing(pipe.fileno())  # `close` needs a lock, which a thread may have held at the fork


def _sys_path() -> list[str]:
    """List the folders that this process imports from. A relative one keeps the meaning that it had at first use."""
    entries = [entry for entry in sys.path if isinstance(entry, str)]
    return [getattr(sys.path_importer_cache.get(entry), "path", entry) for entry in entries]


def _disown_all() -> None:
    for child in _children:
        child._disown()


_children: WeakSet[Child] = WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
