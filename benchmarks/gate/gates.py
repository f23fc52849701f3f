"""The rules that are compared, each over the same simulated vectors, and what counts as unsafe."""

from collections.abc import Callable

from benchmarks.gate.oracle import Vector
from turnout.recovery.loop import Judge, Position
from turnout_gate import Action, Check, Checker

RESOLUTION = {"line": 0.1, "voltage": 1e-4}
RESOLUTION |= dict.fromkeys(("min_soc", "max_soc", "import", "export", "district"), 1e-4)


def summed(vector: Vector) -> float:
    """On a grid, loading points plus voltages in percent. In CityLearn, kW plus kWh: a time step is an hour."""
    return sum(severity * (100 if branch.startswith("voltage") else 1) for branch, severity in vector.items())


def _solved(rule: Callable[[Vector, Vector], bool]) -> Callable[[Check], bool]:
    return lambda check: check.before is not None and check.after is not None and rule(check.before, check.after)


GATES: dict[str, Callable[[Check], bool]] = {
    "terminal": _solved(lambda before, after: not after),
    "scalar": _solved(lambda before, after: summed(after) <= summed(before)),
    "no new violation": _solved(lambda before, after: after.keys() <= before.keys()),
    "branchwise": lambda check: check.admitted,
}
# Ours also admits a step that helps nothing and raises a violation within its allowance. This shows the cost.
RECOVERY_GATES = GATES | {"both": lambda check: check.admitted and GATES["scalar"](check)}
# A model hears from each gate what that gate looked at.
REFUSALS: dict[str, Callable[[Vector, Vector], str]] = {
    "terminal": lambda before, after: "violations would remain: " + ", ".join(f"{b} at {after[b]:.3g}" for b in after),
    "scalar": lambda before, after: f"the summed severity would rise from {summed(before):.4g} to {summed(after):.4g}",
    "no new violation": lambda before, after: f"{', '.join(sorted(after.keys() - before))} would become violated",
}
REFUSALS["both"] = REFUSALS["scalar"]


def behind(gate: str, checker: Checker) -> Judge:
    """Checks as that gate would give them."""

    def judge(position: Position, action: Action) -> Check:
        check = checker.check(position.state, action, rises=position.rises)
        if check.after is None or (gate in ("branchwise", "both") and not check.admitted):
            return check
        if not RECOVERY_GATES[gate](check):
            return check._replace(verdict="fail", reason=REFUSALS[gate](position.violations, check.after))
        if check.admitted:
            return check
        [trial] = checker.simulator.trials(checker.simulator.load(position.state), [action])
        return check._replace(verdict="safe_progress", code=None, state=trial.state)

    return judge


def unsafe(before: Vector, after: Vector | None) -> bool:
    """No solution, a new violation, or one that rises by more than the resolution."""
    return after is None or any(
        branch not in before or severity - before[branch] > RESOLUTION[branch.partition(":")[0]]
        for branch, severity in after.items()
    )
