"""How often a proposer brings a grid back behind each gate, on the listed grids and on the opposed ones."""

import random
from argparse import Namespace
from itertools import product

from benchmarks.gate.episodes import Cases, Script, compare
from benchmarks.gate.gates import summed
from benchmarks.gate.grids import OPPOSED, is_opposed, nudge, opposed_family, read_cases
from benchmarks.gate.oracle import Json, Oracle
from examples.grpo_grid import DEVICES, GATE
from turnout.recovery.loop import TRIES, Position
from turnout_gate import Action

NEIGHBOURS = {2: "1", 4: "3", 6: "5"}  # the load on each device's bus
SPREAD, CANDIDATES = 8.0, 24
P_MOVES, Q_MOVES = (-20, -8, -3, -1, 0, 1, 3, 8, 20), (-8, -2, 0, 2, 8)


def balance(rng: random.Random, state: Json) -> Action:
    """An operator's rule of thumb: move a device some of the way to serving just the load beside it."""
    tool, device, low, high = rng.choice(DEVICES)
    point, load, share = state["setpoints"][str(device)], -state["loads"][NEIGHBOURS[device]], rng.uniform(0.3, 1)
    p = rng.gauss(point["p"] + share * (load - point["p"]), 2)
    q = rng.gauss(point["q"] + share * (0.2 * load - point["q"]), 1)
    return Action(tool, {"device": device, "p": min(max(low, p), high), "q": min(max(-high, q), high)})


def worst_first(rng: random.Random, position: Position) -> list[Action]:
    """Knows the physics, but minds only the worst violation: the kind of proposer that offers trades."""
    worst = max(position.violations, key=lambda branch: summed({branch: position.violations[branch]}))
    actions = [nudge(rng, position.state, SPREAD) for _ in range(CANDIDATES)]
    left = [
        float("inf") if check.after is None else check.after.get(worst, 0)
        for check in GATE.check_many(position.state, actions)
    ]
    return [actions[at] for at in sorted(range(CANDIDATES), key=left.__getitem__)[:TRIES]]


SCRIPTS: dict[str, Script] = {
    "balancing": lambda rng, position: [balance(rng, position.state) for _ in range(TRIES)],
    "worst first": worst_first,
    "random": lambda rng, position: [nudge(rng, position.state, SPREAD) for _ in range(TRIES)],
}


def moves(state: Json) -> list[Action]:
    """A lattice around each device's set point."""
    actions = []
    for (tool, device, low, high), dp, dq in product(DEVICES, P_MOVES, Q_MOVES):
        point = state["setpoints"][str(device)]
        p, q = min(max(low, point["p"] + dp), high), min(max(-high, point["q"] + dq), high)
        actions.append(Action(tool, {"device": device, "p": p, "q": q}))
    return actions


def run(options: Namespace) -> dict[str, bool]:
    cases = read_cases(options.shared)
    oracle, listed = Oracle(cases["network"]), {each["id"]: each["state"] for each in cases["scenarios"]}
    several = frozenset(each["id"] for each in cases["scenarios"] if not each["single_action_passes"])
    print(
        f"Of the {len(listed)} listed grids, {sum(is_opposed(oracle, each) for each in listed.values())} are opposed."
    )
    compare(Cases("Listed grids", GATE, listed, SCRIPTS, 10, several, moves), options)
    family = opposed_family(oracle, min(options.cases or OPPOSED, OPPOSED))
    opposed = {f"opposed-{number}": state for number, state in enumerate(family, 1)}
    compare(Cases("Opposed grids", GATE, opposed, SCRIPTS, 5, moves=moves), options)
    return {}
