"""The child process that runs one simulator, for one request at a time."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from turnout_base.children import Parent, time_limit
from turnout_base.children.pool import START_TIMEOUT_S
from turnout_gate.checking.checker import Check, Checker
from turnout_gate.checking.rule import Rises, Vector
from turnout_gate.protocol.errors import GateError, InvalidState, NoSolution, SimulatorFault, describe
from turnout_gate.protocol.plugins import Plugin
from turnout_gate.protocol.simulator import Action, Json, Simulator, plain

FLUSH_S = 0.01  # a batch's checks are sent as they come, so that the time limit is on each, not on their sum
_GRACE_S = 5.0  # the parent stops a worker that hangs; its own limit is for when the parent has died


class Abilities(NamedTuple):
    actions: dict[str, Json]
    observes: bool  # whether the simulator can read its system's state itself


def serve(parent: Parent, plugin: Plugin, timeout_s: float) -> None:
    """Greet the parent with the simulator's `Abilities`, then answer its requests."""
    try:
        with time_limit(START_TIMEOUT_S + _GRACE_S):
            checker = Checker(plugin.build())
        observes = type(checker.simulator).observe_state is not Simulator.observe_state
        parent.send(Abilities(plain(dict(checker.simulator.actions)), observes))
    except Exception as error:
        return parent.send(SimulatorFault(describe(error)))

    while True:
        match parent.receive():
            case ["violations", state]:
                with time_limit(timeout_s + _GRACE_S):
                    parent.send(_violations(checker, state))
            case ["observe", system]:
                with time_limit(timeout_s + _GRACE_S):
                    parent.send(_observe(checker, system))
            case ["check", state, actions, slack, rises]:
                batches, left = _check(checker, state, actions, slack, rises), len(actions)
                while left:
                    with time_limit(timeout_s + _GRACE_S):
                        parent.send(checks := next(batches))
                    left -= len(checks)


def _violations(checker: Checker, state: Json) -> Vector | GateError:
    try:
        return checker.violations(state)
    except GateError as error:  # not sent as it is: the parent can't import a plug-in's own subclass
        kind = next(each for each in (InvalidState, NoSolution, SimulatorFault) if isinstance(error, each))
        return kind(str(error))


def _observe(checker: Checker, system: str) -> Json | GateError | None:
    try:
        state = checker.simulator.observe_state(system)
        return None if state is None else plain(state)
    except Exception as error:
        return SimulatorFault(describe(error))


def _check(checker: Checker, state: Json, actions: list[Action], slack: float, rises: Rises) -> Iterator[list[Check]]:
    ready, sent_at = [], time.monotonic()
    for check in checker.check_many(state, actions, slack=slack, rises=rises):
        ready.append(check)
        if time.monotonic() - sent_at > FLUSH_S:
            yield ready
            ready, sent_at = [], time.monotonic()
    if ready:
        yield ready
