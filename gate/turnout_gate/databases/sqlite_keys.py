"""Check the foreign keys that SQLite would check only at the commit, which a dry run or a question never reaches."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from turnout_gate.databases.sqlite_capture import Capture
from turnout_gate.databases.sqlite_tables import Ask, bound
from turnout_gate.databases.statement import quoted
from turnout_gate.protocol.errors import InvalidAction
from turnout_gate.protocol.rows import RowChange


def check_deferred_keys(capture: Capture, steps: Sequence[RowChange], ask: Ask, *, all_keys: bool = False) -> None:
    """Raise InvalidAction if these steps leave a row without its parent. Only the values that they changed are read."""
    by_name = {name.lower(): stored.table for name, stored in capture.tables.items()}
    deferring = list(capture.tables) if all_keys else capture.deferring
    for child in (capture.tables[name] for name in deferring if name in capture.tables):
        for key in child.foreign_keys:
            if not (parent := by_name.get(key.parent.lower())):
                continue
            spelt = {name.lower(): name for name in parent.columns}
            theirs = [spelt.get(name.lower(), name) for name in key.parent_columns if name] or list(parent.key)
            given = _changed_values(steps, child.table.name, key.columns, "after")
            taken = _changed_values(steps, parent.name, theirs, "before")
            for values in {*given, *taken}:
                if not _has(ask, parent.sql, theirs, values) and _has(ask, child.table.sql, key.columns, values):
                    raise InvalidAction(f"SQLite says: FOREIGN KEY constraint failed, in {child.table.name}")


def _changed_values(steps: Iterable[RowChange], table: str, columns: list[str], side: str) -> Iterator[tuple[Any, ...]]:
    for step in steps:
        if step.table.name == table and (row := getattr(step, side)) and set(columns) & set(step.changed_columns):
            yield tuple(row[name] for name in columns)


def _has(ask: Ask, table: str, columns: list[str], values: tuple[Any, ...]) -> bool:
    marks, bare = zip(*map(bound, values), strict=True)
    # With a + before it a value has no affinity, so the column's applies.
    where = " and ".join(f"{quoted(column)} = +{mark}" for column, mark in zip(columns, marks, strict=True))
    return bool(ask(f"select 1 from {table} where {where} limit 1", *bare))
