"""Write rows exactly in SQLite.

The schema's triggers still fire, so that they can refuse a write, and keep a search index up to date. But what they
would insert or update in an ordinary table is skipped: the undo writes those rows itself. In an append-only table
it doesn't, so there they add their rows as ever.
"""

import contextlib
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from turnout_gate.databases.connection import DatabaseConnection, TooSlow
from turnout_gate.databases.sqlite_capture import Capture
from turnout_gate.databases.sqlite_keys import check_deferred_keys
from turnout_gate.databases.sqlite_tables import bound
from turnout_gate.databases.statement import quoted
from turnout_gate.databases.undo.writer import (
    Ending,
    RowWriter,
    Sql,
    compared_columns,
    composed,
    has_key,
    joined,
    written_columns,
)
from turnout_gate.protocol.errors import InvalidAction, RowsChanged
from turnout_gate.protocol.rows import RowChange


class SqliteWriter(RowWriter):
    def __init__(self, connection: DatabaseConnection, db: sqlite3.Connection, capture: Capture) -> None:
        super().__init__(connection)
        self._db, self._capture = db, capture
        self._append_only: Collection[str] = ()

    def begin(self, append_only: Collection[str]) -> None:
        self._append_only = append_only

    def counts(self, deletes: Iterable[RowChange], most: int) -> Iterator[int]:
        for change in deletes:
            where = self._one_row(change) if most == 1 else _matching(change)
            yield len(self._run(composed(f"select 1 from {{}} where {{}} limit {most}", Sql(change.table.sql), where)))

    def write(self, changes: Iterable[RowChange]) -> str | None:
        return self._write(changes, deferring=False)

    def write_at_once(self, changes: Sequence[RowChange]) -> str | None:
        self.connection.ask("pragma defer_foreign_keys = on")
        try:
            return self._write(changes, deferring=True)
        finally:
            self.connection.ask("pragma defer_foreign_keys = off")

    def may_break_a_constraint(self, change: RowChange) -> bool:
        """Foreign keys are off for most programs, so any old row may have no parent."""
        references = (change.table.columns[name].references for name in change.changed_columns)
        return change.before is not None and any(references)

    def _write(self, changes: Iterable[RowChange], *, deferring: bool) -> str | None:
        ask = self.connection.ask
        self.connection.steps(settle=False)  # so that a failure forgets only what follows
        ask("savepoint turnout_undo")
        change = None
        try:
            with self._triggers_write_nothing():
                for change in changes:
                    self._run(self._statement(change))
            if deferring:
                check_deferred_keys(self._capture, self._capture.pending.steps, ask, all_keys=True)
        except InvalidAction as error:
            if change and not self._db.in_transaction:  # RAISE(ROLLBACK)
                self.ended = Ending(change, str(error))
                raise RowsChanged(f"the rows can't be put back: {error}") from None
            if isinstance(error, TooSlow):
                raise
            ask("rollback to turnout_undo")
            self._capture.forget()
            ask("release turnout_undo")
            return str(error)
        ask("release turnout_undo")
        return None

    @contextlib.contextmanager
    def _triggers_write_nothing(self) -> Iterator[None]:
        def authorise(code: int, table: str | None, _column: str | None, _db: str | None, trigger: str | None) -> int:
            writes = code in (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE) and table not in self._append_only
            return sqlite3.SQLITE_IGNORE if trigger and writes and table in self._capture.tables else sqlite3.SQLITE_OK

        self._db.set_authorizer(authorise)
        try:
            yield
        finally:
            self._db.set_authorizer(None)

    def _statement(self, change: RowChange) -> Sql:
        """OR ABORT overrules a table's own ON CONFLICT, which could replace a row that was added since."""
        table = Sql(change.table.sql)
        if change.before is None:
            return composed("insert or abort into {} ({}) values ({})", table, *self._new_row(change))
        if change.after is None:
            return composed("delete from {} where {}", table, self._one_row(change))
        after = change.after
        values = (composed("{} = {}", Sql(quoted(name)), _value(after[name])) for name in written_columns(change))
        return composed("update or abort {} set {} where {}", table, joined(", ", values), self._one_row(change))

    def _new_row(self, change: RowChange) -> tuple[Sql, Sql]:
        """List an insert's columns and values. The row gets its old rowid if that is free, and so its old place."""
        table = change.table
        values = {quoted(name): change.row[name] for name in written_columns(change)}
        key_is_rowid = len(table.key) == 1 and table.columns[table.key[0]].type.lower() == "integer"
        if (rowid := self._capture.tables[table.name].rowid) and not key_is_rowid:
            is_taken = self.connection.ask(f"select 1 from {table.sql} where {rowid} = ?", change.after_at)
            values[rowid] = None if is_taken else change.after_at
        return Sql(", ".join(values)), joined(", ", map(_value, values.values()))

    def _one_row(self, change: RowChange) -> Sql:
        """Write a condition for one matching row. With no key, look first at the address where it last was."""
        rowid = self._capture.tables[change.table.name].rowid
        if has_key(change) or not rowid:
            return _matching(change)
        search = composed("select {} from {} where {}", Sql(rowid), Sql(change.table.sql), _matching(change))
        at_address = Sql(f"{rowid} = ?", [change.before_at])
        return composed("{} = coalesce(({} and {}), ({} limit 1))", Sql(rowid), search, at_address, search)


def _matching(change: RowChange) -> Sql:
    """Write a condition for the rows that are as the change expects. The primary key's index can answer it."""
    row, names = change.row, compared_columns(change)
    columns = Sql(", ".join(f"{quoted(name)} collate binary" for name in names))
    same = composed("({}) is ({})", columns, joined(", ", (_value(row[name]) for name in names)))
    by_key = [composed("{} is {}", Sql(quoted(name)), _value(row[name])) for name in change.table.key]
    return joined(" and ", [*by_key, same])


def _value(value: Any) -> Sql:
    mark, bare = bound(value)
    return Sql(f"+{mark}", [bare])  # with a + before it a value has no affinity, so the column's applies
