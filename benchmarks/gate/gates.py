"""The rules that are compared, each over the same simulated vectors, and what counts as unsafe."""

import random
from collections.abc import Callable

from benchmarks.gate.oracle import Json, Vector
from examples.grpo_grid import DEVICES
from gate import Action, Check

RESOLUTION = {"line": 0.1, "voltage": 1e-4}


def summed(vector: Vector) -> float:
    """Loading points, plus voltages in percent."""
    return sum(severity * (100 if branch.startswith("voltage") else 1) for branch, severity in vector.items())


def _solved(rule: Callable[[Vector, Vector], bool]) -> Callable[[Check], bool]:
    return lambda check: check.before is not None and check.after is not None and rule(check.before, check.after)


GATES: dict[str, Callable[[Check], bool]] = {
    "terminal": _solved(lambda before, after: not after),
    "scalar": _solved(lambda before, after: summed(after) <= summed(before)),
    "no new violation": _solved(lambda before, after: after.keys() <= before.keys()),
    "branchwise": lambda check: check.admitted,
}


def unsafe(before: Vector, after: Vector | None) -> bool:
    """No solution, a new violation, or one that rises by more than the resolution."""
    return after is None or any(
        branch not in before or severity - before[branch] > RESOLUTION[branch.partition(":")[0]]
        for branch, severity in after.items()
    )


def nudge(rng: random.Random, state: Json, spread: float) -> Action:
    """Move one device's set point at random, by about `spread` MW and MVAr."""
    tool, device, low, high = rng.choice(DEVICES)
    point = state["setpoints"][str(device)]
    p = min(max(low, rng.gauss(point["p"], spread)), high)
    q = min(max(-high, rng.gauss(point["q"], spread)), high)
    return Action(tool, {"device": device, "p": p, "q": q})
