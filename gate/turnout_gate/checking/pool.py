"""Runs simulators in worker processes, because a thread that hangs can't be stopped."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from turnout_base.children import Child, ChildError, ChildPool
from turnout_base.children.pool import START_TIMEOUT_S
from turnout_gate.checking.checker import Check
from turnout_gate.checking.rule import Rises, Vector
from turnout_gate.checking.worker import Abilities
from turnout_gate.protocol.errors import GateError, SimulatorFault
from turnout_gate.protocol.plugins import Plugin
from turnout_gate.protocol.simulator import Action, Json

MAX_WORKERS = 16  # for each simulator; one system uses at most two at a time


class Pool:
    """One simulator's workers. Whatever goes wrong with one of them is a SimulatorFault."""

    def __init__(self, plugin: Plugin, timeout_s: float) -> None:
        self.timeout_s = plugin.timeout_s or timeout_s
        self._workers = ChildPool(partial(Child, "turnout_gate.checking.worker:serve", plugin, self.timeout_s))
        self._room = asyncio.Semaphore(MAX_WORKERS)

    @property
    def patience_s(self) -> float:
        """How long to wait behind other work. The first start, with its imports, may take longer than any check."""
        return self.timeout_s + (START_TIMEOUT_S if self._workers.greeting is None else 0)

    async def actions(self) -> dict[str, Json]:
        return (await self._abilities()).actions

    async def violations(self, state: Json) -> Vector:
        violations: Vector = await self._ask("violations", state)
        return violations

    async def observe(self, system: str) -> Json | None:
        """Return what the simulator's `observe_state` sees, if it has one."""
        return await self._ask("observe", system) if (await self._abilities()).observes else None

    async def check(self, state: Json, actions: Sequence[Action], slack: float, rises: Rises) -> list[Check]:
        checks: list[Check] = []
        try:
            async with self._worker() as worker:
                worker.send(("check", state, list(actions), slack, rises))
                while len(checks) < len(actions):
                    checks += await worker.receive(self.timeout_s)
        except GateError as error:
            checks += [Check("error", "fault", str(error))] * (len(actions) - len(checks))
        return checks

    async def close(self) -> None:
        await self._workers.close()

    async def _abilities(self) -> Abilities:
        if self._workers.greeting is None:
            async with self._worker():
                pass
        abilities: Abilities = self._workers.greeting
        return abilities

    async def _ask(self, *request: object) -> Any:
        async with self._worker() as worker:
            worker.send(request)
            answer = await worker.receive(self.timeout_s)
        if isinstance(answer, GateError):  # raised out here, since the worker is still good
            raise answer
        return answer

    @asynccontextmanager
    async def _worker(self) -> AsyncIterator[Child]:
        try:
            async with asyncio.timeout(self.patience_s):
                await self._room.acquire()
        except TimeoutError:
            raise SimulatorFault(f"all {MAX_WORKERS} of the simulator's workers are in use") from None
        try:
            async with self._workers.borrow() as worker:
                yield worker
        except TimeoutError as error:
            raise SimulatorFault(f"the simulator {error}") from None
        except ChildError as error:
            raise SimulatorFault(f"the simulator's process {error}") from None
        finally:
            self._room.release()
