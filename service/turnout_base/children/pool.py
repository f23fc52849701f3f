"""Children that each serve one request at a time."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from turnout_base.children.child import Child

START_TIMEOUT_S = 60.0
SPARE_IDLE_S = 60.0
_KILL_WAIT_S = 1.0  # a program that left the child's process group may still hold its pipes


class ChildPool:
    """Lends an idle child, or starts another, so a request that hangs holds up no other. Callers limit how many.

    A child's first message says that it is ready, and is kept as `greeting`. If it is an exception, it is raised.
    Event loops in different threads may share a pool.
    """

    def __init__(self, start: Callable[[], Child]) -> None:
        self.greeting: Any = None
        self._start = start
        self._children: set[Child] = set()
        self._idle: list[tuple[Child, float]] = []  # with the time it came back; a stack, so that spares stay idle

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[Child]:
        idle = self._take_idle()
        child = idle or self._start()
        self._children.add(child)
        try:
            if not idle:
                if isinstance(greeting := await child.receive(START_TIMEOUT_S), Exception):
                    raise greeting
                self.greeting = greeting
            yield child
        except BaseException:  # also a cancellation: its late answer would go to the next caller
            await self._kill(child)
            raise
        self._idle.append((child, time.monotonic()))
        with suppress(IndexError):  # another thread has emptied the stack
            if time.monotonic() - self._idle[0][1] > SPARE_IDLE_S:
                await self._kill(self._idle.pop(0)[0])

    async def close(self) -> None:
        self._idle.clear()
        await asyncio.gather(*map(self._kill, list(self._children)))

    def _take_idle(self) -> Child | None:
        with suppress(IndexError):
            while not (child := self._idle.pop()[0]).alive:
                self._children.discard(child)
                child.kill()
            return child
        return None

    async def _kill(self, child: Child) -> None:
        self._children.discard(child)
        await asyncio.wait([asyncio.wrap_future(child.kill())], timeout=_KILL_WAIT_S)
