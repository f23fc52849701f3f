"""The loop of proposals and checks. It knows no model and no store, so any proposer can face any gate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from turnout_gate import Action, Check, SimulatorFault
from turnout_gate.checking.rule import Rises, Vector
from turnout_gate.protocol.simulator import Json

STEPS, TRIES = 8, 3


class NoProposal(Exception):
    """A proposer came up with no action. That costs one try."""


@dataclass(frozen=True)
class Position:
    """A copy of a system, as the admitted actions have left it."""

    state: Json
    violations: Vector
    rises: Rises


@dataclass(frozen=True)
class JudgedProposal:
    step: int
    number: int  # within the step, from 1
    action: Action | None
    check: Check
    moved: bool = False  # standing still is admitted too, but belongs in no plan


Judge = Callable[[Position, Action], Check]
Propose = Callable[[Position, JudgedProposal | None], Action]
"""Gives the next action, from the position and from what became of its last one."""


def attempts(
    position: Position,
    propose: Propose,
    judge: Judge,
    steps: int = STEPS,
    tries: int = TRIES,
) -> Iterator[JudgedProposal]:
    """Yield each try, until no violation or no step is left. A step ends with its first admitted action."""
    last = None
    for step in range(1, steps + 1):
        if not position.violations:
            return
        for number in range(1, tries + 1):
            try:
                action = propose(position, last)
            except NoProposal as error:
                yield (last := JudgedProposal(step, number, None, Check("error", "invalid_action", str(error))))
                continue
            check = judge(position, action)
            if check.code == "fault":  # no other proposal can mend that
                raise SimulatorFault(check.reason)
            moved = check.admitted and (check.state, check.after) != (position.state, position.violations)
            yield (last := JudgedProposal(step, number, action, check, moved))
            if check.admitted:
                assert check.state is not None and check.after is not None
                position = Position(check.state, check.after, check.rises or {})
                break
