"""Send the gate's own SQL to PostgreSQL in few round trips, and raise only the gate's errors."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import psycopg

from turnout_gate.databases.connection import Rows
from turnout_gate.databases.postgres_catalogs import VERSION, CatalogCache
from turnout_gate.databases.postgres_driver import ConnInfo
from turnout_gate.databases.postgres_errors import connection_lost, ends_the_connection, translated
from turnout_gate.databases.postgres_tables import quoted_field
from turnout_gate.protocol.errors import GateError, InvalidAction, Overtaken

# Left to itself, PostgreSQL plans a query with a list among its parameters again each time.
_GENERIC = "set local plan_cache_mode = force_generic_plan; {}; set local plan_cache_mode to default"
_NOT_OURS_ALONE = (psycopg.errors.InvalidSqlStatementName, psycopg.errors.DuplicatePreparedStatement)


class Session:
    def __init__(
        self,
        conninfo: ConnInfo,
        patience_s: float,
        refuse_write: Callable[[str], GateError],
        too_slow: Callable[[], GateError],
    ) -> None:
        self.driver = conninfo.connect(patience_s)
        self._conninfo, self._refuse_write, self._too_slow = conninfo, refuse_write, too_slow
        self._catalogs = CatalogCache()
        self._queued: list[tuple[str, Callable[[Rows], object] | None]] = []
        self._prepared: dict[str, str] | None = None  # each query's name, if statements may be prepared

    def begin(self, commands: str) -> None:
        """Run the commands that begin a transaction, and see whether the schema has changed."""
        if self._catalogs.is_on:
            self._catalogs.check(self.script(commands, self.planned(VERSION))[-1])
        else:
            self.script(commands)

    def prepare_if_direct(self) -> None:
        """Let statements stay prepared, unless a pool is between. That makes up the id of the server's process."""
        if not self._conninfo.is_pooled and self.ask("select pg_backend_pid()") == [(self.driver.pgconn.backend_pid,)]:
            self._prepared = {}

    def ask(self, query: str, *values: Any) -> Rows:
        """Run one statement, with its values bound apart from its text."""
        self.flush()
        with self.errors_translated():
            cursor = self.driver.execute(query.encode(), values or None)
            return cursor.fetchall() if cursor.description is not None else []

    def look_up(self, query: str, *values: Any) -> Rows:
        """Run a query whose answer depends only on the schema, unless that answer is known."""
        command = self.planned(query, *values)
        if (rows := self._catalogs.answer(command)) is None:
            [rows] = self.script(command)
            self._catalogs.keep(command, rows)
        return rows

    def planned(self, query: str, *values: Any) -> str:
        """Write a query of the catalogs for a script. Planning is most of its cost, so prepare it if possible."""
        with self.errors_translated():
            literals = tuple(map(self._literal, values))
            if self._prepared is None:
                return query % literals if values else query
            if query not in self._prepared:
                name = "turnout_" + hashlib.sha256(query.encode()).hexdigest()[:16]
                numbered = query % tuple(f"${place + 1}" for place in range(len(values))) if values else query
                list(self.driver.run_script(f"prepare {name} as {numbered}"))
                self._prepared[query] = name
            if not values:
                return f"execute {self._prepared[query]}"
            return _GENERIC.format(f"execute {self._prepared[query]}({', '.join(literals)})")

    def queue(self, command: str, take: Callable[[Rows], object] | None = None) -> None:
        """Have a command go with the next round trip. A query needs `take`, which gets its rows."""
        self._queued.append((command, take))

    def flush(self) -> None:
        if self._queued:
            self.script()

    def script(self, *commands: str) -> list[Rows]:
        """Run commands in one round trip, and list the rows of each query among them."""
        return list(self.each_result(commands))

    def each_result(self, commands: Sequence[str]) -> Iterator[Rows]:
        """Yield the rows of each query among the commands, up to the first that fails."""
        queued, self._queued = self._queued, []
        takers = [take for _, take in queued if take]
        with self.errors_translated():
            for rows in self.driver.run_script("; ".join([*(command for command, _ in queued), *commands])):
                if takers:
                    takers.pop(0)(rows)
                else:
                    yield rows

    def rollback(self) -> None:
        self._queued = []
        if self.driver.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            self.script("rollback")

    def _literal(self, value: str | Sequence[str | int]) -> str:
        """Quote a text, or a list as an array. psycopg's own way takes longer than the server takes to answer."""
        if not isinstance(value, str):
            value = "{" + ",".join(quoted_field(str(each)) for each in value) + "}"
        return psycopg.pq.Escaping(self.driver.pgconn).escape_literal(value.encode()).decode()

    @contextlib.contextmanager
    def errors_translated(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise InvalidAction("a parameter holds half a character") from None
        except psycopg.Error as error:
            if ends_the_connection(error) or self.driver.closed:
                self.driver.close()
                raise connection_lost(error) from None
            if self._prepared is not None and isinstance(error, _NOT_OURS_ALONE):
                self._conninfo.is_pooled, self._prepared = True, None
                raise Overtaken("the connection is shared with other clients") from None
            raise translated(error, self._refuse_write, self._too_slow()) from None
