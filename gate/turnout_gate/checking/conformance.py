"""Find out whether a simulator keeps the promises that the gate relies on, and if not, exactly which."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from turnout_gate.checking.checker import Check, Checker, vector
from turnout_gate.checking.pool import Pool
from turnout_gate.checking.rule import UNDECLARED, family_of
from turnout_gate.checking.sampling import Sampler
from turnout_gate.protocol.errors import GateError, NoSolution, SimulatorFault, describe
from turnout_gate.protocol.plugins import Plugin
from turnout_gate.protocol.simulator import Action, Json, Simulator, plain

WANTED = 6  # usable actions for each tool
ROUNDS, SEARCH_S = 1000, 10.0  # the most that is spent on making them up, for each tool
STATE_NOISE = 1e-5  # numbers in two states that differ by less count as equal


class Flaw(GateError):
    """What a simulator does wrong."""


@contextmanager
def trying(what: str) -> Iterator[None]:
    """Report whatever a plug-in raises in this block as a flaw."""
    try:
        yield
    except Flaw:
        raise
    except Exception as error:
        raise Flaw(f"it failed on {what}: {describe(error)}") from error


async def examine(
    plugin: Plugin,
    state: Json | None = None,
    actions: Sequence[Action] = (),
    *,
    timeout_s: float = 5.0,
    passed: Callable[[str], None] = lambda what: None,
) -> None:
    """Examine a simulator, and raise a GateError for its first flaw. Later checks would mean little after that.

    Everything runs first in a worker, as in service, so a simulator that hangs or crashes is reported too.
    """
    pool = Pool(plugin, timeout_s)
    try:
        schemas = await pool.actions()
        simulator = plugin.build()
        passed(f"starts, and declares {', '.join(schemas)}")
        state = simulator.example_state if state is None else state
        if state is None:
            raise Flaw("there is no state to try it on: give one, or set the simulator's example_state")
        await pool.violations(state)
        passed("loads the state")
        served = await _usable(pool, state, schemas, actions)
        passed(f"answers {len(served)} actions in time, with finite numbers")
    finally:
        await pool.close()

    exam = _Exam(simulator, state)
    for step, what in (
        (exam.repeats, "is deterministic"),
        (exam.isolates, "keeps a fork apart from its parent"),
        (exam.round_trips, "loads what it dumps"),
        (exam.reapplies, "gives the same result for the action that it says it applied"),
    ):
        for action, _ in served:
            with trying(show(action)):
                step(action)
        passed(what)
    for action, check in served:
        exam.agrees(action, check)
    passed("gives the same results in a batch in another process")


async def _usable(
    pool: Pool, state: Json, schemas: dict[str, Json], given: Sequence[Action]
) -> list[tuple[Action, Check]]:
    """Check the actions that were given, and make up some for the tools that those leave out."""

    async def tried(actions: Sequence[Action]) -> list[tuple[Action, Check]]:
        pairs = list(zip(actions, await pool.check(state, actions, 0.0, {}), strict=True))
        for action, check in pairs:
            if check.code == "fault":
                raise Flaw(f"on {show(action)}, {check.reason}")
        return pairs

    usable = await tried(given)
    for action, check in usable:
        if check.code == "invalid_action":
            raise Flaw(f"the action {show(action)} is not valid: {check.reason}")
    sampler = Sampler(state)
    for tool in [tool for tool in schemas if all(action.tool != tool for action in given)]:
        found: list[tuple[Action, Check]] = []
        deadline = time.monotonic() + SEARCH_S
        for _ in range(ROUNDS):
            pairs = await tried([sampler.action(tool, schemas[tool]) for _ in range(WANTED)])
            found += [(action, check) for action, check in pairs if check.after is not None]
            if len(found) >= WANTED or time.monotonic() > deadline:
                break
        if not found:
            _, last = pairs[-1]
            raise Flaw(f"no made-up action for {tool} could be simulated ({last.reason}): give one")
        usable += found[:WANTED]
    return usable


class _Exam:
    def __init__(self, simulator: Simulator[Any], state: Json) -> None:
        self._simulator, self._state = simulator, state

    def repeats(self, action: Action) -> None:
        lead = "it is not deterministic:"
        self._expect_same(f"{lead} loading one state twice gave", self._read(self._load()), self._read(self._load()))
        self._expect_same(f"{lead} {show(action)}, twice from one state, gave", self._run(action), self._run(action))

    def isolates(self, action: Action) -> None:
        parent = self._load()
        before = self._read(parent)
        self._apply(self._simulator.fork(parent), action)
        lead = f"a fork leaks into its parent: {show(action)} on the fork changed the parent's"
        self._expect_same(lead, before, self._read(parent))
        forked = self._apply(self._simulator.fork(self._load()), action)
        lead = f"a fork is not a true copy: {show(action)} on the parent and on its fork gave"
        self._expect_same(lead, self._run(action), forked)

    def round_trips(self, action: Action) -> None:
        for when, read in (("", self._read(self._load())), (f" after {show(action)}", self._run(action))):
            if "state" not in read:
                continue
            lead = f"the state{when} doesn't round-trip"
            try:
                Checker(self._simulator).violations(read["state"])
            except GateError as error:
                raise Flaw(f"{lead}: what dump gave can't be loaded ({error})") from error
            read.pop("applied", None)
            self._expect_same(f"{lead}: dump, then load, changed", read, self._read(self._load(read["state"])))

    def reapplies(self, action: Action) -> None:
        first = self._run(action)
        if "applied" in first:
            again = self._run(Action(action.tool, first["applied"]))
            lead = f"apply returns other arguments than it used: running those for {show(action)} changed"
            self._expect_same(lead, first, again)

    def agrees(self, action: Action, check: Check) -> None:
        """Compare a run in this process with the check that a worker made of the same action."""
        here = self._run(action)
        here["violations"] = here["violations"] and vector(here["violations"])
        there = {"violations": check.after} | ({"state": check.state} if check.admitted else {})
        lead = f"{show(action)} depends on the process or on earlier actions, or trials() differs from apply(): it gave"
        self._expect_same(lead, {part: here.get(part) for part in there}, there)

    def _expect_same(self, lead: str, first: Any, second: Any, path: tuple[str, ...] = ()) -> None:
        """Raise a Flaw that begins with `lead`, for the first place where two values differ by more than noise."""
        if isinstance(first, list) and isinstance(second, list):
            first, second = dict(enumerate(first)), dict(enumerate(second))
        if isinstance(first, dict) and isinstance(second, dict):
            for key in first | second:
                self._expect_same(lead, first.get(key), second.get(key), (*path, str(key)))
            return
        noise = STATE_NOISE
        if path[0] == "violations":  # a severity may differ by far less than what the rule can see
            noise = max(1e-9, self._simulator.families.get(family_of(path[-1]), UNDECLARED).resolution / 10)
        if first != second and not (
            _is_number(first) and _is_number(second) and math.isclose(first, second, abs_tol=noise)
        ):
            raise Flaw(f"{lead} {'.'.join(path)}: {_value(first)}, then {_value(second)}")

    def _load(self, state: Json | None = None) -> Any:
        return self._simulator.load(plain(self._state if state is None else state))

    def _run(self, action: Action) -> Json:
        return self._apply(self._load(), action)

    def _apply(self, model: Any, action: Action) -> Json:
        try:
            applied = self._simulator.apply(model, Action(action.tool, plain(action.arguments)))
            return self._read(model) | {"applied": action.arguments if applied is None else plain(applied)}
        except NoSolution:
            return {"violations": None}

    def _read(self, model: Any) -> Json:
        violations = {branch: float(excess) for branch, excess in self._simulator.violations(model).items()}
        try:
            return {"violations": violations, "state": plain(self._simulator.dump(model))}
        except (TypeError, ValueError) as error:
            raise SimulatorFault(f"dump gave something that is not JSON ({error})") from error


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _value(value: Any) -> str:
    return "nothing" if value is None else repr(round(value, 12) if _is_number(value) else value)


def show(action: Action) -> str:
    return f"{action.tool} {action.arguments}"
