"""Run an agent's statement on PostgreSQL, once the gate has checked all that it may call."""

from collections.abc import Collection, Sequence
from typing import Any

import psycopg

from turnout_gate.databases.postgres_calls import CallGraph
from turnout_gate.databases.postgres_rows import START_COUNT, Wrapped, checked_query, checked_write
from turnout_gate.databases.postgres_session import Session
from turnout_gate.databases.postgres_values import WANTED, Wanted, as_wanted, literal
from turnout_gate.databases.results import MOST_ROWS, Result
from turnout_gate.databases.statement import Statement

_SAVEPOINT, _UNDO = "savepoint turnout", "rollback to turnout"
_MISMATCH = (psycopg.errors.DatatypeMismatch, psycopg.errors.UndefinedFunction, psycopg.errors.CannotCoerce)


class StatementRun:
    """Raises InvalidAction at once for a statement whose effects a rollback might not undo."""

    def __init__(self, session: Session, statement: Statement, functions: Collection[str]) -> None:
        self._session, self._statement = session, statement
        session.queue(START_COUNT)
        if statement.parameters:
            session.queue(_SAVEPOINT)
        self.calls = CallGraph(statement, session.look_up, functions)

    def run(self, most_rows: int | None) -> tuple[Result, int]:
        """Return its rows, and how many rows the server says that it changed. It is stopped past `most_rows`.

        Each parameter goes as the type that its place wants. For a list or an object the server is asked for those
        types at once, and otherwise only after a mismatch.
        """
        given = self._statement.parameters
        self._session.flush()
        with self._session.errors_translated():
            if not any(isinstance(value, list | dict) for value in given):
                try:
                    return self._execute(list(map(literal, given)), most_rows)
                except _MISMATCH:  # as when a number goes into jsonb
                    if not given:
                        raise
                    self._session.script(_UNDO)
            return self._execute(as_wanted(given, self._wanted), most_rows)

    def _wanted(self, settled: Sequence[Any]) -> list[Wanted] | None:
        try:
            types = self._session.driver.parameter_types(self._statement.text, settled)
        except (psycopg.ProgrammingError, psycopg.DataError):
            self._session.script(_UNDO)
            return None
        return [wanted for [wanted] in self._session.ask(WANTED, types)]

    def _execute(self, values: Sequence[Any], most_rows: int | None) -> tuple[Result, int]:
        text, driver = self._statement.text, self._session.driver
        if self._statement.is_query and not self.calls.may_write:  # a cursor, so that the server stops at the limit
            driver.stream(f"declare turnout_rows no scroll cursor for {checked_query(text)}", values)
            result = driver.stream(f"fetch {MOST_ROWS + 1} from turnout_rows").result
            self._session.script("close turnout_rows")
            return result, 0
        wrapped = Wrapped(text) if self.calls.has_rules else checked_write(text, most_rows)
        result, command, count = driver.stream(wrapped.text, values)
        is_write = wrapped.returns_changes or command in ("INSERT", "UPDATE", "DELETE", "MERGE")
        return Result() if wrapped.is_silent else result, count if is_write else 0
