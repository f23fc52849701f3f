"""Collects an answer as it arrives over HTTP, so that many large ones at once take the memory of one.

Each waits in a temporary file until it is whole, and then for its turn. Nobody waits for another's slow server.
"""

import weakref
from contextlib import suppress
from tempfile import SpooledTemporaryFile

import anyio
from anyio.lowlevel import RunVar, checkpoint

LARGE_BYTES = 1 << 20
# An answer is parsed, judged and cut by several tasks, which hand it on without waiting for anything else. That takes
# under 20 passes of the event loop.
_PASSES = 100

_turns: RunVar[anyio.Lock] = RunVar("turns of large answers")


class Spool:
    def __init__(self) -> None:
        self.size = 0
        self._file = SpooledTemporaryFile()  # noqa: SIM115  (`take` closes it, and so does losing the spool)
        weakref.finalize(self, self._file.close)

    def write(self, data: bytes) -> None:
        if self.size <= LARGE_BYTES < self.size + len(data):
            with suppress(OSError):  # with no folder for temporary files, as in a read-only container, memory does
                self._file.rollover()
        self.size += self._file.write(data)

    async def turn(self) -> None:
        """If it is large, wait until the large answer before it has been dealt with. Call `take` next."""
        if self.size > LARGE_BYTES:
            if not (lock := _turns.get(None)):
                _turns.set(lock := anyio.Lock())
            async with lock:
                for _ in range(_PASSES):
                    await checkpoint()

    def take(self) -> bytes:
        """Return all that was written. This ends the spool."""
        with self._file as file:
            file.seek(0)
            return file.read()
