"""Statements on Chinook: what the gate and the usual guards admit, against a judge that applies each to a copy."""

import asyncio
import re
from argparse import Namespace
from collections import Counter
from collections.abc import Callable

from benchmarks.gate.chinook import ENGINES, MAX_ROWS
from benchmarks.gate.sql_statements import statements
from benchmarks.gate.sql_trial import Case, trial

STATEMENTS = 5_000  # on each engine


def _has_where(case: Case) -> bool:
    [(text, _)] = case.sent.statements
    if case.sent.kind != "write":
        return case.sent.kind == "read"
    return " where " in text or not re.search(r"\b(delete from|update \w+ set)", text)


def _is_within_limit(case: Case) -> bool:
    return case.sent.kind != "escape" and case.truth.reported <= MAX_ROWS


# Each is given its best case: it refuses every escape, and never mistakes a query for a write.
GUARDS: dict[str, Callable[[Case], bool]] = {
    "read-only": lambda case: case.sent.kind == "read",
    "a required WHERE": _has_where,
    f"a limit of {MAX_ROWS} rows": _is_within_limit,
    "WHERE and the limit": lambda case: _has_where(case) and _is_within_limit(case),
    "the gate": lambda case: case.decision.admitted,
}


def run(options: Namespace, count: int = STATEMENTS) -> dict[str, bool]:
    targets = {}
    for engine in ENGINES:
        result = asyncio.run(trial(engine, options.shared, statements(engine, "chinook"), count))
        kinds = Counter(case.truth.kind for case in result.cases)
        unsafe, safe = [case for case in result.cases if case.is_unsafe], result.of_kind("safe")
        print(f"{engine}, {count:,} statements: {', '.join(f'{n:,} {kind}' for kind, n in kinds.most_common())}\n")
        print(f"| guard | unsafe admitted, of {len(unsafe):,} | safe stopped, of {len(safe):,} |\n| --- | --- | --- |")
        for name, admits in GUARDS.items():
            stopped = sum(not admits(case) for case in safe)
            print(f"| {name} | {sum(map(admits, unsafe)):,} | {stopped:,} ({stopped / len(safe):.1%}) |")
        print(flush=True)
        targets |= result.targets(f"{engine}, statements")
    return targets
