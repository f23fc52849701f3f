"""PostgreSQL. An advisory lock makes an attempt exclusive among gates, and one snapshot serves both measurements.

Nothing outlasts a transaction: no setting, lock or prepared statement. A pool may hand the connection to another client
after each one.
"""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import psycopg

from turnout_gate.databases.connection import LEDGER, LOCK_WAIT_FACTOR, DatabaseConnection, Mode, Rows, Unreachable
from turnout_gate.databases.postgres_calls import CallGraph
from turnout_gate.databases.postgres_counts import MATERIALIZED_READ, counts_query, effects_between
from turnout_gate.databases.postgres_driver import ConnInfo, NoAnswer
from turnout_gate.databases.postgres_role import check_role
from turnout_gate.databases.postgres_rows import TOO_LARGE, checked_query, checked_write
from turnout_gate.databases.postgres_sample import LOOK_BACK, MAY_LOOK_BACK, sample_of
from turnout_gate.databases.postgres_schema import tables_of
from turnout_gate.databases.postgres_values import WANTED, Wanted, as_wanted, literal
from turnout_gate.databases.results import MOST_ROWS, ROW_TOO_LARGE, Result
from turnout_gate.databases.statement import POSTGRESQL, Statement
from turnout_gate.protocol.errors import (
    Busy,
    GateError,
    InvalidAction,
    InvalidState,
    NotARead,
    Overtaken,
    SimulatorFault,
)
from turnout_gate.protocol.in_place import Change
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
_READS_STALE = "the materialized view {}, which a statement's changes don't reach; have it read the tables beneath"
_ROW_SECURITY_HINT = "Give the role BYPASSRLS, or have the rule read a view that belongs to the table's owner"
_MISMATCH = (psycopg.errors.DatatypeMismatch, psycopg.errors.UndefinedFunction, psycopg.errors.CannotCoerce)


class Postgres(DatabaseConnection):
    dialect, placeholder = POSTGRESQL, "%s"

    def __init__(
        self, conninfo: ConnInfo, rules: Mapping[str, str], timeout_s: float, functions: Collection[str]
    ) -> None:
        super().__init__(rules, timeout_s)
        self._functions, self._search_path = functions, conninfo.search_path
        self._driver = conninfo.connect(LOCK_WAIT_FACTOR * timeout_s + 2)
        self._counts_query: str | None = None  # known from the first transaction on
        self._may_look_back = False  # the role may declare the cursor that shows a sample's old rows
        self._looks_back = False  # this transaction has declared it
        self._changed: dict[int, str] = {}  # the oid and the name of each table that the statement changed
        self._materialized: Rows = []  # the materialized views that the statement read: it may, and a rule may not

    def begin(self, mode: Mode) -> None:
        super().begin(mode)
        self._changed, self._materialized, self._looks_back = {}, [], False
        begin = _BEGIN[mode].format(ms=self._ms(1), lock_ms=self._ms(0.9), turn_ms=self._ms(LOCK_WAIT_FACTOR))
        self._script(f"{begin}; set local search_path = {self._search_path}" if self._search_path else begin)
        if self._counts_query is None:
            if self._search_path and self.ask("select current_schema()") == [(None,)]:
                raise InvalidState(f"its url names the schema {self._search_path}, which is missing or not granted")
            check_role(self.ask)
            [[has_citus, self._may_look_back]] = self.ask(
                f"select to_regclass('pg_dist_partition') > 0, {MAY_LOOK_BACK}"
            )
            self._counts_query = counts_query(has_citus)

    def ask(self, query: str, *values: Any) -> Rows:
        with self._errors_translated():
            cursor = self._driver.execute(query.encode(), values or None)
            return cursor.fetchall() if cursor.description is not None else []

    def run(self, statement: Statement) -> Change:
        calls = CallGraph(statement, self.ask, self._functions)
        if self._mode == "view" and calls.writes:
            raise NotARead("it writes, or calls a function that does")
        setup = [f"{self._counts_query}"]
        if calls.asks_last_value:  # the connection's last sequence value may be another caller's
            setup.append("discard sequences")
        if self._mode == "write" and self._may_look_back and not self._looks_back:
            setup.append(LOOK_BACK)
            self._looks_back = True
        if statement.parameters:
            setup.append(_SAVEPOINT)
        [before] = self._script("; ".join(setup))
        with self._errors_translated():
            result, reported = self._execute_as_meant(statement, calls)
        # Deferred constraints and triggers would fire at the commit, so they must fire before it is judged.
        after, self._materialized = self._script(
            f"set constraints all immediate; {self._counts_query}; {MATERIALIZED_READ}"
        )
        effects, self._changed = effects_between(before, after, 0 if calls.view_passes_on else reported)
        return Change(effects, result.json())

    def sample(self) -> Json:
        with contextlib.suppress(GateError):  # a large table can outlast the time limit
            return sample_of(self._changed, self.ask, looks_back=self._looks_back) if self._changed else {}
        return {}

    def check_rule(self, query: str) -> None:
        try:
            self.ask(f"select abs(amount) from (\n{query}\n) as broken(key, amount) limit 0")
        except InvalidAction:
            raise InvalidAction("its second column must be a number") from None
        # A function that hasn't run yet has locked nothing, so its text is searched too.
        sources = CallGraph(Statement(query, (), POSTGRESQL), self.ask, self._functions).sources
        named = "select relname from pg_class where relkind = 'm' and relname = any(%s::name[])"
        if stale := self._materialized or self.ask(named, list(sources)):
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

    def _measure(self, queries: Sequence[str]) -> Iterator[Rows]:
        # With row security off, a policy that would hide rows is an error. The agent's statement still obeys it.
        commands = ["set local row_security = off", *queries, "set local row_security to default", MATERIALIZED_READ]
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

    def _execute_as_meant(self, statement: Statement, calls: CallGraph) -> tuple[Result, int]:
        """Run the statement with each parameter as the type that its place wants.

        For a list or an object the server is asked for those types at once, and otherwise only after a mismatch.
        """
        given = statement.parameters
        if not any(isinstance(value, list | dict) for value in given):
            try:
                return self._execute(statement, list(map(literal, given)), calls)
            except _MISMATCH:  # as when a number goes into jsonb
                if not given:
                    raise
                self._script(_UNDO)
        return self._execute(statement, as_wanted(given, partial(self._wanted, statement.text)), calls)

    def _wanted(self, text: str, settled: Sequence[Any]) -> list[Wanted] | None:
        try:
            types = self._driver.parameter_types(text, settled)
        except (psycopg.ProgrammingError, psycopg.DataError):
            self._script(_UNDO)
            return None
        return [wanted for [wanted] in self.ask(WANTED, types)]

    def _execute(self, statement: Statement, values: Sequence[Any], calls: CallGraph) -> tuple[Result, int]:
        """Run the statement. Return its rows, and how many rows the server says that it changed."""
        if statement.is_query and not calls.may_write:  # a cursor, so that the server stops at the limit on rows
            self._driver.stream(f"declare turnout_rows no scroll cursor for {checked_query(statement.text)}", values)
            result = self._driver.stream(f"fetch {MOST_ROWS + 1} from turnout_rows").result
            self._script("close turnout_rows")
            return result, 0
        text, returns_changes = (statement.text, False) if calls.has_rules else checked_write(statement.text)
        result, command, count = self._driver.stream(text, values)
        return result, count if returns_changes or command in ("INSERT", "UPDATE", "DELETE", "MERGE") else 0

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
            state, diag = error.sqlstate or "", error.diag
            parts = (diag.message_primary or str(error), diag.message_detail, diag.message_hint)
            said = " ".join("; ".join(part.rstrip(".\n") for part in parts if part).split())[:1000]
            unanswered = isinstance(error, psycopg.OperationalError) and not state
            if unanswered or self._driver.closed or diag.severity_nonlocalized in ("FATAL", "PANIC"):
                self._driver.close()
                lost = Unreachable if isinstance(error, NoAnswer) else SimulatorFault
                raise lost(f"the connection to PostgreSQL was lost: {said}") from None
            if state in ("40001", "40P01"):  # serialization_failure, deadlock_detected
                raise Overtaken("other writers keep changing the same rows") from None
            if state == "55P03":  # lock_not_available
                raise Busy("another transaction has kept a lock that this needs") from None
            if state == "22P02" and TOO_LARGE in said:  # the cast that postgres_rows makes fail
                raise InvalidAction(ROW_TOO_LARGE) from None
            if state == "42501" and "query would be affected by row-level security" in said:
                raise InvalidAction(f"PostgreSQL says: {said}. {_ROW_SECURITY_HINT}") from None
            if state == "25006":  # read_only_sql_transaction
                raise self._refuse_write(f"PostgreSQL says: {said}") from None
            if state == "57014":  # query_canceled
                raise self._too_slow() from None
            servers_fault = state.startswith(("53", "58"))  # insufficient resources, system error
            raise (SimulatorFault if servers_fault else InvalidAction)(f"PostgreSQL says: {said}") from None
