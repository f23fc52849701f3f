"""SQLite. Its write lock makes an attempt exclusive, against every other writer too."""

import contextlib
import json
import sqlite3
import tempfile
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

from turnout_gate.databases.connection import LOCK_WAIT_FACTOR, DatabaseConnection, Mode, Ran, Rows, TooSlow
from turnout_gate.databases.ledger import LEDGER
from turnout_gate.databases.options import Options
from turnout_gate.databases.recording import VIRTUAL, Recording
from turnout_gate.databases.results import MOST_BYTES, MOST_ROW_BYTES, LongText, Result
from turnout_gate.databases.sqlite_capture import Capture
from turnout_gate.databases.sqlite_integers import agree, as_stored, spelt_integer
from turnout_gate.databases.sqlite_keys import check_deferred_keys
from turnout_gate.databases.sqlite_memory import MOST_HELD_BYTES, longest_value
from turnout_gate.databases.sqlite_monitor import StatementMonitor
from turnout_gate.databases.sqlite_rules import names_reached, rows_where, with_one_time, with_strict_names
from turnout_gate.databases.sqlite_schema import tables_of
from turnout_gate.databases.statement import SQLITE, Statement, tokens
from turnout_gate.databases.undo.sqlite import SqliteWriter
from turnout_gate.protocol.errors import Busy, InvalidAction, InvalidState, NotARead, SimulatorFault
from turnout_gate.protocol.in_place import Change
from turnout_gate.protocol.rows import RowChange, Table
from turnout_gate.protocol.simulator import Json

MOST_PATTERN_BYTES = 1000  # of LIKE and GLOB, which can't be interrupted within one value
STORE_ID = int.from_bytes(b"TURN")  # the application id of Turnout's own stores
_BRIEF_S = 0.1  # a read may always keep writers waiting this long
_COPIED_BYTES_PER_S = 500e6
_STEPS = 10_000  # of SQLite's virtual machine, between looks at the clock
OWN_STORE = "it is Turnout's own store, where an agent could answer its own approvals"
_FAULTS = {
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_READONLY,
}


class Sqlite(DatabaseConnection):
    dialect, placeholder = SQLITE, "?"

    def __init__(self, file: Path, options: Options) -> None:
        super().__init__(options)
        timeout_s = options.timeout_s
        if not file.is_file():
            raise SimulatorFault(f"there is no file {file}")
        self._file, self._inode, self._limit_s = file, file.stat().st_ino, timeout_s
        # Not `file.as_uri()`, which gives a Windows share a host. SQLite refuses a URI with one.
        uri = f"file:{quote(bytes(file), safe='')}?mode=rw"
        with self._engine_call():
            self._db = sqlite3.connect(uri, timeout_s, isolation_level=None, check_same_thread=False, uri=True)
            self._capture = Capture(self._db)
            self._db.text_factory = _text
            self._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MOST_ROW_BYTES)
            self._db.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MOST_PATTERN_BYTES)
            self._db.set_progress_handler(lambda: time.monotonic() > self._deadline, _STEPS)
            self._db.execute("pragma foreign_keys = on")
            # Or a power cut could bring the journal back, and undo a commit. On macOS that takes fullfsync too.
            self._db.executescript("pragma synchronous = extra; pragma fullfsync = on")
        self._names: dict[str, set[str]] = {}  # that each query reaches, in the schema as it is
        self._monitor = StatementMonitor(self._db, self._capture)

    def begin(self, mode: Mode) -> None:
        self._reset(mode)
        self._monitor.own_history.clear()
        if not self._file.is_file() or self._file.stat().st_ino != self._inode:
            raise SimulatorFault(f"{self._file} was replaced")
        while True:
            if self._reading:
                self.ask("begin")
            else:
                self._begin_immediate()
            with self._engine_call():
                if self._capture.is_current():
                    # The rules' "now" is the latest that a statement can end, so no time that it writes is later.
                    self._now = datetime.now(UTC) + timedelta(seconds=0 if self._reading else self._timeout_s)
                    return
                self._db.execute("rollback")  # or the capture's new triggers would be undone with this transaction
                if self.ask("pragma application_id") == [(STORE_ID,)]:
                    raise InvalidState(OWN_STORE)
                self._capture.install()
                self._names.clear()

    def ask(self, query: str, *values: Any) -> Rows:
        with self._engine_call():
            return self._db.execute(query, values).fetchall()

    def run(self, statement: Statement) -> Ran:
        if not self._reading or self.ask("pragma journal_mode") == [("wal",)]:
            return self._run_as_meant(statement)
        # Outside WAL mode a reader blocks commits. So a read that takes as long as a copy would is run on a copy.
        self._limit_s = min(self._timeout_s, max(_BRIEF_S, self._file.stat().st_size / _COPIED_BYTES_PER_S))
        try:
            return self._run_as_meant(statement)
        except TooSlow:
            if self._limit_s == self._timeout_s:
                raise
        finally:
            self._limit_s = self._timeout_s
        return self._run_on_a_copy(statement)

    def check_rule(self, query: str) -> None:
        self.ask(f"select * from (\n{with_strict_names(query)}\n) limit 0")

    def rollback(self) -> None:
        if self._db.in_transaction:
            self.ask("rollback")

    def close(self) -> None:
        self._db.close()

    def has_ledger(self) -> bool:
        return bool(self.ask("select 1 from sqlite_master where name = ?", LEDGER))

    def tables(self) -> list[Json]:
        return tables_of(self.ask)

    def table(self, name: str) -> Table | None:
        tables = self._capture.tables
        if name in tables:
            return tables[name].table
        bare = [token.value.lower() for token in tokens(name, SQLITE)]
        wanted = (name.lower(), "".join(bare).removeprefix("main."))
        return next((stored.table for known, stored in tables.items() if known.lower() in wanted), None)

    def table_names(self, names: Sequence[str]) -> list[str | None]:
        return [table.name if table else None for table in map(self.table, names)]

    def names_reached(self, query: str) -> set[str]:
        if query not in self._names:
            self._names[query] = names_reached(query, self.ask)
        return self._names[query]

    def rows_where(self, when: str, table: str, rows: Sequence[RowChange]) -> list[RowChange]:
        return rows_where(when, self._capture.tables[table].table, rows, self.ask)

    def row_writer(self) -> SqliteWriter:
        return SqliteWriter(self, self._db, self._capture)

    def _may_read(self, rule: str, tables: Collection[str]) -> bool:
        changed = {*(table.lower() for table in tables), *self._capture.unwatched}
        return not changed.isdisjoint(self.names_reached(self._rules[rule]))

    def _start_capture(self, rows_left: int | None) -> None:
        self._capture.start(rows_left)

    def _take_capture(self, *, settle: bool) -> Recording:
        with self._engine_call():
            part = self._capture.take()
        if settle:
            check_deferred_keys(self._capture, [*self._recording.steps, *part.steps], self.ask)
        return part

    def _run_on_a_copy(self, statement: Statement) -> Ran:
        with tempfile.TemporaryDirectory(prefix="turnout-") as folder:
            file = Path(folder, "copy.db")
            with self._engine_call(), contextlib.closing(sqlite3.connect(file)) as target:
                target.execute("pragma synchronous = off")
                self._db.backup(target)
            self.rollback()
            with contextlib.closing(Sqlite(file, Options(self._timeout_s))) as copy:
                copy.begin(self._mode)
                return copy._run_as_meant(statement)

    def _run_as_meant(self, statement: Statement) -> Ran:
        """Run the statement. If a parameter may be text or a wide integer, try both, as sqlite_integers explains."""
        values = [json.dumps(each) if isinstance(each, list | dict) else each for each in statement.parameters]
        if not any(map(spelt_integer, values)):
            return self._run(statement, values)
        self.ask("savepoint turnout")
        try:
            as_numbers = self._outcome(self._run(statement, [spelt_integer(each) or each for each in values]))
        except InvalidAction as error:
            if isinstance(error, TooSlow) or not self._db.in_transaction:  # OR ROLLBACK has ended the transaction
                raise
            as_numbers = None
        self._start_again()
        as_text = self._run(statement, values)
        if as_numbers is None or agree(self._outcome(as_text), as_numbers):
            return as_text
        self._start_again()
        return self._run(statement, [as_stored(each, self._monitor.columns_read, self.ask) for each in values])

    def _outcome(self, ran: Ran) -> Change:
        return Change(self._capture.pending.effects, ran.result)

    def _start_again(self) -> None:
        self.ask("rollback to turnout")
        self._capture.forget()

    def _run(self, statement: Statement, values: Sequence[Any]) -> Ran:
        result, changes = Result(), self._db.total_changes
        with self._engine_call():
            with (
                self._alarm(),
                self._within_memory(statement, values),
                self._capture.stopping(),
                self._monitor.authorised(),
                contextlib.closing(self._db.execute(statement.text, values)) as cursor,
            ):
                result.columns = [column[0] for column in cursor.description or ()]
                for row in cursor:  # RETURNING makes all its changes before its first row, so stopping early is safe
                    result.add(row)
                    if result.truncated:
                        break
            reported = (
                self._note_write(*self._monitor.target) if self._monitor.target and statement.verb != "explain" else 0
            )
        if not self._capture.pending.effects and self._db.total_changes > changes:  # by a view's trigger
            raise InvalidAction("it changes rows that can't be counted, such as a virtual table's through a view")
        return Ran(result.json(), reported, self._monitor.functions)

    def _note_write(self, table: str, operation: str) -> int:
        """Complete the capture of the write that has just run, and return how many rows it changed itself."""
        [[reported]] = self._db.execute("select changes()")
        self._capture.find_replaced()
        pending = self._capture.pending
        pending.steps = [  # only a trigger inserts into another table
            replace(step, by_trigger=True) if step.before is None and step.table.name != table else step
            for step in pending.steps
        ]
        if self._capture.kinds.get(table) == "virtual" and reported:  # it can have no trigger
            pending.count(table, operation, reported)
            pending.unseen[table] = VIRTUAL
        self._monitor.own_history.add("changes")
        has_rowid = table in self._capture.tables and self._capture.tables[table].rowid
        if operation == "inserted" and has_rowid and pending.effects.get(table, {}).get("inserted"):
            self._monitor.own_history.add("last_insert_rowid")
        return int(reported)

    def _measure(self, queries: Sequence[str]) -> Iterator[Rows]:
        now = self._now.isoformat(timespec="milliseconds")
        for query in queries:
            text, reads_clock = with_one_time(with_strict_names(query))
            yield self.ask(text, now) if reads_clock else self.ask(text)

    def _begin_immediate(self) -> None:
        """Poll for the write lock. SQLite's own wait backs off to ten tries a second, and loses to a busy replica."""
        until = time.monotonic() + LOCK_WAIT_FACTOR * self._timeout_s
        self.ask("pragma busy_timeout = 3")
        try:
            while True:
                try:
                    self.ask("begin immediate")
                    return
                except Busy:
                    if time.monotonic() > until:
                        raise
        finally:
            self.ask(f"pragma busy_timeout = {int(self._timeout_s * 1000)}")

    @contextlib.contextmanager
    def _within_memory(self, statement: Statement, values: Sequence[Any]) -> Iterator[None]:
        longest = longest_value(self._monitor.explain(statement, values, read_only=self._reading))
        self._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, longest)
        try:
            yield
        except sqlite3.DataError:
            message = f"a value or a row is over the limit of {longest / 2**20:.3g} MiB"
            if longest != MOST_ROW_BYTES:
                message += f", its share of the {MOST_HELD_BYTES >> 20} MiB that all may fill"
            raise InvalidAction(message) from None
        finally:
            self._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MOST_ROW_BYTES)

    @contextlib.contextmanager
    def _alarm(self) -> Iterator[None]:
        """Interrupt a statement at its time limit, also if its steps are so slow that the progress handler is late."""
        alarm = threading.Timer(self._limit_s, self._db.interrupt)
        alarm.start()
        try:
            yield
        finally:
            alarm.cancel()

    @contextlib.contextmanager
    def _engine_call(self) -> Iterator[None]:
        """Start the time limit afresh, and turn SQLite's errors into the gate's."""
        self._deadline = time.monotonic() + self._limit_s
        try:
            yield
        except NotARead as error:
            raise self._refuse_write(str(error)) from None
        except (sqlite3.Error, OverflowError, UnicodeError, MemoryError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the primary code of an extended one
            if code == sqlite3.SQLITE_INTERRUPT:
                raise self._too_slow() from None
            if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
                raise Busy("another connection has kept the database locked") from None
            raise (SimulatorFault if code in _FAULTS else InvalidAction)(f"SQLite says: {error}") from None


def _text(raw: bytes) -> str | LongText:
    return raw.decode(errors="replace") if len(raw) <= MOST_BYTES else LongText(raw)
