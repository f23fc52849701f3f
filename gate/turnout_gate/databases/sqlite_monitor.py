"""Limit what an agent's statement may do in SQLite, with the authoriser, and count what it did, with triggers.

The triggers are temporary: they belong to one connection, and the file never holds them.
"""

import contextlib
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from turnout_gate.databases.results import SAMPLE_COLUMNS, SAMPLE_LETTERS, SAMPLE_ROWS, sampled
from turnout_gate.databases.statement import SQLITE, Statement, quoted, tokens
from turnout_gate.protocol.errors import InvalidAction, NotARead
from turnout_gate.protocol.in_place import Effects
from turnout_gate.protocol.simulator import Json

_WRITES = {sqlite3.SQLITE_INSERT: "inserted", sqlite3.SQLITE_UPDATE: "updated", sqlite3.SQLITE_DELETE: "deleted"}
_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
_NOT_UNDONE = {"load_extension", "fts3_tokenizer"}
_OF_EARLIER_STATEMENTS = {"last_insert_rowid", "changes", "total_changes"}
_DESCRIBING = {"table_info", "table_xinfo", "table_list", "foreign_key_list", "index_list", "index_info", "index_xinfo"}
_ASKED_BY_MODULES = {"data_version", "page_size"}  # with no value, so they set nothing
# For each kind of change: its trigger's event, and the versions of the row that the trigger sees.
_EVENTS = {"inserted": ("insert", ["new"]), "updated": ("update", ["old", "new"]), "deleted": ("delete", ["old"])}
_OURS = "turnout_"


class StatementMonitor:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._version = db, None
        self._columns: dict[str, list[str]] = {}
        self._kinds: dict[str, str] = {}
        self._replaces = False  # a table or a trigger of the schema can REPLACE
        self._deferred: list[str] = []  # tables with a foreign key that is checked only at the commit
        self._start(read_only=False)
        db.create_function(f"{_OURS}count", 2, self._count)
        db.create_function(f"{_OURS}keep", -1, self._keep)

    def is_current(self) -> bool:
        """Tell whether the triggers were installed for the schema as it is now."""
        return bool(self._version == self._rows("pragma schema_version"))

    def install(self) -> None:
        self._db.execute("begin")
        version = self._rows("pragma schema_version")
        for [name] in self._rows("select name from temp.sqlite_master where type = 'trigger'"):
            self._db.execute(f"drop trigger if exists temp.{quoted(name)}")
        self._kinds = dict(self._rows("select name, type from pragma_table_list where schema = 'main'"))
        self._columns = {}
        for table, kind in self._kinds.items():
            if kind == "table" and not table.startswith("sqlite_"):
                self._add_triggers(table)
            elif kind == "virtual":  # connect its module now, so that it prepares nothing under the authoriser
                with contextlib.suppress(sqlite3.OperationalError):
                    self._rows(f"select * from {quoted(table)} limit 0")
        schema = self._rows("select name, type, sql from sqlite_master where sql is not null")
        self._replaces = any(token.value == "replace" for _, _, sql in schema for token in tokens(sql, SQLITE))
        self._deferred = [name for name, kind, sql in schema if kind == "table" and "deferred" in sql.lower()]
        self._db.execute("commit")
        self._version = version

    def explain(self, statement: Statement, values: Sequence[Any], *, read_only: bool) -> list[Any]:
        """List the steps of the statement's own program, and refuse what it may not do. Nothing runs."""
        self._start(read_only)
        if statement.verb == "explain":
            return []
        with self._authorised(), contextlib.closing(self._db.execute(f"explain {statement.text}", values)) as steps:
            # The triggers' programs follow, each with addresses that start again from 0.
            return [next(steps), *takewhile(lambda step: step[0] > 0, steps)]

    @contextlib.contextmanager
    def counting(self, statement: Statement) -> Iterator[Effects]:
        """Run the statement that was just explained in this block. Its effects are filled in when the block ends."""
        effects: Effects = {}
        writes = not (self._read_only or statement.is_query or statement.verb == "explain")
        with self._counting_the_rest(statement) if writes else contextlib.nullcontext(), self._authorised():
            yield effects
        for (table, how), count in self._counts.items():
            if count:
                effects.setdefault(table, dict.fromkeys(_EVENTS, 0))[how] = count

    @contextlib.contextmanager
    def _counting_the_rest(self, statement: Statement) -> Iterator[None]:
        """Count the changes that fire no trigger of ours, and check the foreign keys that are deferred."""
        sizes, orphans, changes = {}, self._orphans(), self._db.total_changes
        if self._replaces or "replace" in statement.words:
            # The rows that REPLACE deletes fire no trigger, so they are found by each table's size.
            sizes = {table: self._size(table) for table in self._written if table in self._columns}
        yield
        for table, size in sizes.items():
            self._counts[table, "deleted"] = size + self._counts[table, "inserted"] - self._size(table)
        target = next(iter(self._written), None)
        if target is not None and self._kinds.get(target) == "virtual":  # it can have no trigger
            self._counts[target, self._written[target]] = self._rows("select changes()")[0][0]
        if not self._counts.total() and self._db.total_changes > changes:  # by a view's trigger
            raise InvalidAction("it changes rows that can't be counted, such as a virtual table's through a view")
        if new_orphans := self._orphans() - orphans:
            table, *_ = next(iter(new_orphans))
            raise InvalidAction(f"SQLite says: FOREIGN KEY constraint failed, in {table}")

    def _start(self, read_only: bool) -> None:
        self.sample: Json = {}
        self.columns_read: set[tuple[str, str]] = set()  # as (table, column)
        self._read_only = read_only
        self._counts: Counter[tuple[str, str]] = Counter()
        self._written: dict[str, str] = {}  # the statement's own target comes first
        self._refusal: Exception | None = None

    @contextlib.contextmanager
    def _authorised(self) -> Iterator[None]:
        self._db.set_authorizer(self._authorise)
        try:
            yield
        except sqlite3.Error:
            if self._refusal:
                raise self._refusal from None
            raise
        finally:
            self._db.set_authorizer(None)

    def _authorise(self, code: int, first: str | None, second: str | None, _: str | None, trigger: str | None) -> int:
        """Answer SQLite, which asks about each thing that a statement does. `code` says what the next two name."""
        refusal, is_ours = None, (trigger or "").startswith(f"{_OURS} ")
        if code in _WRITES:
            refusal = self._note_write(first or "", _WRITES[code])
        elif code == sqlite3.SQLITE_FUNCTION:
            name = (second or "").lower()
            if name in _NOT_UNDONE or (name.startswith(_OURS) and not is_ours):
                refusal = f"{name}() is refused: a rollback wouldn't undo it"
            elif name in _OF_EARLIER_STATEMENTS and not trigger:
                refusal = f"{name}() is refused: it may tell of another caller's statement, so use RETURNING"
        elif code == sqlite3.SQLITE_PRAGMA:
            if (first or "").lower() not in _DESCRIBING and (first not in _ASKED_BY_MODULES or second):
                refusal = f"PRAGMA {first} is refused: only those that describe tables are allowed"
        elif code == sqlite3.SQLITE_READ and first and second and not is_ours:
            self.columns_read.add((first, second))
        elif code not in _READS:
            refusal = "only SELECT, INSERT, UPDATE, DELETE and the like can be tried and undone"
        if refusal and not self._refusal:
            self._refusal = NotARead(refusal) if code in _WRITES and self._read_only else InvalidAction(refusal)
        return sqlite3.SQLITE_DENY if refusal else sqlite3.SQLITE_OK

    def _note_write(self, table: str, how: str) -> str | None:
        """Note a table that the statement writes to, or say why it may not."""
        if table == "sqlite_master":  # json_each and its like report such a write; the engine stops a real one
            return None
        if self._read_only:
            return "this may only read"
        if not self._written and table not in self._columns and self._kinds.get(table) not in ("view", "virtual"):
            return f"{table} is SQLite's own table"
        self._written.setdefault(table, how)
        return None

    def _add_triggers(self, table: str) -> None:
        names = self._rows("select name from pragma_table_xinfo(?) where hidden <> 2", table)
        columns = self._columns[table] = [name for [name] in names][:SAMPLE_COLUMNS]
        name = "'" + table.replace("'", "''") + "'"
        for how, (event, sides) in _EVENTS.items():
            # Text goes as bytes: one value that isn't UTF-8 would otherwise fail the statement.
            values = ", ".join(
                f"iif(typeof({value}) = 'text', cast(substr({value}, 1, {SAMPLE_LETTERS + 1}) as blob), "
                f"iif(typeof({value}) = 'blob', length({value}) || ' bytes', {value}))"
                for value in (f"{side}.{quoted(column)}" for side in sides for column in columns)
            )
            self._db.execute(
                f"create temp trigger {quoted(f'{_OURS} {event} {table}')} after {event} on main.{quoted(table)} "
                f"when {_OURS}count({name}, '{how}') begin select {_OURS}keep({name}, '{how}', {values}); end"
            )

    def _count(self, table: str, how: str) -> bool:
        self._counts[table, how] += 1
        return self._counts[table, how] <= SAMPLE_ROWS  # whether the trigger goes on to keep the row

    def _keep(self, table: str, how: str, *values: Any) -> None:
        columns, sample = self._columns[table], self.sample.setdefault(table, {"before": [], "after": []})
        row = [value.decode(errors="replace") if isinstance(value, bytes) else value for value in values]
        for place, side in enumerate(_EVENTS[how][1]):
            sample["before" if side == "old" else "after"].append(sampled(columns, row[place * len(columns) :]))

    def _orphans(self) -> Counter[tuple[Any, ...]]:
        return Counter(
            row for each in self._deferred for row in self._rows(f"pragma foreign_key_check({quoted(each)})")
        )

    def _size(self, table: str) -> int:
        return int(self._rows(f"select count(*) from main.{quoted(table)}")[0][0])

    def _rows(self, query: str, *values: Any) -> Any:
        return self._db.execute(query, values).fetchall()
