"""The process that runs one simulator. Its parent sends it pickles on a private pipe, one request at a time."""

import contextlib
import ctypes
import faulthandler
import os
import pickle
import signal
import struct
import sys
import time
from collections.abc import Iterator
from typing import Any, BinaryIO

from turnout_gate.checking.checker import Check, Checker
from turnout_gate.protocol.errors import GateError, InvalidState, NoSolution, SimulatorFault, describe
from turnout_gate.protocol.simulator import Action, Json, Simulator, plain

HEADER = struct.Struct("!I")  # the length of the pickle that follows
START_TIMEOUT_S = 60.0
FLUSH_S = 0.01  # a batch's checks are sent as they come, so that the time limit is on each, not on their sum
PR_SET_PDEATHSIG = 1


def frame(message: object) -> bytes:
    body = pickle.dumps(message)
    return HEADER.pack(len(body)) + body


def main() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    # A simulator that prints or reads must not touch the pipes.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def send(message: object) -> None:
        replies.write(frame(message))
        replies.flush()

    try:
        plugin, timeout_s = _receive(requests)
        with _watchdog(START_TIMEOUT_S):
            checker = Checker(plugin.build())
        observes = type(checker.simulator).observe_state is not Simulator.observe_state
        send((plain(dict(checker.simulator.actions)), observes))
    except Exception as error:
        return send(SimulatorFault(describe(error)))

    while True:
        state, actions, rule, system = _receive(requests)
        with _watchdog(timeout_s * (1 + len(actions or ()))):
            if system is not None:
                send(_observed(checker, system))
                continue
            if actions is not None:
                for checks in _checks(checker, state, actions, rule):
                    send(checks)
                continue
            try:
                send(checker.violations(state))
            except GateError as error:  # not as it is: the parent can't import a plug-in's own subclass
                kind = next(each for each in (InvalidState, NoSolution, SimulatorFault) if isinstance(error, each))
                send(kind(str(error)))


def _observed(checker: Checker, system: str) -> Json | GateError | None:
    try:
        state = checker.simulator.observe_state(system)
        return None if state is None else plain(state)
    except Exception as error:
        return SimulatorFault(describe(error))


def _checks(checker: Checker, state: Json, actions: list[Action], rule: dict[str, Any]) -> Iterator[list[Check]]:
    ready, sent_at = [], time.monotonic()
    for check in checker.check_many(state, actions, **rule):
        ready.append(check)
        if time.monotonic() - sent_at > FLUSH_S:
            yield ready
            ready, sent_at = [], time.monotonic()
    if ready:
        yield ready


def _receive(pipe: BinaryIO) -> Any:
    if not (header := pipe.read(HEADER.size)):
        os._exit(0)  # the parent is gone; a simulator's own threads must not keep this process
    return pickle.loads(pipe.read(*HEADER.unpack(header)))


@contextlib.contextmanager
def _watchdog(limit_s: float) -> Iterator[None]:
    """The parent kills a worker that hangs. Outside Linux nothing else would end one whose parent has died."""
    if sys.platform != "linux":
        faulthandler.dump_traceback_later(limit_s + 1, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
