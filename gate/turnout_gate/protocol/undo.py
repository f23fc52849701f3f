"""The interface of a system that keeps each commit's changes, so that they can be read and undone."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from turnout_gate.protocol.rows import RowChange
from turnout_gate.protocol.simulator import Json

if TYPE_CHECKING:
    from turnout_gate.protocol.in_place import Attempt, Change


class UndoPlan(NamedTuple):
    """What is kept of a change if it is committed. It has either `steps` or an `obstacle`."""

    changes: list[Json] | None  # `{table, key, before, after}` for each row, unless they are unknown or too large
    steps: Json | None = None  # for `Undo.revert`
    obstacle: str | None = None  # why it can't be undone
    needs_person: bool = False  # because of the obstacle
    left: Sequence[str] = ()  # the append-only tables in which an undo would leave the rows that triggers added


class Undo(ABC):
    """`InPlace.undo`. Its methods block, as the system's do."""

    keep_s: float

    @abstractmethod
    def plan(self, attempt: "Attempt", change: "Change") -> UndoPlan:
        """Find out whether the change that was just made could be undone. Leave the attempt as it is."""

    @abstractmethod
    def keep(self, attempt: "Attempt", key: str, record: str) -> None:
        """Have the attempt's commit keep a record beside its receipts, for `keep_s`."""

    @abstractmethod
    def revert(self, attempt: "Attempt", steps: Json) -> "Change":
        """Put back the rows that a commit changed, or raise RowsChanged."""

    @abstractmethod
    def recall(self, key: str) -> str | None:
        """Look up a record or a receipt, outside any attempt."""


def listed(rows: Sequence[RowChange]) -> list[Json]:
    """Give each row as `{table, key, before, after}`, with `restricted` too if it is."""
    marked = zip(rows, restricted(rows), strict=True)
    return [row.json() | ({"restricted": True} if is_restricted else {}) for row, is_restricted in marked]


def restricted(rows: Sequence[RowChange]) -> list[bool]:
    """Tell, for each row, whether row-level security may hide it from the gate's role.

    A statement reaches such a row only through a trigger or a foreign key's action.
    """
    by_statement = defaultdict(list)
    for row in rows:
        by_statement[row.statement].append(row)
    may_cascade = {
        statement: len({row.table.name for row in rows}) > 1 or sum(row.after is None for row in rows) > 1
        for statement, rows in by_statement.items()
    }

    def is_indirect(row: RowChange) -> bool:
        has_parent = any(column.references for column in row.table.columns.values())
        return row.by_trigger or (has_parent and may_cascade[row.statement] and row.before is not None)

    return [row.table.row_security and is_indirect(row) for row in rows]
