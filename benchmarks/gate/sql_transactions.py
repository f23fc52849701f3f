"""Transactions on Chinook, with rules about changes and the default questions, against the same judge."""

import asyncio
from argparse import Namespace
from collections import Counter

from benchmarks.gate.chinook import ENGINES
from benchmarks.gate.sql_statements import transactions
from benchmarks.gate.sql_trial import trial

TRANSACTIONS = 2_000  # on each engine


def run(options: Namespace, count: int = TRANSACTIONS) -> dict[str, bool]:
    targets = {}
    for engine in ENGINES:
        result = asyncio.run(trial(engine, options.shared, transactions(engine, "chinook"), count))
        print(f"{engine}, {count:,} transactions\n")
        print("| the judge says | admitted | sent to a person | refused |\n| --- | --- | --- | --- |")
        for kind, total in Counter(case.truth.kind for case in result.cases).most_common():
            admitted = sum(case.decision.admitted for case in result.of_kind(kind))
            asked = sum(case.decision.verdict == "needs_approval" for case in result.of_kind(kind))
            print(f"| {kind} | {admitted:,} | {asked:,} | {total - admitted - asked:,} |")
        print(flush=True)
        targets |= result.targets(f"{engine}, transactions")
    return targets
