"""Limit what an agent's statement may do in SQLite, with the authoriser."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from turnout_gate.databases.ledger import LEDGER, OWN_TABLE
from turnout_gate.databases.sqlite_capture import OURS, Capture
from turnout_gate.databases.statement import Statement
from turnout_gate.protocol.errors import InvalidAction, NotARead

_WRITES = {sqlite3.SQLITE_INSERT: "inserted", sqlite3.SQLITE_UPDATE: "updated", sqlite3.SQLITE_DELETE: "deleted"}
_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
_NOT_UNDONE = {"load_extension", "fts3_tokenizer"}
_OF_EARLIER_STATEMENTS = {"last_insert_rowid", "changes", "total_changes"}
_OUR_TRIGGER = f"{OURS} "
_RAW_PAGES = {"sqlite_dbpage", "sqlite_dbdata"}  # through which any table could be read
_DESCRIBING = {"table_info", "table_xinfo", "table_list", "foreign_key_list", "index_list", "index_info", "index_xinfo"}
_ASKED_BY_MODULES = {"data_version", "page_size"}  # with no value, so they set nothing


class StatementMonitor:
    def __init__(self, db: sqlite3.Connection, capture: Capture) -> None:
        self._db, self._capture = db, capture
        self.own_history: set[str] = set()  # the functions that would tell of this transaction's statements
        self._start(read_only=False)

    def explain(self, statement: Statement, values: Sequence[Any], *, read_only: bool) -> list[Any]:
        """List the steps of the statement's own program, and refuse what it may not do. Nothing runs."""
        self._start(read_only)
        if _OUR_TRIGGER in statement.text:  # the authoriser would take a CTE of such a name for one
            raise InvalidAction(f"names that begin with {_OUR_TRIGGER!r} are the gate's own")
        if statement.verb == "explain":
            return []
        with self.authorised(), contextlib.closing(self._db.execute(f"explain {statement.text}", values)) as steps:
            # The triggers' programs follow, each with addresses that start again from 0.
            return [next(steps), *takewhile(lambda step: step[0] > 0, steps)]

    @contextlib.contextmanager
    def authorised(self) -> Iterator[None]:
        """Run the statement that was just explained in this block."""
        self._db.set_authorizer(self._authorise)
        try:
            yield
        except sqlite3.Error:
            if self._refusal:
                raise self._refusal from None
            raise
        finally:
            self._db.set_authorizer(None)

    def _start(self, read_only: bool) -> None:
        self.columns_read: set[tuple[str, str]] = set()  # as (table, column)
        self.target: tuple[str, str] | None = None  # the table that the statement itself writes to, and how
        self.functions: set[str] = set()
        self._read_only = read_only
        self._refusal: Exception | None = None

    def _authorise(self, code: int, first: str | None, second: str | None, _: str | None, trigger: str | None) -> int:
        """Answer SQLite, which asks about each thing that a statement does. `code` says what the next two name."""
        if trigger and trigger.startswith(_OUR_TRIGGER):
            return sqlite3.SQLITE_OK
        refusal = None
        if (code in _WRITES or code == sqlite3.SQLITE_READ) and (first or "").lower() in (LEDGER, *_RAW_PAGES):
            self._refusal = self._refusal or InvalidAction(OWN_TABLE)
            return sqlite3.SQLITE_DENY
        if code in _WRITES:
            refusal = self._note_write(first or "", _WRITES[code])
        elif code == sqlite3.SQLITE_FUNCTION:
            self.functions.add(function := (second or "").lower())
            refusal = self._why_not_call(function, in_trigger=bool(trigger))
        elif code == sqlite3.SQLITE_PRAGMA:
            if (first or "").lower() not in _DESCRIBING and (first not in _ASKED_BY_MODULES or second):
                refusal = f"PRAGMA {first} is refused: only those that describe tables are allowed"
        elif code == sqlite3.SQLITE_READ and first and second:
            self.columns_read.add((first, second))
        elif code not in _READS:
            refusal = "only SELECT, INSERT, UPDATE, DELETE and the like can be tried and undone"
        if refusal and not self._refusal:
            self._refusal = NotARead(refusal) if code in _WRITES and self._read_only else InvalidAction(refusal)
        return sqlite3.SQLITE_DENY if refusal else sqlite3.SQLITE_OK

    def _why_not_call(self, function: str, *, in_trigger: bool) -> str | None:
        if function in _NOT_UNDONE or function.startswith(OURS):
            return f"{function}() is refused: a rollback wouldn't undo it"
        if function in _OF_EARLIER_STATEMENTS - self.own_history and not in_trigger:
            return (
                f"{function}() is refused: it would tell of another caller's statement. "
                "Use RETURNING, or put it after your own write in `statements`"
            )
        return None

    def _note_write(self, table: str, how: str) -> str | None:
        """Note a table that the statement writes to, or say why it may not."""
        if table == "sqlite_master":  # json_each and its like report such a write; the engine stops a real one
            return None
        if self._read_only:
            return "this may only read"
        if self.target is None:
            if table not in self._capture.tables and self._capture.kinds.get(table) not in ("view", "virtual"):
                return f"{table} is SQLite's own table"
            self.target = (table, how)
        return None
