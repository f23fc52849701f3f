"""One open connection to an encoder, and the requests that are waiting on it."""

import asyncio
import itertools
from asyncio import StreamReader, StreamWriter
from collections.abc import Iterator
from contextlib import contextmanager

from turnout_encoders.process import wire
from turnout_encoders.process.wire import Frame, Kind
from turnout_encoders.types import EncoderUnavailable, Progress

PING_S = 1.0
_SILENT_PINGS = 10  # counted, not timed, so that a stall of our own loop isn't blamed on the encoder


class EncoderConnection:
    def __init__(self, reader: StreamReader, writer: StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._numbers = itertools.count(1)
        self._waiting: dict[int, tuple[asyncio.Future[Frame], Progress | None]] = {}
        self._unanswered_pings = 0

    @property
    def open(self) -> bool:
        return not self._writer.is_closing()

    @contextmanager
    def request(self, progress: Progress | None = None) -> Iterator[tuple[int, asyncio.Future[Frame]]]:
        """Give a number to send frames under, and the future answer. Leaving without it withdraws the request."""
        number, answer = next(self._numbers), asyncio.get_running_loop().create_future()
        if not self.open:
            answer.set_exception(_lost())
        self._waiting[number] = answer, progress
        try:
            yield number, answer
        finally:
            del self._waiting[number]
            if answer.cancel() or answer.cancelled():
                self.send(wire.pack(Kind.CANCEL, number))

    def send(self, frame: bytes) -> None:
        if self.open:
            self._writer.write(frame)

    @property
    def unsent(self) -> int:
        """Bytes that the encoder has not taken yet."""
        return self._writer.transport.get_write_buffer_size() if self.open else 0

    async def run(self) -> None:
        """Deliver answers until the link breaks, and then fail every request at once."""
        pings = asyncio.create_task(self._ping())
        try:
            while True:
                self._deliver(await wire.read(self._reader))
        except OSError:
            pass
        finally:
            pings.cancel()
            self.close()

    def close(self) -> None:
        self._writer.transport.abort()
        for answer, _ in self._waiting.values():
            if not answer.done():
                answer.set_exception(_lost())

    def _deliver(self, frame: Frame) -> None:
        self._unanswered_pings = 0
        answer, progress = self._waiting.get(frame.number, (None, None))
        if answer is None or answer.done():
            return
        if frame.kind is Kind.PROGRESS:
            if progress:  # apart from this task, which a fault in the callback must not end
                asyncio.get_running_loop().call_soon(progress, *frame.value)
        elif frame.kind is Kind.ERROR:
            answer.set_exception(wire.unpack_error(frame))
        else:
            answer.set_result(frame)

    async def _ping(self) -> None:
        """Close the connection once the encoder stops answering: a frozen process or a cut cable closes no socket."""
        while self._unanswered_pings < _SILENT_PINGS:
            self._unanswered_pings += 1
            self.send(wire.pack(Kind.PING))
            await asyncio.sleep(PING_S)
        self.close()


def _lost() -> EncoderUnavailable:
    return EncoderUnavailable("The encoder process is down or can't be reached; try again shortly.")
