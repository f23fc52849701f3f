"""Large answers take turns, so that many at once need the memory of one or two. Small ones never wait for a turn."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from typing import Any, NamedTuple

import anyio
from anyio.lowlevel import RunVar, checkpoint

from turnout.gateway.providers.sizes import size_of

LARGE_BYTES = 1 << 20
# Several tasks hand an answer on, from its parser to its cut, and each hand-over takes a pass or two of the event loop.
_PASSES = 100


class _Locks(NamedTuple):
    queue: anyio.Lock
    busy: anyio.Lock


_locks: RunVar[_Locks] = RunVar("turns of large answers")


def _of_this_loop() -> _Locks:
    if (locks := _locks.get(None)) is None:
        _locks.set(locks := _Locks(anyio.Lock(), anyio.Lock()))
    return locks


def is_large(value: Any) -> bool:
    return size_of(value) > LARGE_BYTES


async def next_turn() -> None:
    """Wait until the last large answer has been dealt with. Nothing is held afterwards, so nothing can be forgotten."""
    locks = _of_this_loop()
    async with locks.queue:
        for _ in range(_PASSES):
            await checkpoint()
        async with locks.busy:
            pass


@asynccontextmanager
async def extending_turn(value: Any) -> AsyncIterator[None]:
    """Keep further large answers back while one waits for something else, such as its schema's check."""
    async with _of_this_loop().busy if is_large(value) else nullcontext():
        yield
