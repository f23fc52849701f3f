"""PostgreSQL. An advisory lock makes an attempt exclusive among gates, and one snapshot serves both measurements.

A pool may hand the connection to another client after each transaction, so no setting or lock outlasts one.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Any

from turnout_gate.databases.connection import LOCK_WAIT_FACTOR, DatabaseConnection, Mode, Ran, Rows
from turnout_gate.databases.ledger import LEDGER, NO_STATISTICS
from turnout_gate.databases.options import Options
from turnout_gate.databases.postgres_capture import WITHOUT_TRIGGER, Capture
from turnout_gate.databases.postgres_counts import MATERIALIZED_READ, counts_query
from turnout_gate.databases.postgres_driver import ConnInfo
from turnout_gate.databases.postgres_role import check_role
from turnout_gate.databases.postgres_rules import Rules
from turnout_gate.databases.postgres_run import StatementRun
from turnout_gate.databases.postgres_schema import tables_of
from turnout_gate.databases.postgres_session import Session
from turnout_gate.databases.postgres_tables import NAMED, StoredTable, read_tables
from turnout_gate.databases.recording import NO_TRIGGER, Recording
from turnout_gate.databases.statement import POSTGRESQL, Statement
from turnout_gate.databases.undo.postgres import PostgresWriter
from turnout_gate.protocol.errors import InvalidState, NotARead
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
# As one has that an earlier version made. It belongs to the gate's role, so the owner's setup can't alter it.
_OWN_LEDGER_HAS_STATISTICS = f"""
    select 1 from pg_class c join pg_attribute on attrelid = c.oid
    where c.oid = to_regclass('{LEDGER}') and pg_has_role(relowner, 'usage')
        and attname = 'receipt' and attstattarget is distinct from 0"""


class Postgres(DatabaseConnection):
    dialect, placeholder = POSTGRESQL, "%s"

    def __init__(self, conninfo: ConnInfo, options: Options) -> None:
        super().__init__(options)
        self._search_path = conninfo.search_path
        self._session = Session(conninfo, LOCK_WAIT_FACTOR * options.timeout_s + 2, self._refuse_write, self._too_slow)
        self._reader = cache(self._session.driver.reader)
        self._rule_queries = Rules(self._session, options)
        self._capture = Capture(options.triggers, self._stored_tables)
        self._session.driver.add_notice_handler(self._capture.hear)
        self._counts_query = ""  # known from the first transaction on

    def begin(self, mode: Mode) -> None:
        self._reset(mode)
        self._rule_queries.reset()
        self._tables: dict[int, StoredTable] = {}  # by oid
        self._rows_left: int | None = None
        self._reported = 0  # the rows that statements say they have changed, since the capture was last taken
        self._only_updates = False  # of the statement whose capture is yet to be taken
        self._has_run = False  # a statement of the agent's
        begin = _BEGIN[mode].format(ms=self._ms(1), lock_ms=self._ms(0.9), turn_ms=self._ms(LOCK_WAIT_FACTOR))
        self._session.begin(f"{begin}; set local search_path = {self._search_path}" if self._search_path else begin)
        if not self._counts_query:
            if self._search_path and self.ask("select current_schema()") == [(None,)]:
                raise InvalidState(f"its url names the schema {self._search_path}, which is missing or not granted")
            check_role(self.ask, self.options.setup_command)
            self._session.prepare_if_direct()
            [[has_citus]] = self.ask("select to_regclass('pg_dist_partition') > 0")
            self._counts_query = counts_query(has_citus)

    def ask(self, query: str, *values: Any) -> Rows:
        return self._session.ask(query, *values)

    def run(self, statement: Statement) -> Ran:
        checked = StatementRun(self._session, statement, self.options.functions)
        calls = checked.calls
        if self._mode == "view" and calls.writes:
            raise NotARead("it writes, or calls a function that does")
        # The connection's last sequence value may be another caller's.
        if (calls.asks_last_value or self._more_follow) and not self._has_run:
            self._session.queue("discard sequences")
        self._has_run = True
        self._only_updates = {write.verb for write in statement.writes} == {"update"}
        is_captured = self.options.triggers and all(write.table in calls.captured for write in statement.writes)
        result, reported = checked.run(None if is_captured else self._rows_left)
        self._reported += 0 if calls.view_passes_on else reported
        return Ran(result.json(), reported, calls.calls)

    def check_rule(self, query: str) -> None:
        self._rule_queries.check(query)

    def rollback(self) -> None:
        self._session.rollback()

    def close(self) -> None:
        self._session.driver.close()

    def has_ledger(self) -> bool:
        return bool(self.ask("select to_regclass(%s) is not null", LEDGER)[0][0])

    def make_ledger(self) -> None:
        if self.ask(_OWN_LEDGER_HAS_STATISTICS):
            self.ask(NO_STATISTICS)
        super().make_ledger()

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
        [[oid, _, is_table]] = self._session.look_up(NAMED, [name])
        return self._stored_tables([oid])[oid].table if is_table else None

    def table_names(self, names: Sequence[str]) -> list[str | None]:
        return [name if is_table else None for _, name, is_table in self._session.look_up(NAMED, list(names))]

    def names_reached(self, query: str) -> set[str]:
        return self._rule_queries.names_reached(query)

    def rows_where(self, when: str, table: str, rows: Sequence[RowChange]) -> list[RowChange]:
        described = self.table(table)
        assert described
        return self._rule_queries.rows_where(when, described, rows)

    def row_writer(self) -> PostgresWriter:
        return PostgresWriter(self)

    def _measure(self, queries: Sequence[str]) -> Iterator[Rows]:
        return self._rule_queries.measure(queries)

    def _may_read(self, rule: str, tables: Collection[str]) -> bool:
        return self._rule_queries.may_read(rule, tables)

    def _start_capture(self, rows_left: int | None) -> None:
        if not self._reading:
            for command in self._capture.start_commands(rows_left):
                self._session.queue(command)
            self._session.queue(self._session.planned(self._counts_query), self._capture.start_from)
            self._rows_left, self._reported = rows_left, 0

    def _take_capture(self, *, settle: bool) -> Recording:
        if self._reading:
            return Recording()
        planned = self._session.planned
        # Deferred constraints and triggers would fire at the commit, so they must fire before it is judged.
        commands = ["set constraints all immediate"] if settle else []
        commands += [planned(self._counts_query), *self._capture.read_commands()]
        if self._rule_queries.may_read_views:
            commands.append(planned(MATERIALIZED_READ))
        counts, [[steps]], *views = self._session.script(*commands)
        self._rule_queries.read_by_statements = views[0] if views else []
        part = self._capture.take(counts, steps, self._reported, only_updates=self._only_updates)
        self._reported, self._only_updates = 0, False
        if self._rows_left is not None:
            self._rows_left -= total(part.effects)
        return part

    def _stored_tables(self, oids: Collection[int]) -> dict[int, StoredTable]:
        if unknown := set(oids) - set(self._tables):
            self._tables |= read_tables(unknown, self._session.look_up, self._reader)
        return self._tables

    def _ms(self, share: float) -> int:
        return max(1, int(self._timeout_s * share * 1000))
