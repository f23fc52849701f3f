"""An encoder process of one's own, restarted whenever it dies or freezes.

The supervisor owns the listening socket, so clients simply wait in its backlog while a child loads the model. A
socket pair is the lifeline: the child sends a pulse down it, or why it can't start, and ends when it closes.
"""

import json
import logging
import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict

from turnout_encoders.config import EncoderConfig
from turnout_encoders.process import wire
from turnout_encoders.process.address import Address
from turnout_encoders.types import ModelError

log = logging.getLogger(__name__)

PULSE = b"\0"
FROZEN_S = 30.0
_MAX_PAUSE_S = 16.0
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # the process has its own threads, and BLAS's would spin against them
    "MALLOC_ARENA_MAX": "2",
}


@contextmanager
def supervised(config: EncoderConfig) -> Iterator[str]:
    """Start an encoder process, and give its address at once. It never outlives this process."""
    home = tempfile.gettempdir()  # a socket's path may have only about 100 bytes
    with tempfile.TemporaryDirectory(prefix="turnout-", dir=home if len(os.fsencode(home)) < 70 else "/tmp") as folder:
        address = Address.parse(f"unix://{folder}/encoder", None)
        with address.bind() as listener:
            listener.listen()
            supervisor = _Supervisor(config, listener)
            supervisor.start()
            try:
                yield address.url
            finally:
                supervisor.stop()


class _Supervisor(threading.Thread):
    def __init__(self, config: EncoderConfig, listener: socket.socket) -> None:
        super().__init__(name="encoder supervisor", daemon=True)
        self._config, self._listener = config, listener
        self._stopping = False
        self._lock = threading.Lock()  # no child is started once stopping
        self._spawn()

    def stop(self) -> None:
        with self._lock:
            self._stopping = True
            self._child.kill()  # it holds nothing but caches, and writes those atomically
        self.join()

    def run(self) -> None:
        pause_s = 1.0
        while True:
            failure = self._watch()
            if failure:
                self._refuse(failure, pause_s)
            pause_s = min(2 * pause_s, _MAX_PAUSE_S) if failure else 1.0
            with self._lock:
                if self._stopping:
                    return
                if not failure:  # which the clients report, with its cause
                    log.warning("The encoder process ended with status %s, and is restarted", self._child.returncode)
                self._spawn()

    def _spawn(self) -> None:
        self._lifeline, theirs = socket.socketpair()
        with theirs:
            descriptors = [self._listener.fileno(), theirs.fileno()]
            config = json.dumps(asdict(self._config), default=str)
            self._child = subprocess.Popen(
                # -P and our own path: the child must import what we do, whatever is in the working folder.
                [sys.executable, "-P", "-m", "turnout_encoders.process.child", config, *map(str, descriptors)],
                env=_ENVIRONMENT | os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                stdout=sys.__stderr__,  # ours may be carrying MCP
                start_new_session=True,  # Ctrl-C must leave it to answer the requests in flight
            )

    def _watch(self) -> ModelError | None:
        """Wait for the child's end. Returns the reason, if it never got as far as serving."""
        served, said = False, b""
        with self._lifeline, suppress(OSError):
            while data := self._lifeline.recv(4096):
                said += data.replace(PULSE, b"")
                if PULSE in data:
                    served = True
                    self._lifeline.settimeout(FROZEN_S)
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(1)  # for its own status
        self._child.kill()
        status = self._child.wait()
        if served:
            return None
        return ModelError(said.decode() or f"The encoder process ended with status {status} while loading the model.")

    def _refuse(self, failure: ModelError, duration_s: float) -> None:
        """Tell whoever connects for a while why there is no encoder."""
        self._listener.setblocking(False)
        deadline = time.monotonic() + duration_s
        while not self._stopping and time.monotonic() < deadline:
            if select.select([self._listener], [], [], 0.05)[0]:
                with suppress(OSError), self._listener.accept()[0] as caller:
                    caller.sendall(wire.pack_error(0, failure))
