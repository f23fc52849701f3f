"""Standard input and output, taken over for the protocol.

The SDK's own reader is a thread that no signal interrupts, and each message costs it three hops between threads.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from threading import Thread
from typing import Any

from turnout_base.process import take_standard_streams
from turnout_base.threads import DaemonExecutor


class _Lines:
    def __init__(self, descriptor: int) -> None:
        self._lines: asyncio.Queue[str] = asyncio.Queue()
        # A thread reads a terminal or a file as well as a pipe. As a daemon it doesn't hold up the exit.
        Thread(target=self._read, args=(descriptor, asyncio.get_running_loop()), daemon=True).start()

    def _read(self, descriptor: int, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError), open(descriptor, encoding="utf-8", errors="replace", closefd=False) as lines:
            with suppress(OSError):
                for line in lines:
                    loop.call_soon_threadsafe(self._lines.put_nowait, line)
            loop.call_soon_threadsafe(self._lines.put_nowait, "")

    async def __aiter__(self) -> AsyncIterator[str]:
        while line := await self._lines.get():
            yield line


class _Output:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._writer = DaemonExecutor("stdout")  # a client that doesn't read must not keep a signal from stopping us

    async def write(self, text: str) -> None:
        await asyncio.wrap_future(self._writer.submit(partial(self._write, text.encode())))

    def _write(self, data: bytes) -> None:
        unsent = memoryview(data)
        with suppress(OSError):  # the client has gone, and its end of input follows
            while unsent:
                unsent = unsent[os.write(self._descriptor, unsent) :]

    async def flush(self) -> None:
        """Nothing is buffered."""


def standard_streams() -> tuple[Any, Any]:
    """Take standard input and output for the protocol, in the form that the SDK's server reads and writes."""
    incoming, outgoing = take_standard_streams()
    return _Lines(incoming), _Output(outgoing)
