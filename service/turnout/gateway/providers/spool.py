"""Collects an answer as it arrives, so that many large ones at once take the memory of one.

Each waits in a temporary file until it is whole, and then for its turn. Nobody waits for another's slow server.
"""

import weakref
from contextlib import suppress
from tempfile import SpooledTemporaryFile

from turnout.gateway.providers.turns import LARGE_BYTES, next_turn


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
            await next_turn()

    def take(self) -> bytes:
        """Return all that was written. This ends the spool."""
        with self._file as file:
            file.seek(0)
            return file.read()
