"""Find out whether a write can be undone, by undoing it in a savepoint that is then rolled back."""

import time
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from turnout_gate.databases.connection import DatabaseConnection, TooSlow
from turnout_gate.databases.undo.reversal import Reversal, is_appended
from turnout_gate.databases.undo.writer import RowWriter
from turnout_gate.protocol.errors import InvalidAction, Overtaken, RowsChanged
from turnout_gate.protocol.rows import RowChange

TRUST_S = 60.0  # for this long, what one rehearsal found stands for later writes
_RESTART = "a trigger rolled the transaction back"

T = TypeVar("T", bound=Hashable)


class Rehearsed(NamedTuple):
    obstacle: str | None = None  # why it can't be undone
    append_only: Collection[str] = ()  # the tables in which an undo leaves what triggers add


class _Recent(Generic[T]):
    """A set that forgets each member after `TRUST_S`. Threads share it, so it is replaced and never changed."""

    def __init__(self) -> None:
        self._until: dict[T, float] = {}

    def members(self) -> set[T]:
        now = time.monotonic()
        return {each for each, until in self._until.items() if until > now}

    def add(self, members: Iterable[T]) -> None:
        now = time.monotonic()
        live = {each: until for each, until in self._until.items() if until > now}
        self._until = live | dict.fromkeys(members, now + TRUST_S)

    def discard(self, members: Collection[T]) -> None:
        self._until = {each: until for each, until in self._until.items() if each not in members}


class Rehearsals:
    """The rehearsals on one database, and what they have lately found."""

    def __init__(self) -> None:
        self._trusted: _Recent[Hashable] = _Recent()  # kinds of one-row write
        self._append_only: _Recent[str] = _Recent()  # tables that refused to lose a row which a trigger had added
        self._ended_by: dict[Hashable, str] = {}  # for a write whose rehearsal took its transaction with it, why

    def rehearse(self, connection: DatabaseConnection, steps: Sequence[RowChange]) -> Rehearsed:
        """Raises Overtaken if a trigger rolled the whole transaction back, so that the write starts again.

        One row in a table with no triggers or policies can be put back if the role has the right, and if no constraint
        is new to the row. So there a rehearsal that went well is not repeated for a while.
        """
        kind = frozenset((step.table.name, step.operation, *step.changed_columns) for step in steps)
        is_plain = len(steps) == 1 and not (steps[0].table.has_triggers or steps[0].table.row_security)
        if is_plain and kind in self._trusted.members():
            return Rehearsed()
        if ended_by := self._ended_by.pop(kind, None):
            return Rehearsed(f"the rows can't be put back: {ended_by}")
        writer = connection.row_writer()
        rehearsed = self._leaving_append_only_tables(writer, steps)
        if writer.ended:
            self._ended_by[kind] = writer.ended.error
            raise Overtaken(_RESTART)
        if is_plain and not rehearsed.obstacle and not writer.may_break_a_constraint(steps[0]):
            self._trusted.add([kind])
        return rehearsed

    def _leaving_append_only_tables(self, writer: RowWriter, steps: Sequence[RowChange]) -> Rehearsed:
        """Rehearse. If a row that a trigger added can't be deleted, as in an audit table, try again without those."""
        written = {step.table.name for step in steps if not is_appended(step)}
        # With nothing but such rows, as from a view's trigger, they are the write itself.
        append_only = self._append_only.members() - written if written else set()
        while True:
            reversal = Reversal(writer, steps, writer.connection.options.timeout_s, append_only)
            if (obstacle := _obstacle(writer.connection, reversal)) is None:
                return Rehearsed(None, sorted(append_only))
            found = {change.table.name for change in reversal.stuck if is_appended(change)} - written - append_only
            if not (found and written):
                self._append_only.discard(append_only)  # their rows may have been held only by those that stay
                return Rehearsed(obstacle)
            self._append_only.add(found)
            append_only |= found
            if writer.ended:
                raise Overtaken(_RESTART)


def _obstacle(connection: DatabaseConnection, reversal: Reversal) -> str | None:
    try:
        with connection.rehearsal():
            reversal.run()
    except TooSlow:
        return f"putting the rows back takes more than {connection.options.timeout_s:g} s"
    except (RowsChanged, InvalidAction) as error:
        return str(error)
    return None
