"""Automatic pipelining: commands that are sent in one turn of the event loop travel together.

Waking, reading and answering cost Redis more than most commands do, so a busy process costs it less for each request.
"""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

Command = tuple[str | bytes | int, ...]
Run = Callable[[Sequence[Command]], Coroutine[None, None, list[Any]]]


class _Batch:
    def __init__(self, run: Run) -> None:
        self.places: dict[Command, int] = {}  # of each distinct command; many routes send the very same one
        self.callers = 0
        self.closed = False
        self.task = asyncio.create_task(self._send(run))

    async def _send(self, run: Run) -> list[Any]:
        await asyncio.sleep(0)  # lets the tasks that this turn started add their commands
        self.closed = True
        return await run([*self.places])


class Batches:
    def __init__(self, run: Run) -> None:
        """`run` gives an answer, or an error, for each command."""
        self._run = run
        self._next: _Batch | None = None

    async def send(self, commands: Sequence[Command]) -> list[Any]:
        """Add the commands to the next batch, and return their answers. Two equal commands may be run once."""
        batch = self._next
        if batch is None or batch.closed:
            batch = self._next = _Batch(self._run)
        places = [batch.places.setdefault(command, len(batch.places)) for command in commands]
        batch.callers += 1
        try:
            answers = await asyncio.shield(batch.task)
        finally:
            batch.callers -= 1
            if not batch.callers:  # nobody waits for it, and it must not hold a silent connection for ever
                batch.closed = True
                batch.task.cancel()
        return [answers[place] for place in places]
