"""The retry loop of a compare-and-swap."""

import asyncio
import random
import time
from collections.abc import Callable
from typing import Self

PATIENCE_S = 10.0
FEWEST_ATTEMPTS = 32  # a slow attempt, such as a simulation, would use up the time in a loss or two
_FIRST_PAUSE_S = 0.001
_LONGEST_PAUSE_S = 0.05


class Attempts:
    """Repeats the body of an `async for` until it breaks or returns, with jittered exponential backoff in between.

    The body reads, works out a change, and leaves the loop once its swap has won. It is given the number of attempts
    lost so far. The loop raises `too_busy()` once `FEWEST_ATTEMPTS` are lost and `PATIENCE_S` has passed.
    """

    def __init__(self, too_busy: Callable[[], Exception]) -> None:
        self._too_busy = too_busy
        self._begun = 0
        self._pause_s = _FIRST_PAUSE_S
        self._deadline = time.monotonic() + PATIENCE_S

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> int:
        if lost := self._begun:
            if lost >= FEWEST_ATTEMPTS and time.monotonic() >= self._deadline:
                raise self._too_busy()
            await asyncio.sleep(random.uniform(0, self._pause_s))
            self._pause_s = min(2 * self._pause_s, _LONGEST_PAUSE_S)
        self._begun += 1
        return lost
