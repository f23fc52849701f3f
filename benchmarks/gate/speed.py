"""One check, and one in a batch, against the plain way: a deep copy of gym-anm and one transition."""

import asyncio
import copy
import random
import statistics
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

from rich.progress import track

from benchmarks.gate.grids import nudge, read_cases
from benchmarks.gate.oracle import Json, after
from turnout_bandit import open_store
from turnout_gate import Action, Checker, Gate, Plugin

BATCH, SINGLES, COPIES = 256, 32, 4
TARGETS = {"one check": 50, "a check in a batch": 1_000}


def run(options: Namespace) -> dict[str, bool]:
    cases = read_cases(options.shared)
    checker, gym, rng = Checker(Plugin("anm6").build()), Plugin("gym-anm").build(), random.Random("speed")
    states = [scenario["state"] for scenario in cases["scenarios"]]
    work = [(state, [nudge(rng, state, 8.0) for _ in range(BATCH)]) for state in states]
    seconds: dict[str, list[float]] = {"deep copy of gym-anm": [], **{name: [] for name in TARGETS}}
    plain, single, batched = seconds.values()
    for state, actions in track(work, "Speed", transient=True, auto_refresh=False):  # in turns, so drift is shared
        grid = gym.load(state)
        plain.append(_cpu(partial(_copies, grid, state), actions[:COPIES]))
        single.append(_cpu(partial(_singly, checker, state), actions[:SINGLES]))
        batched.append(_cpu(partial(_together, checker, state), actions))
    seconds |= asyncio.run(_served(work))

    medians = {name: statistics.median(times) for name, times in seconds.items()}
    ratios = {name: statistics.median(plain) / median for name, median in medians.items()}
    print(f"Medians over the {len(states)} scenarios; batches of {BATCH}; CPU time unless it says wall time\n")
    print("| way | ms for each action | times faster |\n| --- | --- | --- |")
    for name, median in medians.items():
        print(f"| {name} | {median * 1e3:.3f} | {ratios[name]:,.0f} |")
    return {f"{name} at least {target:,} times faster": ratios[name] >= target for name, target in TARGETS.items()}


def _cpu(work: Callable[[list[Action]], object], actions: list[Action]) -> float:
    started = time.thread_time()
    work(actions)
    return (time.thread_time() - started) / len(actions)


def _copies(grid: Any, state: Json, actions: list[Action]) -> None:
    """Only the copy and the transition: no validation, no solving of the state before, no verdict."""
    loads, available = ({int(name): power for name, power in state[part].items()} for part in ("loads", "available"))
    for action in actions:
        points = after(state, action.arguments)["setpoints"]
        p, q = ({int(name): point[axis] for name, point in points.items()} for axis in "pq")
        copy.deepcopy(grid).transition(loads, available, p, q)


def _singly(checker: Checker, state: Json, actions: list[Action]) -> None:
    for action in actions:
        checker.check(state, action)


def _together(checker: Checker, state: Json, actions: list[Action]) -> None:
    list(checker.check_many(state, actions))


async def _served(work: list[tuple[Json, list[Action]]]) -> dict[str, list[float]]:
    """With all that the service adds but HTTP: the snapshot's read, the worker process and the log's write."""
    store = await open_store("sqlite:///:memory:")
    gate = Gate(store)
    single, batched = [], []
    try:
        for state, actions in work:
            await gate.define("grid", "anm6", state)
            started = time.perf_counter()
            for action in actions[:SINGLES]:
                await gate.admit("grid", action, dry_run=True)
            between = time.perf_counter()
            await gate.admit_batch("grid", actions)
            single.append((between - started) / SINGLES)
            batched.append((time.perf_counter() - between) / len(actions))
    finally:
        await gate.close()
        await store.close()
    return {"one, with worker, store and log (wall time)": single, "in a batch, with the same (wall time)": batched}
