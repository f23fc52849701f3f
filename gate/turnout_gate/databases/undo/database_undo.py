"""`Database.undo`: say before a commit whether it could be undone, keep its changes, and put its rows back."""

import json
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from turnout_gate.databases.connection import DatabaseConnection, TooSlow
from turnout_gate.databases.recording import TRIGGERS_OFF, Recording
from turnout_gate.databases.undo import stored_steps
from turnout_gate.databases.undo.difference import inverse, version
from turnout_gate.databases.undo.reversal import Reversal
from turnout_gate.databases.undo.writer import RowWriter
from turnout_gate.protocol.errors import InvalidAction, InvalidState, Overtaken, RowsChanged
from turnout_gate.protocol.in_place import Attempt, Change
from turnout_gate.protocol.rows import RowChange, net
from turnout_gate.protocol.simulator import Json
from turnout_gate.protocol.undo import Undo, UndoPlan, listed

DAY_S = 86_400
MOST_DAYS = 30  # the lifetime of the receipt that says an undo was done
MOST_MIB = 32  # of one row of the ledger, which must be read whole
TRUST_S = 60.0  # for this long, one rehearsal stands for other one-row writes of its kind
PATIENCE = 3  # times `timeout_s` for an undo, whose rehearsal had one and checked no rows first


class DatabaseUndo(Undo):
    def __init__(
        self, view: Callable[[], AbstractContextManager[DatabaseConnection]], days: float, most_mib: float, ask: bool
    ) -> None:
        if not (0 < days <= MOST_DAYS and 0 < most_mib <= MOST_MIB):
            raise InvalidState(f"its undo_days must be from 0 to {MOST_DAYS}, and its undo_mib up to {MOST_MIB}")
        self._view, self.keep_s, self._most_mib, self._ask = view, days * DAY_S, most_mib, ask
        self._trusted_until: dict[Hashable, float] = {}  # for each kind of one-row write
        self._ended_by: dict[Hashable, str] = {}  # for a write whose rehearsal took its transaction with it, why

    def plan(self, attempt: Attempt, change: Change) -> UndoPlan:
        assert isinstance(attempt, DatabaseConnection)
        changes, steps, obstacle = None, None, None
        if change.unseen:
            table, why = next(iter(change.unseen.items()))
            obstacle = f"the gate can't see which rows of {table} it changes, as {why}"
        elif kept := self._within_size(change):
            changes, steps = kept
            obstacle = self._rehearse(attempt, change.steps)
        else:
            obstacle = f"its changes are over the {self._most_mib:g} MiB that `undo_mib` allows"
        if obstacle is None:
            return UndoPlan(changes, steps)
        loses_values = any(counts["updated"] or counts["deleted"] for counts in change.effects.values())
        return UndoPlan(
            changes, None, obstacle, self._ask and loses_values and TRIGGERS_OFF not in change.unseen.values()
        )

    def keep(self, attempt: Attempt, key: str, record: str) -> None:
        assert isinstance(attempt, DatabaseConnection)
        attempt.keep(key, record, self.keep_s)

    def revert(self, attempt: Attempt, steps: Json) -> Change:
        assert isinstance(attempt, DatabaseConnection)
        made, writer = stored_steps.load(steps, attempt.table), attempt.row_writer()
        writer.check_triggers({step.table for step in made})
        attempt.start_recording()
        reversal = Reversal(writer, made, PATIENCE * attempt.options.timeout_s)
        reversal.check_rows()
        return _opposite(made, reversal.run())

    def recall(self, key: str) -> str | None:
        with self._view() as connection:
            return connection.recall(key)

    def _within_size(self, change: Change) -> tuple[list[Json], Json] | None:
        """Put the changes and the steps into JSON, unless that is too large. Their values alone may show that it is."""
        most_bytes = self._most_mib * 2**20
        rows = (row for step in change.steps for row in (step.before, step.after) if row)
        if sum(len(value) for row in rows for value in row.values() if isinstance(value, str | bytes)) > most_bytes:
            return None
        kept = listed(change.rows), stored_steps.dump(change.steps)
        return kept if len(json.dumps(kept, separators=(",", ":"))) <= most_bytes else None

    def _rehearse(self, connection: DatabaseConnection, steps: Sequence[RowChange]) -> str | None:
        """Undo the steps in a savepoint, roll that back, and return what kept it from working, if anything did.

        One row in a table with no triggers or policies can be put back if the role has the right, and if no constraint
        is new to the row. So there a rehearsal that went well is not repeated for a while.
        """
        kind = frozenset((step.table.name, step.operation, *step.changed_columns) for step in steps)
        is_plain = len(steps) == 1 and not (steps[0].table.has_triggers or steps[0].table.row_security)
        if is_plain and time.monotonic() < self._trusted_until.get(kind, 0.0):
            return None
        if ended_by := self._ended_by.pop(kind, None):
            return f"the rows can't be put back: {ended_by}"
        writer = connection.row_writer()
        obstacle = _obstacle(writer, steps)
        if writer.ended_by:
            self._ended_by[kind] = writer.ended_by
            raise Overtaken("a trigger rolled the transaction back")  # the write starts again, with no rehearsal
        if is_plain and obstacle is None and not writer.may_break_a_constraint(steps[0]):
            now = time.monotonic()
            self._trusted_until = {each: until for each, until in self._trusted_until.items() if until > now} | {
                kind: now + TRUST_S
            }
        return obstacle


def _obstacle(writer: RowWriter, steps: Sequence[RowChange]) -> str | None:
    try:
        with writer.connection.rehearsal():
            Reversal(writer, steps, writer.connection.options.timeout_s).run()
    except TooSlow:
        return f"putting the rows back takes more than {writer.connection.options.timeout_s:g} s"
    except (RowsChanged, InvalidAction) as error:
        return str(error)
    return None


def _opposite(steps: Sequence[RowChange], done: Sequence[RowChange]) -> Change:
    """Describe an undo that succeeded: whatever its triggers did on the way, it did the opposite of the steps."""
    counted = Recording()
    addresses = {version(step.table, step.after): step.after_at for step in done if step.after and not step.table.key}
    back = [
        replace(
            step,
            before_at=addresses.get(version(step.table, step.before), step.before_at),
            after_at=addresses.get(version(step.table, step.after), step.after_at),
        )
        for step in map(inverse, reversed(steps))
    ]
    rows = [inverse(row) for row in net(steps) if row.changed_columns]
    for row in rows:
        counted.count(row.table.name, row.operation)
    return Change(counted.effects, steps=back, rows=rows)
