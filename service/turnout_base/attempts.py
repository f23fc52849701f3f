"""The retry loop of a compare-and-swap."""

import asyncio
import random
import time
from collections.abc import Callable
from typing import Self

PATIENCE_S = 10.0
_FIRST_PAUSE_S = 0.001
_LONGEST_PAUSE_S = 0.05


class Attempts:
    """Repeats the body of an `async for` until it breaks or returns, with jittered exponential backoff in between.

    The body reads, works out a change, and leaves the loop once its swap has won. If other writers keep winning for
    `PATIENCE_S` from the first loss, the loop raises `too_busy()`.
    """

    def __init__(self, too_busy: Callable[[], Exception]) -> None:
        self._too_busy = too_busy
        self._pause_s = 0.0
        self._deadline: float | None = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> None:
        if self._pause_s:
            self._deadline = self._deadline or time.monotonic() + PATIENCE_S
            if time.monotonic() > self._deadline:
                raise self._too_busy()
            await asyncio.sleep(random.uniform(0, self._pause_s))
        self._pause_s = min(2 * self._pause_s or _FIRST_PAUSE_S, _LONGEST_PAUSE_S)
