"""A commit's steps as JSON, with every value exact, and back."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

from turnout_gate.protocol.errors import RowsChanged
from turnout_gate.protocol.rows import Row, RowChange, Table
from turnout_gate.protocol.simulator import Json


def dump(steps: Sequence[RowChange], append_only: Collection[str]) -> Json:
    """The steps in append-only tables are left out, since an undo leaves those rows."""
    steps = [step for step in steps if step.table.name not in append_only]
    columns = {step.table.name: list(step.table.columns) for step in steps}

    def values(table: str, row: Row | None) -> list[Any] | None:
        return None if row is None else [_dumped(row[name]) for name in columns[table]]

    listed = [
        {
            "table": step.table.name,
            "before": values(step.table.name, step.before),
            "after": values(step.table.name, step.after),
            "at": [step.before_at, step.after_at],
            "by_trigger": step.by_trigger,
        }
        for step in steps
    ]
    return {"columns": columns, "steps": listed, "append_only": list(append_only)}


def load(stored: Json, find_table: Callable[[str], Table | None]) -> list[RowChange]:
    """Read the steps against the tables as they are now. Raises RowsChanged if one has other columns."""
    tables = {}
    for name, columns in stored["columns"].items():
        table = find_table(name)
        if table is None or set(table.columns) != set(columns):
            raise RowsChanged(f"the table {name} has been {'altered' if table else 'dropped or renamed'} since")
        tables[name] = table

    def row(table: str, values: list[Any] | None) -> Row | None:
        if values is None:
            return None
        by_name = dict(zip(stored["columns"][table], values, strict=True))
        return {name: _loaded(by_name[name]) for name in tables[table].columns}

    steps = []
    for step in stored["steps"]:
        name, (before_at, after_at) = step["table"], step["at"]
        before, after = row(name, step["before"]), row(name, step["after"])
        steps.append(RowChange(tables[name], before, after, before_at, after_at, by_trigger=step["by_trigger"]))
    return steps


def _dumped(value: Any) -> Any:
    if isinstance(value, bytes):
        return {"hex": value.hex()}
    return {"float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _loaded(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return bytes.fromhex(value["hex"]) if "hex" in value else float(value["float"])
