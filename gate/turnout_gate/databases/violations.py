"""Turn the rows that a rule's query returns into violations."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from turnout_gate.protocol.errors import InvalidAction, SimulatorFault

MOST_VIOLATIONS = 100_000  # for each rule
LEAST_SEVERITY = 1e-9  # of a row whose amount is zero: every row that a rule returns breaks it
FLOAT_DIGITS = 6  # after the point: a sum of floats depends on the order of its rows, which a write can change

Amounts = dict[str, list[float]]  # of one rule's rows, by branch


def limited(rule_query: str, rows: int = MOST_VIOLATIONS + 1) -> str:
    return f"select * from (\n{rule_query}\n) as broken limit {rows}"


def amounts_of(rules: Sequence[str], results: Iterator[list[tuple[Any, ...]]]) -> dict[str, Amounts]:
    """Read each rule's amounts from its result. `results` raises, in its turn, for a query that failed."""
    amounts: dict[str, Amounts] = {}
    for rule in rules:
        try:
            rows = next(results)
        except InvalidAction as error:
            raise SimulatorFault(f"the rule {rule} can't be measured: {error}") from None
        if len(rows) > MOST_VIOLATIONS:
            raise SimulatorFault(f"the rule {rule} returns more than {MOST_VIOLATIONS:,} rows")
        amounts[rule] = defaultdict(list)
        for row in rows:
            amount = _amount(rule, row)
            amounts[rule][f"{rule}:{row[0]}"].append(amount)
    return amounts


def severities(amounts: Amounts) -> dict[str, float]:
    return {branch: max(LEAST_SEVERITY, math.fsum(map(abs, each))) for branch, each in amounts.items()}


def _amount(rule: str, row: tuple[Any, ...]) -> float:
    """Read by how much a row breaks its rule. A null counts as 1."""
    if len(row) != 2 or not isinstance(row[1], int | float | Decimal | None):
        raise SimulatorFault(f"the rule {rule} must return two columns: a key, and a number")
    key, amount = row
    if amount is None:
        return 1.0
    if not math.isfinite(amount):
        raise SimulatorFault(f"the rule {rule} gives {amount} for {key}, which is not a finite number")
    return round(amount, FLOAT_DIGITS) if isinstance(amount, float) else float(amount)
