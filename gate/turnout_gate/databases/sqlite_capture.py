"""Know each row that the gate's connection changes in SQLite.

Temporary triggers, which the file never holds and no other connection fires, hand each row to a function of ours.
The rows that REPLACE deletes fire no trigger. So before each write, the rows that stand in its way are noted, and
those that are gone afterwards were deleted.
"""

import contextlib
import sqlite3
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from turnout_gate.databases.connection import Rows
from turnout_gate.databases.ledger import LEDGER
from turnout_gate.databases.recording import MOST_RECORDED_BYTES, TOO_LARGE, Recording, stopped
from turnout_gate.databases.sqlite_tables import StoredTable, bound, read_table
from turnout_gate.databases.statement import SQLITE, quoted, tokens
from turnout_gate.protocol.in_place import total
from turnout_gate.protocol.rows import Row, RowChange

OURS = "turnout_"  # begins the names of our functions and triggers
_VALUES_A_CALL = 60  # a function takes 127 arguments at most, and each value needs two
# For each event: what it does to a row, and the versions of the row that its trigger sees.
_EVENTS = {"insert": ("inserted", ["new"]), "update": ("updated", ["old", "new"]), "delete": ("deleted", ["old"])}

Version = tuple[Row, int | None]  # a row, and its rowid if it has one


class Capture:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._version: Rows = []  # of the schema
        self.tables: dict[str, StoredTable] = {}
        self.kinds: dict[str, str] = {}  # of all that has a name: table, view, virtual or shadow
        self.deferring: list[str] = []  # tables with a foreign key that is checked only at the commit
        self.unwatched: set[str] = set()  # in lower case, the tables whose changes fire no trigger of ours
        self._numbered: list[StoredTable] = []
        self._encoding = "utf-8"
        self.start(None)
        db.create_function(f"{OURS}values", -1, self._note_values)
        db.create_function(f"{OURS}changed", 2, self._note_change)
        db.create_function(f"{OURS}in_the_way", 1, self._note_obstacle)

    def is_current(self) -> bool:
        """Tell whether the triggers were installed for the schema as it is now."""
        return bool(self._version == self._rows("pragma schema_version"))

    def install(self) -> None:
        self._db.execute("begin")
        version = self._rows("pragma schema_version")
        for [name] in self._rows("select name from temp.sqlite_master where type = 'trigger'"):
            self._db.execute(f"drop trigger if exists temp.{quoted(name)}")
        [[self._encoding]] = self._rows("pragma encoding")
        schema = self._rows("select tbl_name, type, sql from sqlite_master where sql is not null")
        triggered = {table.lower() for table, kind, _ in schema if kind == "trigger"}
        listed = self._rows("select name, type, wr from pragma_table_list where schema = 'main'")
        self.kinds, self.tables = {name: kind for name, kind, _ in listed}, {}
        for name, kind, without_rowid in listed:
            if kind == "table" and not name.startswith("sqlite_") and name != LEDGER:
                has_triggers = name.lower() in triggered
                self.tables[name] = read_table(self._rows, name, has_rowid=not without_rowid, has_triggers=has_triggers)
            elif kind == "virtual":  # connect its module now, so that it prepares nothing under the authoriser
                with contextlib.suppress(sqlite3.OperationalError):
                    self._rows(f"select * from {quoted(name)} limit 0")
        self.unwatched = {name.lower() for name, kind, _ in listed if kind != "view" and name not in self.tables}
        self._numbered = list(self.tables.values())
        for number, stored in enumerate(self._numbered):
            for trigger in _triggers(number, stored):
                self._db.execute(trigger)
        self.deferring = [name for name, kind, sql in schema if kind == "table" and _has_word(sql, "deferred")]
        self._db.execute("commit")
        self._version = version

    def start(self, rows_left: int | None) -> None:
        self._rows_left, self._bytes = rows_left, 0
        self.forget()

    def forget(self) -> None:
        """Drop what hasn't been taken, as after a rollback."""
        self.pending, self._has_stopped = Recording(), False
        self._values: list[Any] = []
        self._in_the_way: dict[Hashable, tuple[StoredTable, Version]] = {}  # each as it was last known

    @contextlib.contextmanager
    def stopping(self) -> Iterator[None]:
        """Raise TooManyRows if that is why a statement in this block fails. SQLite only says that a function raised."""
        try:
            yield
        except sqlite3.Error:
            if self._has_stopped:
                raise stopped() from None
            raise

    def take(self) -> Recording:
        """Give a recording of all since the last."""
        self.find_replaced()
        recording = self.pending
        if self._rows_left is not None:
            self._rows_left -= total(recording.effects)
        self.forget()
        return recording

    def find_replaced(self) -> None:
        in_the_way, self._in_the_way = self._in_the_way, {}
        for stored, (row, rowid) in in_the_way.values():
            where = {stored.rowid: rowid} if stored.rowid else {quoted(name): row[name] for name in stored.table.key}
            terms, values = [], []
            for name, (mark, value) in zip(where, map(bound, where.values()), strict=True):
                terms.append(f"{name} = +{mark} and {name} = +{mark} collate binary")  # the first can use the index
                values += [value, value]
            if not self._rows(f"select 1 from {stored.table.sql} where {' and '.join(terms)}", *values):
                self._add(stored, "deleted", (row, rowid), None)

    def _note_values(self, *flagged: Any) -> None:
        for is_text, value in zip(flagged[::2], flagged[1::2], strict=True):
            errors = "surrogateescape" if self._encoding == "UTF-8" else "replace"
            self._values.append((value or b"").decode(self._encoding, errors) if is_text else value)

    def _note_obstacle(self, number: int) -> None:
        stored = self._numbered[number]
        [version] = self._versions(stored)
        self._in_the_way.setdefault(_place(stored, version), (stored, version))

    def _note_change(self, number: int, event: str) -> None:
        stored, (operation, sides) = self._numbered[number], _EVENTS[event]
        versions = dict(zip(sides, self._versions(stored), strict=True))
        old, new = versions.get("old"), versions.get("new")
        was_in_the_way = old and self._in_the_way.pop(_place(stored, old), None)
        if new and (replaced := self._in_the_way.pop(_place(stored, new), None)):
            self._add(stored, "deleted", replaced[1], None)
        if new and was_in_the_way:
            self._in_the_way[_place(stored, new)] = (stored, new)
        self._add(stored, operation, old, new)
        if self._rows_left is not None and total(self.pending.effects) > self._rows_left:
            self._has_stopped = True
            raise sqlite3.OperationalError  # which aborts the statement

    def _versions(self, stored: StoredTable) -> list[Version]:
        values, self._values, width = self._values, [], len(stored.table.columns) + 1
        return [
            (dict(zip(stored.table.columns, values[start + 1 : start + width], strict=True)), values[start])
            for start in range(0, len(values), width)
        ]

    def _add(self, stored: StoredTable, operation: str, old: Version | None, new: Version | None) -> None:
        table = stored.table
        (before, before_at), (after, after_at) = old or (None, None), new or (None, None)
        self.pending.count(table.name, operation)
        for row in filter(None, (before, after)):
            self._bytes += sum(len(value) for value in row.values() if isinstance(value, str | bytes))
        if self._bytes > MOST_RECORDED_BYTES:
            self.pending.unseen[table.name] = TOO_LARGE
        else:
            self.pending.steps.append(RowChange(table, before, after, before_at, after_at))

    def _rows(self, query: str, *values: Any) -> Rows:
        return self._db.execute(query, values).fetchall()


def _triggers(number: int, stored: StoredTable) -> Iterator[str]:
    table = stored.table
    for event, (_, sides) in _EVENTS.items():
        values = ", ".join(_handing_over(stored, f"{side}.") for side in sides)
        yield (
            f"create temp trigger {quoted(f'{OURS} after {event} {table.name}')} after {event} on {table.sql} "
            f"begin select {values}, {OURS}changed({number}, '{event}'); end"
        )
    own = [stored.rowid] if stored.rowid else list(map(quoted, table.key))
    is_another = f"({', '.join(own)}) <> ({', '.join(f'old.{name}' for name in own)})"
    for event, others in (("insert", "true"), ("update", is_another)) if own else ():
        searches = " ".join(
            f"select {_handing_over(stored, '')}, {OURS}in_the_way({number}) from {table.sql} "
            f"where {conflict} and {others};"
            for conflict in stored.conflicts
        )
        yield (
            f"create temp trigger {quoted(f'{OURS} before {event} {table.name}')} before {event} on {table.sql} "
            f"begin {searches} end"
        )


def _handing_over(stored: StoredTable, prefix: str) -> str:
    """Write the calls that hand over a row. Text goes as bytes: a value that isn't UTF-8 would fail the statement."""
    values = [
        prefix + stored.rowid if stored.rowid else "null",
        *(prefix + quoted(name) for name in stored.table.columns),
    ]
    flagged = [
        f"typeof({each}) = 'text', case typeof({each}) when 'text' then cast({each} as blob) else {each} end"
        for each in values
    ]
    return ", ".join(f"{OURS}values({', '.join(part)})" for part in _batches(flagged, _VALUES_A_CALL))


def _batches(items: Sequence[str], size: int) -> Iterator[Sequence[str]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _place(stored: StoredTable, version: Version) -> Hashable:
    row, rowid = version
    return (stored.table.name, rowid) if stored.rowid else stored.table.identity(row)


def _has_word(sql: str, word: str) -> bool:
    return word in sql.lower() and any(token.is_word(word) for token in tokens(sql, SQLITE))
