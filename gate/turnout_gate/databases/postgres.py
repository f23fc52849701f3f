"""PostgreSQL. An advisory lock makes an attempt exclusive among gates, and one snapshot serves both measurements.

Nothing outlasts a transaction: no setting, lock or prepared statement. A pool may hand the connection to another client
after each one.
"""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from typing import Any

import psycopg

from turnout_gate.databases.change_rules import HAS_NEW, HAS_OLD, condition
from turnout_gate.databases.connection import LEDGER, LOCK_WAIT_FACTOR, DatabaseConnection, Mode, Ran, Rows
from turnout_gate.databases.options import Options
from turnout_gate.databases.postgres_calls import CallGraph
from turnout_gate.databases.postgres_capture import WITHOUT_TRIGGER, Capture
from turnout_gate.databases.postgres_counts import MATERIALIZED_READ, counts_query
from turnout_gate.databases.postgres_driver import ConnInfo
from turnout_gate.databases.postgres_errors import connection_lost, ends_the_connection, translated
from turnout_gate.databases.postgres_role import check_role
from turnout_gate.databases.postgres_rows import START_COUNT, Wrapped, checked_query, checked_write
from turnout_gate.databases.postgres_schema import tables_of
from turnout_gate.databases.postgres_tables import NAMED, StoredTable, read_tables, row_text
from turnout_gate.databases.postgres_values import WANTED, Wanted, as_wanted, literal
from turnout_gate.databases.recording import NO_TRIGGER, Recording
from turnout_gate.databases.results import MOST_ROWS, Result
from turnout_gate.databases.statement import POSTGRESQL, Statement
from turnout_gate.databases.undo.postgres import PostgresWriter
from turnout_gate.protocol.errors import InvalidAction, InvalidState, NotARead, SimulatorFault
from turnout_gate.protocol.in_place import total
from turnout_gate.protocol.rows import RowChange, Table
from turnout_gate.protocol.simulator import Json

LOCK = 8700  # the advisory lock's key
# A wait for a row ends just before the statement's own limit, so that the two can be told apart.
_SETTINGS = """set local statement_timeout = {ms}; set local lock_timeout = {lock_ms};
    set local idle_in_transaction_session_timeout = {ms}; set local standard_conforming_strings = on;
    set local jit = off; set local cursor_tuple_fraction = 1"""
_READ = f"begin isolation level repeatable read, read only; {_SETTINGS}"
_BEGIN = {
    "read": _READ,
    "view": _READ,
    "try": f"begin isolation level repeatable read, read write; {_SETTINGS}",
    # The snapshot must be taken after the lock is won, and any SELECT takes one. So the session waits for the lock in
    # one transaction, and hands it to the next. A pool can't come between: this is one message, and is never outside
    # a transaction. If it fails midway the connection is closed, and a pool then closes its own.
    "write": f"""begin isolation level serializable, read write; set local statement_timeout = 0;
        set local lock_timeout = {{turn_ms}}; select pg_advisory_lock({LOCK}); commit and chain; {_SETTINGS};
        select pg_advisory_xact_lock({LOCK}); select pg_advisory_unlock({LOCK})""",
}
_SAVEPOINT, _UNDO = "savepoint turnout", "rollback to turnout"
# With row security off, a policy that would hide rows from a rule is an error. The agent's statement still obeys it.
_SEE_ALL_ROWS, _OBEY_POLICIES = "set local row_security = off", "set local row_security to default"
_READS_STALE = "the materialized view {}, which a statement's changes don't reach; have it read the tables beneath"
_ROWS_WHERE = f"""
    select turnout_place from (
        select before::{{table}} as turnout_old, after::{{table}} as turnout_new, place - 1 as turnout_place,
            before is not null as {HAS_OLD}, after is not null as {HAS_NEW}
        from unnest(%s::text[], %s::text[]) with ordinality as given(before, after, place) offset 0) as turnout_changed,
        lateral (select (turnout_old).*) as old, lateral (select (turnout_new).*) as new
    where {{condition}} order by 1"""
_MISMATCH = (psycopg.errors.DatatypeMismatch, psycopg.errors.UndefinedFunction, psycopg.errors.CannotCoerce)


class Postgres(DatabaseConnection):
    dialect, placeholder = POSTGRESQL, "%s"

    def __init__(self, conninfo: ConnInfo, options: Options) -> None:
        super().__init__(options)
        self._search_path = conninfo.search_path
        self._driver = conninfo.connect(LOCK_WAIT_FACTOR * options.timeout_s + 2)
        self._reader = cache(self._driver.reader)
        self._capture = Capture(options.triggers, self._stored_tables)
        self._driver.add_notice_handler(self._capture.hear)
        self._counts_query = ""  # known from the first transaction on

    def begin(self, mode: Mode) -> None:
        self._reset(mode)
        self._tables: dict[int, StoredTable] = {}  # by oid
        self._materialized: Rows = []  # the materialized views that statements read: they may, and a rule may not
        self._rows_left: int | None = None
        self._reported = 0  # the rows that statements say they have changed, since the capture was last taken
        self._has_run = False  # a statement of the agent's
        begin = _BEGIN[mode].format(ms=self._ms(1), lock_ms=self._ms(0.9), turn_ms=self._ms(LOCK_WAIT_FACTOR))
        self._script(f"{begin}; set local search_path = {self._search_path}" if self._search_path else begin)
        if not self._counts_query:
            if self._search_path and self.ask("select current_schema()") == [(None,)]:
                raise InvalidState(f"its url names the schema {self._search_path}, which is missing or not granted")
            check_role(self.ask, self.options.setup_command)
            [[has_citus]] = self.ask("select to_regclass('pg_dist_partition') > 0")
            self._counts_query = counts_query(has_citus)

    def ask(self, query: str, *values: Any) -> Rows:
        with self._errors_translated():
            cursor = self._driver.execute(query.encode(), values or None)
            return cursor.fetchall() if cursor.description is not None else []

    def run(self, statement: Statement) -> Ran:
        calls = CallGraph(statement, self.ask, self.options.functions)
        if self._mode == "view" and calls.writes:
            raise NotARead("it writes, or calls a function that does")
        setup = []
        # The connection's last sequence value may be another caller's.
        if (calls.asks_last_value or self._more_follow) and not self._has_run:
            setup.append("discard sequences")
        self._has_run = True
        is_captured = self.options.triggers and all(write.table in calls.captured for write in statement.writes)
        most_rows = None if is_captured else self._rows_left
        if most_rows is not None:
            setup.append(START_COUNT)
        if statement.parameters:
            setup.append(_SAVEPOINT)
        if setup:
            self._script("; ".join(setup))
        with self._errors_translated():
            result, reported = self._execute_as_meant(statement, partial(self._execute, statement, calls, most_rows))
        self._reported += 0 if calls.view_passes_on else reported
        return Ran(result.json(), reported, calls.calls)

    def check_rule(self, query: str) -> None:
        try:
            self.ask(f"select abs(amount) from (\n{query}\n) as broken(key, amount) limit 0")
        except InvalidAction:
            raise InvalidAction("its second column must be a number") from None
        # A function that hasn't run yet has locked nothing, so its text is searched too.
        sources = CallGraph(Statement(query, (), POSTGRESQL), self.ask, self.options.functions).sources
        named = "select relname from pg_class where relkind = 'm' and relname = any(%s::name[])"
        if stale := self.ask(MATERIALIZED_READ) or self.ask(named, list(sources)):
            raise InvalidAction(f"it reads {_READS_STALE.format(stale[0][0])}")

    def rollback(self) -> None:
        if self._driver.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            self._script("rollback")

    def close(self) -> None:
        self._driver.close()

    def has_ledger(self) -> bool:
        return bool(self.ask("select to_regclass(%s) is not null", LEDGER)[0][0])

    def tables(self) -> list[Json]:
        return tables_of(self.ask)

    def warnings(self) -> list[str]:
        bare = [name for [name] in self.ask(WITHOUT_TRIGGER)] if self.options.triggers else []
        if not bare:
            return []
        listed = ", ".join(bare[:5]) + (f" and {len(bare) - 5:,} more" if len(bare) > 5 else "")
        return [
            f"each update or delete in {listed} will wait for a person, as {NO_TRIGGER}. "
            f"Have the owner run what `{self.options.setup_command}` prints, or set `triggers = false`"
        ]

    def table(self, name: str) -> Table | None:
        if known := [stored.table for stored in self._tables.values() if stored.table.name == name]:
            return known[0]
        [[oid, _, is_table]] = self.ask(NAMED, [name])
        return self._stored_tables([oid])[oid].table if is_table else None

    def table_names(self, names: Sequence[str]) -> list[str | None]:
        return [name if is_table else None for _, name, is_table in self.ask(NAMED, list(names))]

    def names_reached(self, query: str) -> set[str]:
        calls = CallGraph(Statement(query, (), POSTGRESQL), self.ask, self.options.functions)
        return {name.lower() for name in calls.names}

    def rows_where(self, when: str, table: str, rows: Sequence[RowChange]) -> list[RowChange]:
        described = self.table(table)
        assert described
        parts = {"table": described.sql, "condition": condition(when, POSTGRESQL)}
        query = _ROWS_WHERE.format_map({name: text.replace("%", "%%") for name, text in parts.items()})
        before = [row_text(row.before, described.columns) for row in rows]
        after = [row_text(row.after, described.columns) for row in rows]
        self._script(_SEE_ALL_ROWS)
        places = self.ask(query, before, after)
        self._script(_OBEY_POLICIES)
        return [rows[place] for [place] in places]

    def row_writer(self) -> PostgresWriter:
        return PostgresWriter(self)

    def _start_capture(self, rows_left: int | None) -> None:
        if not self._reading:
            [counts] = self._script("; ".join([*self._capture.start_commands(rows_left), self._counts_query]))
            self._capture.start_from(counts)
            self._rows_left, self._reported = rows_left, 0

    def _take_capture(self, *, settle: bool) -> Recording:
        if self._reading:
            return Recording()
        # Deferred constraints and triggers would fire at the commit, so they must fire before it is judged.
        commands = ["set constraints all immediate"] if settle else []
        commands += [self._counts_query, *self._capture.read_commands(), MATERIALIZED_READ]
        counts, [[steps]], self._materialized = self._script("; ".join(commands))
        part, self._reported = self._capture.take(counts, steps, self._reported), 0
        if self._rows_left is not None:
            self._rows_left -= total(part.effects)
        return part

    def _stored_tables(self, oids: Collection[int]) -> dict[int, StoredTable]:
        if unknown := set(oids) - set(self._tables):
            self._tables |= read_tables(unknown, self.ask, self._reader)
        return self._tables

    def _measure(self, queries: Sequence[str]) -> Iterator[Rows]:
        commands = [_SEE_ALL_ROWS, *queries, _OBEY_POLICIES, MATERIALIZED_READ]
        measured, failure = [], None
        try:
            with self._errors_translated():
                for rows in self._driver.run_script("; ".join(commands)):
                    measured.append(rows)
        except InvalidAction as error:
            failure = error
        # The last rows are those of MATERIALIZED_READ.
        if not failure and (stale := set(measured.pop()) - set(self._materialized)):
            raise SimulatorFault(f"a rule reads {_READS_STALE.format(min(stale)[0])}")
        yield from measured
        if failure:
            raise failure

    def _execute_as_meant(
        self, statement: Statement, execute: Callable[[Sequence[Any]], tuple[Result, int]]
    ) -> tuple[Result, int]:
        """Run the statement with each parameter as the type that its place wants.

        For a list or an object the server is asked for those types at once, and otherwise only after a mismatch.
        """
        given = statement.parameters
        if not any(isinstance(value, list | dict) for value in given):
            try:
                return execute(list(map(literal, given)))
            except _MISMATCH:  # as when a number goes into jsonb
                if not given:
                    raise
                self._script(_UNDO)
        return execute(as_wanted(given, partial(self._wanted, statement.text)))

    def _wanted(self, text: str, settled: Sequence[Any]) -> list[Wanted] | None:
        try:
            types = self._driver.parameter_types(text, settled)
        except (psycopg.ProgrammingError, psycopg.DataError):
            self._script(_UNDO)
            return None
        return [wanted for [wanted] in self.ask(WANTED, types)]

    def _execute(
        self, statement: Statement, calls: CallGraph, most_rows: int | None, values: Sequence[Any]
    ) -> tuple[Result, int]:
        """Run the statement. Return its rows, and how many rows the server says that it changed."""
        if statement.is_query and not calls.may_write:  # a cursor, so that the server stops at the limit on rows
            self._driver.stream(f"declare turnout_rows no scroll cursor for {checked_query(statement.text)}", values)
            result = self._driver.stream(f"fetch {MOST_ROWS + 1} from turnout_rows").result
            self._script("close turnout_rows")
            return result, 0
        wrapped = Wrapped(statement.text) if calls.has_rules else checked_write(statement.text, most_rows)
        result, command, count = self._driver.stream(wrapped.text, values)
        is_write = wrapped.returns_changes or command in ("INSERT", "UPDATE", "DELETE", "MERGE")
        return Result() if wrapped.is_silent else result, count if is_write else 0

    def _script(self, commands: str) -> list[Rows]:
        with self._errors_translated():
            return list(self._driver.run_script(commands))

    def _ms(self, share: float) -> int:
        return max(1, int(self._timeout_s * share * 1000))

    @contextlib.contextmanager
    def _errors_translated(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise InvalidAction("a parameter holds half a character") from None
        except psycopg.Error as error:
            if ends_the_connection(error) or self._driver.closed:
                self._driver.close()
                raise connection_lost(error) from None
            raise translated(error, self._refuse_write, self._too_slow()) from None
