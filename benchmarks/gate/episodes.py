"""Recoveries behind each gate, by scripts or by a language model, in the loop that `turnout recover` runs."""

import os
import random
import statistics
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

from benchmarks.gate.gates import RECOVERY_GATES, behind, summed, unsafe
from benchmarks.gate.oracle import Json
from turnout.progress import progress
from turnout.recovery.conversation import Conversation, units_of
from turnout.recovery.endpoint import ChatEndpoint
from turnout.recovery.loop import TRIES, JudgedProposal, Position, Propose, attempts
from turnout_gate import Action, Checker

PAPERS_GATES = ("terminal", "scalar", "branchwise")
FLAT = 0.99  # on a plateau, no admitted move takes the summed severity under this share of what it is

Script = Callable[[random.Random, Position], Sequence[Action]]
"""A step's proposals. A script doesn't read refusals."""


@dataclass(frozen=True)
class Cases:
    title: str
    checker: Checker
    states: Mapping[str, Json]
    scripts: Mapping[str, Script]
    seeds: int
    several: frozenset[str] = frozenset()  # those known to need more than one action
    moves: Callable[[Json], list[Action]] | None = None  # that a plateau is probed with


class Episode(NamedTuple):
    recovered: bool
    unsafe_steps: int
    plateau: bool
    invalid: int  # tries
    tries: int


Episodes = Mapping[str, list[Episode]]  # for each case, one for each seed


def compare(cases: Cases, options: Namespace) -> None:
    """Prints a row for each proposer and gate, and how the scalar gate differs from the branchwise one."""
    names = list(cases.states)[: options.cases]
    seeds = options.seeds or (1 if options.model_url else cases.seeds)
    gates = list(dict.fromkeys(options.gates or (PAPERS_GATES if options.model_url else RECOVERY_GATES)))
    several = [name for name in names if name in cases.several]
    print(f"\n{cases.title}: {len(names)} cases, {seeds} times each; {options.steps} steps of up to {TRIES} tries\n")
    hard = f"of the {len(several)} that need several actions" if several else ""
    print(f"| proposer | gate | recovered | {hard} ", end="")
    print(f"| left on a plateau | unsafe steps an episode | invalid tries |\n|{' --- |' * 7}")
    notes = []
    for title, proposer in _proposers(cases, options):
        played: dict[str, dict[str, list[Episode]]] = {gate: {name: [] for name in names} for gate in gates}
        work = list(product(names, range(seeds), gates))
        with progress(f"{cases.title}, {title}") as advance:
            for done, (name, seed, gate) in enumerate(work, 1):
                played[gate][name].append(_play(cases, name, proposer(f"{seed} {name}"), gate, options.steps))
                advance(done, len(work))
        for gate, episodes in played.items():
            print(f"| {title} | {gate} | {_cells(episodes, several, cases.moves is not None)} |", flush=True)
        if {"scalar", "branchwise"} <= played.keys():
            notes.append(f"{title}: {_difference(played['scalar'], played['branchwise'])}")
    print("", *notes, sep="\n")


def _proposers(cases: Cases, options: Namespace) -> Iterator[tuple[str, Callable[[str], Propose]]]:
    if not options.model_url:
        yield from ((title, partial(_scripted, script)) for title, script in cases.scripts.items())
        return
    simulator, key = cases.checker.simulator, os.environ.get("TURNOUT_MODEL_KEY")
    units = units_of(simulator.families)
    with closing(ChatEndpoint(options.model_url, options.model_name, key, options.model_options)) as endpoint:
        yield options.model_name or "the model", lambda seed: Conversation(endpoint, simulator.actions, units)


def _scripted(script: Script, seed: str) -> Propose:
    """Each step has the same random numbers behind every gate."""
    waiting: list[Action] = []

    def propose(position: Position, last: JudgedProposal | None) -> Action:
        if last is None or last.check.admitted or last.number == TRIES:
            waiting[:] = script(random.Random(f"{seed} {last.step if last else 0}"), position)
        return waiting.pop(0)

    return propose


def _play(cases: Cases, name: str, propose: Propose, gate: str, steps: int) -> Episode:
    state, checker = cases.states[name], cases.checker
    end = Position(state, checker.violations(state), {})
    tried, harms = list(attempts(end, propose, behind(gate, checker), steps)), 0
    for check in (each.check for each in tried if each.check.admitted):
        harms += unsafe(end.violations, check.after)
        end = Position(check.state, check.after, check.rises or {})
    plateau = False
    if end.violations and cases.moves:
        admitted = filter(RECOVERY_GATES[gate], checker.check_many(end.state, cases.moves(end.state), rises=end.rises))
        plateau = all(summed(check.after) > FLAT * summed(end.violations) for check in admitted)
    invalid = sum(each.check.verdict == "error" for each in tried)
    return Episode(not end.violations, harms, plateau, invalid, len(tried))


def _cells(episodes: Episodes, several: list[str], probed: bool) -> str:
    columns = zip(*(each for group in episodes.values() for each in group), strict=True)
    recovered, harms, plateau, invalid, tries = map(statistics.fmean, columns)
    hard = [each.recovered for name in several for each in episodes[name]]
    cells = [f"{recovered:.1%}", f"{statistics.fmean(hard):.1%}" if hard else "", f"{plateau:.1%}" if probed else ""]
    return " | ".join([*cells, f"{harms:.2f}", f"{invalid / tries:.0%}"])


def _difference(scalar: Episodes, ours: Episodes) -> str:
    """Seeds of one case aren't independent, so the interval is over cases."""
    pairs = [list(zip(scalar[name], ours[name], strict=True)) for name in ours]
    gaps = [100 * statistics.fmean(one.recovered - other.recovered for one, other in case) for case in pairs]
    interval = f" ± {1.96 * statistics.stdev(gaps) / len(gaps) ** 0.5:.1f}" if len(gaps) > 1 else ""
    traded = [(one, other) for case in pairs for one, other in case if one.unsafe_steps]
    won = sum(one.recovered and not other.recovered for one, other in traded)
    lost = [one for one, other in traded if other.recovered and not one.recovered]
    return (
        f"scalar less branchwise is {statistics.fmean(gaps):+.1f}{interval} points. The scalar gate admitted an unsafe "
        f"step in {len(traded)} episodes. It alone recovered in {won} of them, and the branchwise gate alone in "
        f"{len(lost)}, of which {sum(one.plateau for one in lost)} left the scalar gate on a plateau."
    )
