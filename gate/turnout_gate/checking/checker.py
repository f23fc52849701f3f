"""Try actions on a simulator and judge them, in this process and with nothing stored."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from turnout_gate.checking import reward
from turnout_gate.checking.rule import BranchwiseRule, Rises, Vector
from turnout_gate.checking.schemas import Schema
from turnout_gate.protocol.errors import InvalidAction, InvalidState, NoSolution, SimulatorFault, describe
from turnout_gate.protocol.in_place import Change, Concerns, Effects
from turnout_gate.protocol.simulator import Action, Family, Json, Simulator, Trial, plain
from turnout_gate.protocol.undo import UndoPlan

Verdict = Literal["pass", "safe_progress", "needs_approval", "fail", "error"]
Code = Literal[
    "worsens",
    "no_solution",
    "too_many_rows",
    "forbidden_change",
    "invalid_action",
    "not_approved",
    "repeated",
    "conflict",
    "busy",
    "stale",
    "fault",
    "in_doubt",
]


class Check(NamedTuple):
    """The verdict on one action, and what it rests on."""

    verdict: Verdict
    code: Code | None
    reason: str
    before: Vector | None = None
    after: Vector | None = None
    worsened: Sequence[str] = ()
    reward: float | None = None
    applied: Action | None = None
    state: Json | None = None  # if admitted: the state and the running rises once the action is executed
    rises: Rises | None = None
    effects: Effects | None = None  # this and the rest come only from a system tried in place
    change: Change | None = None
    concerns: Concerns = Concerns()
    undo_plan: UndoPlan | None = None

    @property
    def admitted(self) -> bool:
        return self.verdict in ("pass", "safe_progress")


class Declarations:
    """The actions and the families that a plug-in declares. Raises SimulatorFault if they are malformed."""

    def __init__(self, actions: object, families: Mapping[str, Family]) -> None:
        if not (actions and isinstance(actions, Mapping) and all(isinstance(each, dict) for each in actions.values())):
            raise SimulatorFault("the simulator's `actions` must map at least one tool's name to a JSON Schema")
        for name, family in families.items():
            if not (isinstance(family, Family) and 0 <= family.resolution < math.inf):
                raise SimulatorFault(
                    f"the family {name!r} must be a turnout_gate.Family, with a finite resolution of 0 or more"
                )
        self._arguments = {tool: Schema(schema, "arguments", tool) for tool, schema in actions.items()}

    def flaw(self, action: Action) -> str | None:
        """Say how an action breaks its schema, if it does."""
        if schema := self._arguments.get(action.tool):
            return schema.flaw(action.arguments) if isinstance(action.arguments, dict) else "arguments: not an object"
        return f"there is no tool {action.tool[:100]!r}; the tools are {', '.join(self._arguments)}"


class Checker:
    """Judges actions on forks of a simulator, in this process, and stores nothing."""

    def __init__(self, simulator: Simulator[Any]) -> None:
        self.simulator = simulator
        self._declared = Declarations(getattr(simulator, "actions", None), simulator.families)
        self._state = Schema(simulator.state_schema or {"type": "object"}, "state", "the state")

    def violations(self, state: Json) -> Vector:
        """Measure a state's violations. Raises InvalidState, NoSolution or SimulatorFault."""
        return self._load(state)[1]

    def check(self, state: Json, action: Action, *, slack: float = 0.0, rises: Rises | None = None) -> Check:
        """Judge one action. To check a sequence, pass each admitted check's `state` and `rises` to the next."""
        [check] = self.check_many(state, [action], slack=slack, rises=rises)
        return check

    def check_many(
        self, state: Json, actions: Sequence[Action], *, slack: float = 0.0, rises: Rises | None = None
    ) -> Iterator[Check]:
        """Judge each action on the same state. Nothing is raised: whatever goes wrong becomes a refusal."""
        before, done = None, 0
        try:
            model, before = self._load(state)
            rule = BranchwiseRule(self.simulator.families, slack, before, rises or {})
            flaws = [self._declared.flaw(action) for action in actions]
            valid = [action for action, flaw in zip(actions, flaws, strict=True) if not flaw]
            trials = iter(self.simulator.trials(model, valid))
            for action, flaw in zip(actions, flaws, strict=True):
                yield judge(rule, action, InvalidAction(flaw) if flaw else next(trials))
                done += 1
        except Exception as error:
            yield from (_fault(error, before) for _ in actions[done:])

    def _load(self, state: Json) -> tuple[Any, Vector]:
        if flaw := self._state.flaw(state):
            raise InvalidState(flaw)
        try:
            try:
                model = self.simulator.load(plain(state))
            except (KeyError, TypeError, ValueError) as error:
                raise InvalidState(f"state: the simulator can't load it ({describe(error)})") from error
            return model, vector(self.simulator.violations(model))
        except (InvalidState, NoSolution, SimulatorFault):
            raise
        except Exception as error:
            raise SimulatorFault(describe(error)) from error


def vector(severities: Mapping[str, float]) -> Vector:
    """Keep the positive severities. A NaN raises, since the rule's comparisons would take it for no violation."""
    found = {}
    for branch, severity in severities.items():
        if not math.isfinite(severity):
            raise SimulatorFault(f"the severity of {branch} is {severity}, not a finite number")
        if severity > 0:
            found[str(branch)] = float(severity)
    return found


def judge(rule: BranchwiseRule, action: Action, trial: Trial | Exception) -> Check:
    before = rule.before
    if isinstance(trial, InvalidAction):
        return Check("error", "invalid_action", str(trial), before, reward=reward.WORST)
    if isinstance(trial, Exception):
        return _fault(trial, before)
    applied = Action(action.tool, trial.applied)
    if trial.violations is None:
        reason = "the system would have no solution after this action; try a smaller change"
        return Check("fail", "no_solution", reason, before, reward=reward.WORST, applied=applied)
    try:
        after = vector(trial.violations)
        if not math.isfinite(trial.margin):
            raise SimulatorFault(f"the margin is {trial.margin}, not a finite number")
        if not isinstance(trial.state, dict):
            raise SimulatorFault("the state after the action is not a JSON object")
    except Exception as error:
        return _fault(error, before)

    worsened, rises = rule.judge(after)
    if worsened:
        earned = reward.for_failure(before, after, worsened)
        return Check("fail", "worsens", rule.explain(after, worsened), before, after, worsened, earned, applied)
    if after:
        reason = f"no violation is new or worse, and {len(after)} of {len(before)} would remain"
        earned = reward.for_progress(rule, after)
        return Check("safe_progress", None, reason, before, after, (), earned, applied, trial.state, rises)
    earned = reward.for_pass(float(trial.margin))
    return Check("pass", None, "no violation would be left", before, after, (), earned, applied, trial.state, rises)


def _fault(error: Exception, before: Vector | None) -> Check:
    return Check("error", "fault", f"the simulator failed: {describe(error)}", before)
