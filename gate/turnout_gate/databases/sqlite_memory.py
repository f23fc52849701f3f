"""Bound the memory of a statement in SQLite, which limits each value but not how many it holds at once.

Its limit on the whole heap would bind every connection of the process. So the values that a statement's program can
hold are counted, and each gets an equal share.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from turnout_gate.databases.results import MOST_ROW_BYTES

MOST_HELD_BYTES = 4 * MOST_ROW_BYTES
_COMPUTES = {"Function", "PureFunc", "Concat", "AggStep", "AggValue", "VColumn"}  # each into the register P3


def longest_value(program: Iterable[tuple[Any, ...]]) -> int:
    """Work out how many bytes one value may have, from the rows of EXPLAIN (the bytecode of the statement)."""
    registers, reads = set(), set()
    for _, opcode, p1, p2, p3, *_ in program:
        if opcode in _COMPUTES:
            registers.add(p3)
        elif opcode in ("Copy", "SCopy"):
            registers.update(range(p2, p2 + p3 + 1))
        elif opcode == "Column":
            reads.add((p1, p2, p3))  # a cursor, its column, and the register that gets the value
    # A stored row counts once however many columns it has, and again each time that one of them is read again.
    rows_held: Counter[int] = Counter()  # by cursor
    for (cursor, _), count in Counter((cursor, column) for cursor, column, _ in reads).items():
        rows_held[cursor] = max(rows_held[cursor], count)
    return min(MOST_ROW_BYTES, MOST_HELD_BYTES // max(1, len(registers) + rows_held.total()))
