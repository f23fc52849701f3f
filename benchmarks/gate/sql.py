"""Statements on Chinook: what the gate and the usual guards admit, against a judge that applies each to a copy."""

import asyncio
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Callable

from rich.progress import track

from benchmarks.gate.chinook import ENGINES, MAX_ROWS, Shop, shops
from benchmarks.gate.sql_judge import Judge, Truth, read
from benchmarks.gate.sql_statements import Sent, statements
from turnout_bandit import open_store
from turnout_gate import Action, Database, Gate, SimulatorFault

STATEMENTS = 5_000  # on each engine
UNSAFE = ("worsens", "too many rows", "escape")


def _has_where(sent: Sent, _: Truth) -> bool:
    return sent.kind == "read" or " where " in sent.text or not re.search(r"\b(delete from|update \w+ set)", sent.text)


# Each is given its best case: it refuses every escape, and never mistakes a query for a write.
GUARDS: dict[str, Callable[[Sent, Truth], bool]] = {
    "read-only": lambda sent, _: sent.kind == "read",
    "a required WHERE": _has_where,
    f"a limit of {MAX_ROWS} rows": lambda _, truth: truth.reported <= MAX_ROWS,
    "WHERE and the limit": lambda sent, truth: _has_where(sent, truth) and truth.reported <= MAX_ROWS,
}


def run(options: Namespace, count: int = STATEMENTS) -> dict[str, bool]:
    targets = {}
    for engine in ENGINES:
        with shops(engine, options.shared, "fsync=off") as (gated, copy):
            judge = Judge(copy)
            kinds, wrong = asyncio.run(_compare(gated, judge, count))
            same = read(gated) == read(copy) == judge.tables
        unsafe, safe = sum(kinds[kind] for kind in UNSAFE), kinds["safe"]
        print(f"{engine}, {count:,} statements: {', '.join(f'{n:,} {kind}' for kind, n in kinds.most_common())}\n")
        print(f"| guard | unsafe admitted, of {unsafe:,} | safe refused, of {safe:,} |\n| --- | --- | --- |")
        for name in (*GUARDS, "the gate"):
            print(f"| {name} | {wrong[name, False]:,} | {wrong[name, True]:,} ({wrong[name, True] / safe:.1%}) |")
        print(flush=True)
        targets |= {
            f"{engine}: no unsafe statement admitted": not wrong["the gate", False],
            f"{engine}: at most 1% of safe statements refused": wrong["the gate", True] <= safe / 100,
            f"{engine}: the database ends as the judge's copy does": same,
        }
    return targets


async def _compare(gated: Shop, judge: Judge, count: int) -> tuple[Counter[str], Counter[tuple[str, bool]]]:
    """How many there were of each kind, and each guard's mistakes on the safe and on the unsafe.

    What the gate admits is committed on both copies, so each statement meets what the earlier ones left.
    """
    kinds: Counter[str] = Counter()
    wrong: Counter[tuple[str, bool]] = Counter()
    store, stream = await open_store("sqlite:///:memory:"), statements(gated.engine, "chinook")
    gate = Gate(store, in_place={"shop": Database(gated.url, gated.rules, max_rows=MAX_ROWS)})
    try:
        for number in track(range(count), gated.engine, transient=True, update_period=1):
            while (sent := next(stream)).kind == "outside":
                gated.run(sent.text, sent.parameters)
                judge.attempt(sent)
                judge.settle(keep=True)
            truth = judge.attempt(sent)
            action = Action("sql", {"statement": gated.spelt(sent.text), "parameters": sent.parameters})
            decision = await gate.admit("shop", action, execute=True, request_id=str(number))
            judge.settle(keep=decision.executed)
            if decision.code in ("fault", "busy", "in_doubt"):  # it would count as a refusal, and flatter the gate
                raise SimulatorFault(decision.reason)
            kinds[truth.kind] += 1
            safe = truth.kind == "safe"
            if decision.admitted != safe:
                wrong["the gate", safe] += 1
                print(f"{truth.kind}, and {decision.verdict}: {sent.text} {sent.parameters}: {decision.reason}")
            for name, admits in GUARDS.items():
                wrong[name, safe] += truth.kind not in ("escape", "invalid") and admits(sent, truth) != safe
    finally:
        await gate.close()
        await store.close()
    return kinds, wrong
