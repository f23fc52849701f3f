"""How many unsafe actions each rule admits, and how many safe ones it refuses."""

import random
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator

from rich.progress import track

from benchmarks.gate.gates import GATES, unsafe
from benchmarks.gate.grids import nudge, opposed_family, read_cases
from benchmarks.gate.oracle import Json, Oracle, Vector, after
from examples.grpo_grid import random_state
from turnout_gate import Check, Checker, Plugin, SimulatorFault

TARGET = 42_410
SPREADS = (0.03, 0.3, 3.0, 10.0, 30.0)  # from moves near the resolution to ones across the nameplate
STATES, EACH, LIVE = 2_800, 8, 200
OPPOSED_ROUNDS = 5

Judged = tuple[Check, Vector, Vector | None]  # with the judge's violations before and after


def run(options: Namespace) -> dict[str, bool]:
    cases, rng = read_cases(options.shared), random.Random("safety")
    oracle = Oracle(cases["network"])
    trusted = _check_oracle(oracle, cases)
    states = (_state(rng) for _ in track(range(STATES), "Safety", transient=True))
    count, admitted = report("Random grids", _judged(oracle, states, rng))
    _, opposed = report("Opposed grids", _judged(oracle, opposed_family(oracle) * OPPOSED_ROUNDS, rng))
    return {
        "the judge agrees with gym-anm": trusted,
        f"none of at least {TARGET:,} unsafe actions admitted": count >= TARGET and not admitted + opposed,
    }


def report(title: str, judged: Iterable[Judged]) -> tuple[int, int]:
    """Prints the table. Returns how many actions were unsafe, and how many of those the branchwise gate admitted."""
    totals: Counter[str] = Counter()
    wrongly: Counter[tuple[str, str]] = Counter()
    for check, before, truth in judged:
        if check.code == "fault":  # it would count as a refusal, and flatter every gate
            raise SimulatorFault(check.reason)
        kind = "unsafe" if unsafe(before, truth) else "safe"
        totals[kind] += 1
        totals["no solution"] += truth is None
        for name, admits in GATES.items():
            wrongly[name, kind] += admits(check) == (kind == "unsafe")
        if check.admitted and truth:
            totals["within allowance"] += any(now > before.get(branch, 0) + 1e-6 for branch, now in truth.items())

    print(f"\n{title}: {totals['unsafe']:,} unsafe actions ({totals['no solution']:,} with no solution), ", end="")
    print(f"{totals['safe']:,} safe\n\n| gate | unsafe actions admitted | safe actions refused |\n| --- | --- | --- |")
    for name in GATES:
        refused = wrongly[name, "safe"]
        print(f"| {name} | {wrongly[name, 'unsafe']:,} | {refused:,} ({refused / totals['safe']:.2%}) |")
    print(f"\nOf the admitted actions, {totals['within allowance']:,} raise a violation by less than its allowance.")
    return totals["unsafe"], wrongly["branchwise", "unsafe"]


def _judged(oracle: Oracle, states: Iterable[Json], rng: random.Random) -> Iterator[Judged]:
    checker = Checker(Plugin("anm6").build())
    for state in states:
        actions = [nudge(rng, state, spread) for spread in SPREADS for _ in range(EACH)]
        before, *afters = oracle.violations([state, *(after(state, action.arguments) for action in actions)])
        if before is not None:
            for check, truth in zip(checker.check_many(state, actions), afters, strict=True):
                yield check, before, truth


def _state(rng: random.Random) -> Json:
    """A quarter have had their set points thrown far out, which takes some of them close to voltage collapse."""
    state = random_state(rng)
    for _ in range(rng.choice([0, 0, 0, 4])):
        state = after(state, nudge(rng, state, max(SPREADS)).arguments)
    return state


def _check_oracle(oracle: Oracle, cases: Json) -> bool:
    """Against gym-anm's recorded answers, and against gym-anm itself on actions like the benchmark's."""
    known = [(after(c["state"], c["action"]["arguments"]), c["after"]) for c in cases["cases"] if c["applied"]]
    gym, rng = Checker(Plugin("gym-anm").build()), random.Random("oracle")
    for _ in track(range(LIVE // len(SPREADS)), "Checking the judge against gym-anm", transient=True):
        state = _state(rng)
        actions = [nudge(rng, state, spread) for spread in SPREADS]
        checks = gym.check_many(state, actions)
        known += [(after(state, a.arguments), c.after) for a, c in zip(actions, checks, strict=True) if c.applied]
    gaps, disputes = {"line": 0.0, "voltage": 0.0}, 0
    for ours, (_, theirs) in zip(oracle.violations([state for state, _ in known]), known, strict=True):
        disputes += (ours is None) != (theirs is None)
        for branch, gap in _gaps(ours or {}, theirs or {}).items():
            family = branch.partition(":")[0]
            gaps[family] = max(gaps[family], gap)
    print(
        f"The judge is power-grid-model. On {len(known)} actions it differs from gym-anm by at most {gaps['line']:.4f} "
        f"points and {gaps['voltage']:.1e} p.u., and {disputes} times on whether there is a solution."
    )
    return gaps["line"] <= 0.02 and gaps["voltage"] <= 2e-5 and not disputes


def _gaps(one: Vector, other: Vector) -> Vector:
    return {branch: abs(one.get(branch, 0) - other.get(branch, 0)) for branch in one | other}
