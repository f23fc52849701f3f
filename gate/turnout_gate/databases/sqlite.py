"""SQLite. Its write lock makes an attempt exclusive, against every other writer too."""

import contextlib
import json
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from turnout_gate.databases.connection import LEDGER, TURN, DatabaseConnection, Mode, Rows, TooSlow
from turnout_gate.databases.results import MOST_BYTES, MOST_ROW_BYTES, Result
from turnout_gate.databases.sqlite_integers import agree, as_stored, spelt_integer
from turnout_gate.databases.sqlite_memory import MOST_HELD_BYTES, longest_value
from turnout_gate.databases.sqlite_monitor import MayOnlyRead, StatementMonitor
from turnout_gate.databases.sqlite_rules import with_one_time, with_strict_names
from turnout_gate.databases.statement import SQLITE, Statement
from turnout_gate.protocol.errors import Busy, InDoubt, InvalidAction, InvalidState, SimulatorFault
from turnout_gate.protocol.in_place import Change
from turnout_gate.protocol.simulator import Json

MOST_PATTERN_BYTES = 1000  # of LIKE and GLOB, which can't be interrupted within one value
STORE_ID = int.from_bytes(b"TURN")  # the application id of Turnout's own stores
_BRIEF_S, _COPIED_BYTES_PER_S = 0.1, 500e6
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


def file_of(address: str) -> Path:
    """From what follows `sqlite://`."""
    if not address.startswith("/") or address in ("/", "/:memory:"):
        raise InvalidState("its url must name a file: sqlite:///shop.db, or sqlite:////full/path/shop.db")
    return Path(address[1:]).expanduser().absolute()


class Sqlite(DatabaseConnection):
    dialect, mark = SQLITE, "?"

    def __init__(self, file: Path, rules: Mapping[str, str], timeout_s: float) -> None:
        super().__init__(rules, timeout_s)
        if not file.is_file():
            raise SimulatorFault(f"there is no file {file}")
        self._file, self._inode, self._limit_s = file, file.stat().st_ino, timeout_s
        with self._limited():
            self._db = sqlite3.connect(
                f"{file.as_uri()}?mode=rw", timeout_s, isolation_level=None, check_same_thread=False, uri=True
            )
            self._db.text_factory = _text
            self._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MOST_ROW_BYTES)
            self._db.setlimit(sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MOST_PATTERN_BYTES)
            self._db.set_progress_handler(lambda: time.monotonic() > self._deadline, _STEPS)
            self._db.execute("pragma foreign_keys = on")
            self._db.execute(
                "pragma synchronous = extra"
            )  # or a power cut could bring the journal back, and undo a commit
        self._monitor, self._reading = StatementMonitor(self._db), True

    def begin(self, mode: Mode) -> None:
        super().begin(mode)
        self._reading = mode in ("read", "view")
        if not self._file.is_file() or self._file.stat().st_ino != self._inode:
            raise SimulatorFault(f"{self._file} was replaced")
        while True:
            self.ask("begin") if self._reading else self._lock()
            with self._limited():
                if self._monitor.is_current():
                    # Just after the statement can end, so that no time that it writes lies in the rules' future.
                    self._now = datetime.now(UTC) + timedelta(seconds=0 if self._reading else self._timeout_s)
                    return
                self._db.execute("rollback")  # or the watch's triggers would go with this transaction
                if self.ask("pragma application_id") == [(STORE_ID,)]:
                    raise InvalidState(OWN_STORE)
                self._monitor.install()

    def ask(self, query: str, *values: Any) -> Rows:
        with self._limited():
            return self._db.execute(query, values).fetchall()

    def run(self, statement: Statement) -> Change:
        if not self._reading or self.ask("pragma journal_mode") == [("wal",)]:
            return self._run_as_meant(statement)
        # Outside WAL mode no commit can pass a reader. So once a read has taken as long as a copy would, it gets one.
        self._limit_s = min(self._timeout_s, max(_BRIEF_S, self._file.stat().st_size / _COPIED_BYTES_PER_S))
        try:
            return self._run_as_meant(statement)
        except TooSlow:
            if self._limit_s == self._timeout_s:
                raise
        finally:
            self._limit_s = self._timeout_s
        return self._run_on_a_copy(statement)

    def sample(self) -> Json:
        return self._monitor.sample

    def check_rule(self, query: str) -> None:
        self.ask(f"select * from (\n{with_strict_names(query)}\n) limit 0")

    def finish(self) -> None:
        try:
            self.ask("commit")
        except SimulatorFault as error:
            raise InDoubt(str(error)) from None

    def end(self) -> None:
        if self._db.in_transaction:
            self.ask("rollback")

    def close(self) -> None:
        self._db.close()

    def has_ledger(self) -> bool:
        return bool(self.ask("select 1 from sqlite_master where name = ?", LEDGER))

    def tables(self) -> list[Json]:
        listed = "select name, type from pragma_table_list where schema = 'main' and type <> 'shadow' order by name"
        return [self._table(name, kind) for name, kind in self.ask(listed) if not name.startswith("sqlite_")]

    def _run_on_a_copy(self, statement: Statement) -> Change:
        with tempfile.TemporaryDirectory(prefix="turnout-") as folder:
            file = Path(folder, "copy.db")
            with self._limited(), contextlib.closing(sqlite3.connect(file)) as target:
                target.execute("pragma synchronous = off")
                self._db.backup(target)
            self.end()
            with contextlib.closing(Sqlite(file, {}, self._timeout_s)) as copy:
                copy.begin(self._mode)
                return copy._run_as_meant(statement)

    def _run_as_meant(self, statement: Statement) -> Change:
        values = [json.dumps(each) if isinstance(each, list | dict) else each for each in statement.parameters]
        if not any(map(spelt_integer, values)):
            return self._run(statement, values)
        self.ask("savepoint turnout")
        try:
            as_numbers = self._run(statement, [spelt_integer(each) or each for each in values])
        except InvalidAction as error:
            if isinstance(error, TooSlow) or not self._db.in_transaction:  # OR ROLLBACK has ended the transaction
                raise
            as_numbers = None
        self.ask("rollback to turnout")
        as_text = self._run(statement, values)
        if as_numbers is None or agree(as_text, as_numbers):
            return as_text
        self.ask("rollback to turnout")
        return self._run(statement, [as_stored(each, self._monitor.columns_read, self.ask) for each in values])

    def _run(self, statement: Statement, values: Sequence[Any]) -> Change:
        result = Result()
        with (
            self._limited(),
            self._alarm(),
            self._within_memory(statement, values),
            self._monitor.over(statement) as effects,
            contextlib.closing(self._db.execute(statement.text, values)) as cursor,
        ):
            result.columns = [column[0] for column in cursor.description or ()]
            for row in cursor:  # RETURNING makes all its changes before its first row, so stopping early is safe
                result.add(row)
                if result.truncated:
                    break
        return Change(effects, result.json())

    def _measure(self, queries: Sequence[str]) -> Iterator[Rows]:
        for query, timed in (with_one_time(with_strict_names(query)) for query in queries):
            yield self.ask(query, *[self._now.isoformat(timespec="milliseconds")] * timed)

    def _table(self, name: str, kind: str) -> Json:
        try:
            columns = self.ask('select name, type, "notnull", dflt_value, pk from pragma_table_xinfo(?)', name)
        except InvalidAction:  # a view of a table that is gone, or a virtual table whose module isn't here
            columns = []
        key = [column[0] for column in sorted(columns, key=lambda column: column[4]) if column[4]]
        constraints = [f"PRIMARY KEY ({', '.join(key)})"] if key else []
        references = """
            select 'FOREIGN KEY (' || group_concat("from", ', ') || ') REFERENCES ' || "table"
                || coalesce('(' || group_concat("to", ', ') || ')', '')
                || iif(on_delete = 'NO ACTION', '', ' ON DELETE ' || on_delete)
            from pragma_foreign_key_list(?) group by id"""
        lines = [
            f"{column} {type_}".strip() + " NOT NULL" * required + (f" DEFAULT {default}" if default else "")
            for column, type_, required, default, _ in columns
        ]
        constraints += [line for [line] in self.ask(references, name)]
        return {
            "name": name,
            "kind": "view" if kind == "view" else "table",
            "columns": lines,
            "constraints": constraints,
        }

    def _lock(self) -> None:
        """SQLite's own wait backs off to ten tries a second, and so keeps losing to a replica that has a queue."""
        until = time.monotonic() + TURN * self._timeout_s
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
            why = (
                "" if longest == MOST_ROW_BYTES else f", its share of the {MOST_HELD_BYTES >> 20} MiB that all may fill"
            )
            raise InvalidAction(f"a value or a row is over the limit of {longest / 2**20:.3g} MiB{why}") from None
        finally:
            self._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MOST_ROW_BYTES)

    @contextlib.contextmanager
    def _alarm(self) -> Iterator[None]:
        """For a statement whose steps are so slow that it would be long before the next look at the clock."""
        alarm = threading.Timer(self._limit_s, self._db.interrupt)
        alarm.start()
        try:
            yield
        finally:
            alarm.cancel()

    @contextlib.contextmanager
    def _limited(self) -> Iterator[None]:
        self._deadline = time.monotonic() + self._limit_s
        try:
            yield
        except MayOnlyRead:
            raise self._writes("this may only read") from None
        except (sqlite3.Error, OverflowError, UnicodeError, MemoryError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_INTERRUPT:
                raise self._too_slow() from None
            if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
                raise Busy("another connection has kept the database locked") from None
            raise (SimulatorFault if code in _FAULTS else InvalidAction)(f"SQLite says: {error}") from None


def _text(raw: bytes) -> str | bytes:
    """A value too long for any result stays bytes, which take up to four times less memory."""
    return raw.decode(errors="replace") if len(raw) <= MOST_BYTES else raw
