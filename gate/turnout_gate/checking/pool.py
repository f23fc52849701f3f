"""Run simulators in worker processes, because a thread that hangs can't be stopped."""

import asyncio
import contextlib
import os
import pickle
import signal
import sys
import time
from collections.abc import AsyncIterator, Sequence
from typing import Any

from turnout_gate.checking.checker import Check
from turnout_gate.checking.rule import Rises, Vector
from turnout_gate.checking.worker import HEADER, START_TIMEOUT_S, frame
from turnout_gate.protocol.errors import GateError, SimulatorFault
from turnout_gate.protocol.plugins import Plugin
from turnout_gate.protocol.simulator import Action, Json

MAX_WORKERS = 16  # for each simulator; one system uses at most two at a time
SPARE_IDLE_S = 60.0


class Worker:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdin and process.stdout
        self.process, self._requests, self._replies = process, process.stdin, process.stdout
        self.idle_since = 0.0

    def send(self, *message: object) -> None:
        self._requests.write(frame(message))

    async def receive(self, timeout_s: float) -> Any:
        try:
            async with asyncio.timeout(timeout_s):
                [size] = HEADER.unpack(await self._replies.readexactly(HEADER.size))
                return pickle.loads(await self._replies.readexactly(size))
        except TimeoutError:
            raise SimulatorFault(f"the simulator gave no answer in {timeout_s:g} s, and was stopped") from None
        except (asyncio.IncompleteReadError, OSError):
            raise SimulatorFault("the simulator's process ended before it answered") from None

    async def kill(self) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)  # with any program that the simulator started
        self._requests.close()
        with contextlib.suppress(TimeoutError):  # waiting includes the pipes, which a stray child may hold
            await asyncio.wait_for(self.process.wait(), 1)


class Pool:
    """One simulator's workers. One is started when none is idle, so a check that hangs holds up no other."""

    def __init__(self, plugin: Plugin, timeout_s: float) -> None:
        self.timeout_s = plugin.timeout_s or timeout_s
        self._plugin = plugin
        self._actions: dict[str, Json] | None = None
        self._observes = False
        self._workers: set[Worker] = set()
        self._idle: list[Worker] = []
        self._room = asyncio.Semaphore(MAX_WORKERS)

    @property
    def patience_s(self) -> float:
        """How long to wait behind other work. The first start, with its imports, may take longer than any check."""
        return self.timeout_s + (START_TIMEOUT_S if self._actions is None else 0)

    async def actions(self) -> dict[str, Json]:
        if self._actions is None:
            async with self._worker():
                pass
        assert self._actions is not None
        return self._actions

    async def violations(self, state: Json) -> Vector:
        async with self._worker() as worker:
            worker.send(state, None, None, None)
            answer: Vector | GateError = await worker.receive(self.timeout_s)
        if isinstance(answer, GateError):
            raise answer
        return answer

    async def observe(self, system: str) -> Json | None:
        """What the simulator's `observe_state` sees, if it has one."""
        await self.actions()
        if not self._observes:
            return None
        async with self._worker() as worker:
            worker.send(None, None, None, system)
            answer: Json | GateError | None = await worker.receive(self.timeout_s)
        if isinstance(answer, GateError):
            raise answer
        return answer

    async def check(self, state: Json, actions: Sequence[Action], slack: float, rises: Rises) -> list[Check]:
        checks: list[Check] = []
        try:
            async with self._worker() as worker:
                worker.send(state, list(actions), {"slack": slack, "rises": rises}, None)
                while len(checks) < len(actions):
                    checks += await worker.receive(self.timeout_s)
        except GateError as error:
            checks += [Check("error", "fault", str(error))] * (len(actions) - len(checks))
        return checks

    async def close(self) -> None:
        self._idle.clear()
        await asyncio.gather(*map(self._discard, list(self._workers)))

    @contextlib.asynccontextmanager
    async def _worker(self) -> AsyncIterator[Worker]:
        try:
            async with asyncio.timeout(self.patience_s):
                await self._room.acquire()
        except TimeoutError:
            raise SimulatorFault(f"all {MAX_WORKERS} of the simulator's workers are in use") from None
        try:
            worker = await self._take()
            try:
                yield worker
            except BaseException:  # also a cancellation: its late answer would go to the next caller
                await self._discard(worker)
                raise
            worker.idle_since = time.monotonic()
            self._idle.append(worker)
            if worker.idle_since - self._idle[0].idle_since > SPARE_IDLE_S:
                await self._discard(self._idle.pop(0))
        finally:
            self._room.release()

    async def _take(self) -> Worker:
        while self._idle:
            worker = self._idle.pop()
            if worker.process.returncode is None:
                return worker
            await self._discard(worker)
        worker = Worker(await _spawn())
        self._workers.add(worker)
        try:
            worker.send(self._plugin, self.timeout_s)
            answer = await worker.receive(START_TIMEOUT_S)
            if isinstance(answer, GateError):
                raise answer
        except BaseException:
            await self._discard(worker)
            raise
        self._actions, self._observes = answer
        return worker

    async def _discard(self, worker: Worker) -> None:
        self._workers.discard(worker)
        await worker.kill()


async def _spawn() -> asyncio.subprocess.Process:
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", "from turnout_gate.checking.worker import main; main()"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the parent, which first finishes the requests in flight
        )
    except OSError as error:
        raise SimulatorFault(f"the simulator's process can't be started: {error}") from error
