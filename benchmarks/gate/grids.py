"""The two families of stressed grids: the listed ones, and seeded ones whose violations are opposed.

The opposed family is chosen by physics alone, as the independent judge solves it. No gate has a say in it.
"""

import json
import random
from itertools import product
from pathlib import Path

from benchmarks.gate.gates import RESOLUTION
from benchmarks.gate.oracle import Json, Oracle, Vector, after
from examples.grpo_grid import DEVICES, random_state
from turnout_gate import Action

OPPOSED = 100
CLEAR = 10  # resolutions for each MW or MVAr: a point of loading, or 0.001 p.u.
WITNESSES = 1000  # random set points, among which one must leave no violation


def read_cases(shared: Path) -> Json:
    cases: Json = json.loads((shared / "gate" / "anm6_cases.json").read_bytes())
    return cases


def nudge(rng: random.Random, state: Json, spread: float) -> Action:
    """Move one device's set point at random, by about `spread` MW and MVAr."""
    tool, device, low, high = rng.choice(DEVICES)
    point = state["setpoints"][str(device)]
    p = min(max(low, rng.gauss(point["p"], spread)), high)
    q = min(max(-high, rng.gauss(point["q"], spread)), high)
    return Action(tool, {"device": device, "p": p, "q": q})


def opposed_family(oracle: Oracle, count: int = OPPOSED) -> list[Json]:
    """Random grids that have opposed violations, and that some set points cure, whatever the way there."""
    rng, states = random.Random("opposed"), []
    while len(states) < count:
        state = random_state(rng)
        if is_opposed(oracle, state) and _curable(oracle, state, rng):
            states.append(state)
    return states


def is_opposed(oracle: Oracle, state: Json) -> bool:
    """Whether moving one set point by 1 MW or 1 MVAr clearly lowers one violation, and clearly raises another."""
    moved = []
    for (_, device, _, _), axis, change in product(DEVICES, "pq", (-1, 1)):
        point = state["setpoints"][str(device)]
        moved.append(after(state, {"device": device, **point, axis: point[axis] + change}))
    before, *afters = oracle.violations([state, *moved])
    return bool(before) and any(_trades(before, each) for each in afters if each is not None)


def _trades(before: Vector, now: Vector) -> bool:
    changes = [(now.get(branch, 0) - old) / RESOLUTION[branch.partition(":")[0]] for branch, old in before.items()]
    return min(changes) <= -CLEAR and max(changes) >= CLEAR


def _curable(oracle: Oracle, state: Json, rng: random.Random) -> bool:
    def anywhere() -> Json:
        points = {str(device): {"p": rng.uniform(low, high), "q": rng.gauss(0, 4)} for _, device, low, high in DEVICES}
        return state | {"setpoints": points}

    return {} in oracle.violations([anywhere() for _ in range(WITNESSES)])
