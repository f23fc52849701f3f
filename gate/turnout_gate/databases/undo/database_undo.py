"""`Database.undo`: say before a commit whether it could be undone, keep its changes, and put its rows back."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from turnout_gate.databases.connection import DatabaseConnection
from turnout_gate.databases.ledger import Kept
from turnout_gate.databases.recording import NO_TRIGGER, TRIGGERS_OFF, Recording
from turnout_gate.databases.undo import stored_steps
from turnout_gate.databases.undo.difference import inverse, version
from turnout_gate.databases.undo.rehearsal import Rehearsals
from turnout_gate.databases.undo.reversal import Reversal
from turnout_gate.protocol.errors import InvalidState
from turnout_gate.protocol.in_place import Attempt, Change
from turnout_gate.protocol.rows import RowChange, net
from turnout_gate.protocol.simulator import Json
from turnout_gate.protocol.undo import Undo, UndoPlan, listed, restricted

DAY_S = 86_400
MOST_DAYS = 30  # the lifetime of the receipt that says an undo was done
MOST_MIB = 32  # of one row of the ledger, which must be read whole
MOST_TOTAL_MIB = 1_000_000
PATIENCE = 3  # times `timeout_s` for an undo, whose rehearsal had one and checked no rows first


class DatabaseUndo(Undo):
    def __init__(
        self,
        view: Callable[[], AbstractContextManager[DatabaseConnection]],
        days: float,
        most_mib: float,
        total_mib: float,
        ask: bool,
    ) -> None:
        for name, given, most in (
            ("undo_days", days, MOST_DAYS),
            ("undo_mib", most_mib, MOST_MIB),
            ("undo_total_mib", total_mib, MOST_TOTAL_MIB),
        ):
            if not 0 < given <= most:
                raise InvalidState(f"its {name} must be above 0, and at most {most:,}")
        self._total_bytes = int(total_mib * 2**20)
        self._view, self.keep_s, self._most_mib, self._ask = view, days * DAY_S, most_mib, ask
        self._rehearsals = Rehearsals()

    def plan(self, attempt: Attempt, change: Change) -> UndoPlan:
        assert isinstance(attempt, DatabaseConnection)
        changes = None
        if change.unseen:
            obstacle = _unseen(change, attempt.options.setup_command)
        elif (changes := self._listed_if_within_size(change)) is None:
            obstacle = f"its changes are over the {self._most_mib:g} MiB that `undo_mib` allows"
        else:
            rehearsed = self._rehearsals.rehearse(attempt, change.steps)
            if rehearsed.obstacle is None:
                left = [table for table in rehearsed.append_only if table in change.effects]
                return UndoPlan(changes, stored_steps.dump(change.steps, rehearsed.append_only), left=left)
            obstacle = rehearsed.obstacle
        loses_values = any(map(_loses_values, change.effects.values()))
        needs_person = self._ask and loses_values and TRIGGERS_OFF not in change.unseen.values()
        return UndoPlan(changes, None, obstacle, needs_person)

    def keep(self, attempt: Attempt, key: str, record: str) -> None:
        assert isinstance(attempt, DatabaseConnection)
        attempt.keep(Kept(key, record, self.keep_s, self._total_bytes))

    def revert(self, attempt: Attempt, steps: Json) -> Change:
        assert isinstance(attempt, DatabaseConnection)
        made, writer = stored_steps.load(steps, attempt.table), attempt.row_writer()
        writer.check_triggers({step.table for step in made})
        attempt.start_recording()
        reversal = Reversal(writer, made, PATIENCE * attempt.options.timeout_s, steps["append_only"])
        reversal.check_rows()
        return _opposite(made, reversal.run(), reversal.appended)

    def recall(self, key: str) -> str | None:
        with self._view() as connection:
            return connection.recall(key)

    def _listed_if_within_size(self, change: Change) -> list[Json] | None:
        """List the changes, unless they and the steps are too large. Their values alone may show that they are."""
        most_bytes = self._most_mib * 2**20
        rows = (row for step in change.steps for row in (step.before, step.after) if row)
        if sum(len(value) for row in rows for value in row.values() if isinstance(value, str | bytes)) > most_bytes:
            return None
        changes = listed(change.rows)
        size = len(json.dumps([changes, stored_steps.dump(change.steps, ())], separators=(",", ":")))
        return changes if size <= most_bytes else None


def _unseen(change: Change, setup_command: str) -> str:
    """Say whose rows the gate can't see. For an update or a delete there, another reason gives the command."""
    table, why = next(iter(change.unseen.items()))
    obstacle = f"the gate can't see which rows of {table} it changes, as {why}"
    if why == NO_TRIGGER and not _loses_values(change.effects[table]):
        return f"{obstacle}. Its owner can run what `{setup_command}` prints"
    return obstacle


def _loses_values(counts: Mapping[str, int]) -> bool:
    return bool(counts["updated"] or counts["deleted"])


def _opposite(steps: Sequence[RowChange], done: Sequence[RowChange], appended: Sequence[RowChange]) -> Change:
    """Describe an undo that succeeded: the opposite of the steps, and what its triggers left in append-only tables."""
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
    made = net(steps)
    # A row that a cascade took from behind a policy comes back as an insert, and must stay as hidden as it was.
    rows = [
        replace(inverse(row), by_trigger=row.by_trigger or is_restricted)
        for row, is_restricted in zip(made, restricted(made), strict=True)
        if row.changed_columns
    ]
    rows += appended
    for row in rows:
        counted.count(row.table.name, row.operation)
    return Change(counted.effects, steps=[*back, *appended], rows=rows)
