"""A system tried in place has no state to copy. So each try replays the plan so far in an attempt, and undoes it all.

Nothing is held while the model thinks, and no attempt is exclusive, so none can be committed.
"""

from dataclasses import asdict

from turnout.recovery.loop import Position
from turnout_gate import Action, Check, Database, InPlace, InvalidAction, SimulatorFault
from turnout_gate.checking.checker import vector
from turnout_gate.checking.in_place_checker import InPlaceChecker
from turnout_gate.protocol.errors import Busy, Overtaken, describe
from turnout_gate.protocol.in_place import Attempt, total


class Rehearsal:
    def __init__(self, system: InPlace) -> None:
        self._system, self._checker = system, InPlaceChecker(system)

    def start(self) -> Position:
        """Read the starting position. Its state is what a model needs to know of the system, and the plan."""
        try:
            known = self._system.describe() if isinstance(self._system, Database) else {}
            return Position(known | {"plan": []}, vector(self._system.violations()), {})
        except Exception as error:
            raise SimulatorFault(f"the system can't be read: {describe(error)}") from None

    def judge(self, position: Position, action: Action) -> Check:
        try:
            with self._system.attempt(exclusive=False) as attempt:
                return self._check(attempt, position, action)
        except (Busy, Overtaken) as error:
            return Check("error", "busy", f"{error}; try again")
        except InvalidAction as error:
            return Check("error", "fault", f"the system has changed, and the plan so far no longer runs: {error}")
        except Exception as error:
            return Check("error", "fault", describe(error))

    def _check(self, attempt: Attempt, position: Position, action: Action) -> Check:
        plan = position.state["plan"]
        for earlier in plan:
            attempt.apply(Action(**earlier))
        check = self._checker.check(attempt, action)
        if not check.admitted:
            return check
        after, effects = vector(attempt.violations()), check.effects or {}  # a check shows only part of a long vector
        if total(effects) or after != position.violations:  # a read belongs in no plan
            plan = [*plan, asdict(action)]
        if why := self._checker.why_ask(action, check):
            check = check._replace(reason=f"{check.reason}; it will need approval, because {why}")
        return check._replace(after=after, state=position.state | {"plan": plan})
